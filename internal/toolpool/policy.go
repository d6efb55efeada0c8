package toolpool

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"chela/internal/config"
)

// removedBy names the rule that keeps a tool out, or returns "".
func removedBy(policies []config.NamedPolicy, name string) string {
	name = canonical(name)
	for _, policy := range policies {
		if entry := firstMatch(policy.Deny, name); entry != "" {
			return fmt.Sprintf("%s.deny has %q", policy.Key, entry)
		}
	}
	for _, policy := range policies {
		switch {
		case firstMatch(policy.AlsoAllow, name) != "":
		case firstMatch(profile(policy.Profile), name) == "":
			return fmt.Sprintf("%s.profile is %q", policy.Key, policy.Profile)
		case len(policy.Allow) > 0 && firstMatch(policy.Allow, name) == "":
			return policy.Key + ".allow does not list it"
		}
	}
	return ""
}

func firstMatch(entries []string, name string) string {
	i := slices.IndexFunc(entries, func(entry string) bool {
		entry = canonical(entry)
		if id, ok := strings.CutPrefix(entry, "group:"); ok {
			return firstMatch(group(id), name) != ""
		}
		// No tool's name is a path, so a slash in one must not stop a star.
		matched, _ := path.Match(entry, strings.ReplaceAll(name, "/", "_"))
		return matched || entry == name
	})
	if i < 0 {
		return ""
	}
	return entries[i]
}

func canonical(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if name == "bash" {
		return "exec"
	}
	return name
}

// profile lists what a preset allows. An unknown one allows nothing, since a typo must not widen access.
func profile(name string) []string {
	switch canonical(name) {
	case "", "full":
		return []string{"*"}
	case "coding":
		return []string{"group:fs", "group:runtime", "group:web", "group:sessions", "group:memory", "cron"}
	case "messaging":
		return []string{"message", "sessions_list", "sessions_history", "sessions_send", "session_status"}
	case "minimal":
		return []string{"session_status"}
	}
	return nil
}

func group(id string) []string {
	switch id {
	case "fs":
		return []string{"read", "write", "edit", "apply_patch", "glob", "grep"}
	case "runtime":
		return []string{"exec", "process", "code_execution"}
	case "web":
		return []string{"web_search", "web_fetch", "x_search"}
	case "memory":
		return []string{"memory_search", "memory_get"}
	case "sessions":
		return []string{"sessions_*", "subagents", "session_status"}
	case "messaging":
		return []string{"message"}
	case "automation":
		return []string{"cron", "gateway"}
	case "ui":
		return []string{"browser", "canvas"}
	case "openclaw":
		return []string{"group:fs", "group:runtime", "group:web", "group:memory", "group:sessions", "group:messaging", "group:automation", "group:ui"}
	}
	return nil
}
