package sandbox

import (
	"fmt"
	"slices"
	"strings"
)

// seatbelt builds a macOS sandbox profile, in which the last matching rule wins. Paths are passed as parameters,
// so that a path cannot be parsed as a rule.
func (b *Box) seatbelt(zs zones, p Program) (Launch, error) {
	path := b.findProgram("sandbox-exec")
	if path == "" {
		return Launch{}, fmt.Errorf("%w: sandbox-exec is missing", ErrUnavailable)
	}
	rules := []string{
		"(version 1)", "(allow default)", "(deny file-write*)",
		`(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))`,
		"(deny signal)", "(allow signal (target same-sandbox))",
		"(deny mach-priv-task-port)", "(deny appleevent-send)", "(deny lsopen)", "(deny job-creation)",
	}
	if !b.HasNetwork() {
		rules = append(rules, "(deny network*)")
	}
	args := []string{path}
	rule := func(action, operations, filter, path string) {
		name := fmt.Sprint("P", len(args)/2)
		args = append(args, "-D", name+"="+path)
		rules = append(rules, fmt.Sprintf("(%s %s (%s (param %q)))", action, operations, filter, name))
	}
	action := map[bool]string{true: "allow", false: "deny"}
	for _, z := range zs {
		// Metadata stays readable, or no path through a hidden folder could be resolved.
		rule(action[z.access >= Read], "file-read-data", "subpath", z.path)
		rule(action[z.access == Write], "file-write*", "subpath", z.path)
	}
	for _, dir := range zs.pinnedDirs() {
		rule("deny", "file-write-unlink", "literal", dir)
	}
	return newLaunch("sandbox-exec", slices.Concat(args, []string{"-p", strings.Join(rules, "\n")}, p.withEnv())), nil
}
