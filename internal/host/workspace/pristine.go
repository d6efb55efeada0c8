package workspace

// Starter returns the text that the file called name has in a new workspace, if it has such a file.
func Starter(name string) ([]byte, bool) {
	text, err := starter.ReadFile("starter/" + name)
	return text, err == nil
}
