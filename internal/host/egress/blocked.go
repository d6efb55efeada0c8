package egress

import "fmt"

// Reason is the rule that refused a host.
type Reason string

// The reasons for a refusal.
const (
	// Private is for a loopback, private or otherwise special address. A grant belongs in Policy.Allowed.
	Private Reason = "private"
	// Marked is for a host that a session with untrusted text may not reach. A grant belongs in Policy.Named.
	Marked Reason = "marked"
	// DownloadOnly is for a request to a package registry that is more than a download. A grant belongs in
	// Policy.Named, or in Policy.Allowed if the registry is private.
	DownloadOnly Reason = "download-only"
	// Denied is for a host in Policy.Blocked, or outside Policy.Only.
	Denied Reason = "denied"
	// Offline is for any host while the network is off.
	Offline Reason = "offline"
	// Mismatch is for a connection to one host whose TLS name or Host header names another.
	Mismatch Reason = "mismatch"
	// ClearText is for a secret that would have crossed a network unencrypted.
	ClearText Reason = "clear-text"
	// Invalid is for something that is no host.
	Invalid Reason = "invalid"
)

// BlockedError says what a Policy refused, and why.
type BlockedError struct {
	Host   Host
	Reason Reason
	Detail string // may be empty
}

func (e *BlockedError) Error() string {
	var why string
	switch e.Reason {
	case Private:
		why = "it is a private or special address, not on the public web"
	case Marked:
		why = "this session holds untrusted text, so it reaches only allowed hosts"
	case DownloadOnly:
		why = "a package registry is open for downloads only"
	case Denied:
		why = "the owner's settings rule it out"
	case Offline:
		why = "the sandbox's network is off"
	case Mismatch:
		why = "the connection asked for another host than the one that it was opened to"
	case ClearText:
		why = "a secret is sent only over HTTPS"
	case Invalid:
		return "the address is blocked: it has no valid host"
	}
	if e.Detail != "" {
		why += " (" + e.Detail + ")"
	}
	return fmt.Sprintf("%s is blocked: %s", e.Host, why)
}

// Grantable reports whether a grant for Host would lift the refusal.
func (e *BlockedError) Grantable() bool {
	return e.Reason == Private || e.Reason == Marked || e.Reason == DownloadOnly
}
