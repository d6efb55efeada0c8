package toolpool

// Matches reports whether a list of names, groups and globs, as a policy has, takes in a tool.
func Matches(entries []string, name string) bool { return firstMatch(entries, canonical(name)) != "" }
