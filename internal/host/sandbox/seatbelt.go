package sandbox

import (
	_ "embed" // the fixed part of the profile
	"fmt"
	"slices"
	"strings"
)

//go:embed seatbelt.sb
var seatbeltBase string

// seatbelt builds a macOS sandbox profile, in which the last matching rule wins. Paths are passed as parameters,
// so that a path cannot be parsed as a rule.
func (b *Box) seatbelt(zs zones, p Program) (Launch, error) {
	path := b.findProgram("sandbox-exec")
	if path == "" {
		return Launch{}, fmt.Errorf("%w: sandbox-exec is missing", ErrUnavailable)
	}
	rules := []string{strings.TrimSpace(seatbeltBase)}
	offline := !b.HasNetwork() || p.ProxyPort == 0
	if !offline {
		rules = append(rules, fmt.Sprintf(`(allow network-outbound (remote ip "localhost:%d"))`, p.ProxyPort))
	}
	if !offline && !p.Offline {
		// Go programs need this service to check certificates. It fetches the addresses in them, past the proxy.
		rules = append(rules, `(allow mach-lookup (global-name "com.apple.trustd.agent"))`)
	}
	if b.HasNetwork() {
		rules = append(rules, `(allow network-bind network-inbound (local ip "localhost:*"))`)
	}
	args := []string{path}
	// rule adds a rule in which PATH stands for a path.
	rule := func(text, path string) {
		name := fmt.Sprint("P", len(args)/2)
		args = append(args, "-D", name+"="+path)
		rules = append(rules, strings.ReplaceAll(text, "PATH", fmt.Sprintf("(param %q)", name)))
	}
	for _, z := range zs {
		// Metadata stays readable, or no path through a hidden folder could be resolved.
		rule([...]string{
			none:  "(deny file-read-data file-read-xattr file-write* process-exec (subpath PATH))",
			Read:  "(allow file-read-data file-read-xattr process-exec (subpath PATH))\n(deny file-write* (subpath PATH))",
			Write: "(allow file-read-data file-read-xattr file-write* process-exec (subpath PATH))",
		}[z.access], z.path)
	}
	for _, dir := range zs.pinnedDirs() {
		rule("(deny file-write-unlink (literal PATH))", dir)
	}
	// The sockets of the sandbox's own programs work. None of the user's lies in these folders.
	for _, dir := range []string{b.homeDir(), b.PrivateTemp()} {
		rule("(allow network-bind (local unix-socket (subpath PATH)))\n(allow network-outbound (remote unix-socket (subpath PATH)))", dir)
	}
	launch := newLaunch("sandbox-exec", slices.Concat(args, []string{"-p", strings.Join(rules, "\n")}, p.withEnv()))
	launch.Offline = offline
	return launch, nil
}
