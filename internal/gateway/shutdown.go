package gateway

import "chela/internal/api/protocol"

// shutDownOnRequest stops or restarts the gateway as a signal would. Unlike a signal, it works on Windows, and
// cannot hit another process where the state folder is shared with a container.
func shutDownOnRequest(r *request, p protocol.Shutdown) (any, error) {
	if r.server.opts.End == nil {
		return nil, badRequest("this gateway is part of another program, which decides when it stops")
	}
	r.server.opts.End(p.Restart)
	return object{"ok": true}, nil
}
