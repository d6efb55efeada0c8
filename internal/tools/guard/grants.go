package guard

import (
	"errors"
	"fmt"
	"strings"

	"chela/internal/core/approval"
	"chela/internal/host/egress"
	"chela/internal/host/sandbox"
)

// CheckGrant returns a grant in the form in which it is stored and shown, or says why there can be no such grant.
// A path must be absolute or start with "~".
func CheckGrant(box *sandbox.Box, g approval.Grant) (_ approval.Grant, err error) {
	switch g.Kind {
	case approval.Read:
		g.Target, err = box.Grantable(g.Target, sandbox.Read)
	case approval.Write, approval.Instructions:
		g.Target, err = box.Grantable(g.Target, sandbox.Write)
	case approval.Host, approval.PrivateHost, approval.Script:
		var host egress.Host
		if host, err = egress.ParseHost(g.Target); err == nil && g.Kind == approval.Host && isPrivate(host) {
			g.Kind = approval.PrivateHost
		}
		g.Target = host.String()
	case approval.Chat:
		channel, id, _ := strings.Cut(g.Target, ":")
		if g.Target = strings.ToLower(channel) + ":" + id; channel == "" || id == "" {
			err = errors.New("write a chat as CHANNEL:ID")
		}
	default:
		err = fmt.Errorf("%q is no kind of grant; use read, write, host, private, instructions, script or chat", g.Kind)
	}
	return g, err
}

// isPrivate reports whether a host can be seen to be private without looking it up.
func isPrivate(h egress.Host) bool {
	blocked, ok := errors.AsType[*egress.BlockedError](egress.Policy{}.CheckSend(h))
	return ok && blocked.Reason == egress.Private
}
