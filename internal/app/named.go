package app

import (
	"slices"

	"chela/internal/core/work"
	"chela/internal/tools/guard"
)

// withNamed returns an input with the hosts that the owner names in it, and the addresses that its sender gives. A
// text that a marked session wrote, such as a sub-agent's task, names and gives nothing.
func withNamed(in work.Input) work.Input {
	var written string
	switch {
	case in.Written != nil:
		written = *in.Written
	case in.Message.Untrusted == "" && len(in.Message.Content) > 0:
		written = in.Message.Content[0].Text
	}
	if in.From.Owner {
		in.Hosts = slices.Concat(in.Hosts, guard.NamedHosts(written))
	}
	in.Written, in.Addresses = nil, guard.AddressKeys(slices.Concat(in.Addresses, guard.Addresses(written)))
	return in
}
