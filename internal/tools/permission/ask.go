// Package permission is how a tool asks the owner before it acts, and decides which commands need that.
package permission

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

// refused reports whether a call has asked for approval and did not get it.
func refused(call tool.Call) bool { return call.Answer != nil && !call.Answer.Decision.Allows() }

// CanAsk reports whether anybody is there to answer for a run.
func CanAsk(run toolpool.Scope) bool {
	return run.Input.CanAsk && run.Input.Lane != work.Background && run.RunID != ""
}

// Ask reports whether the owner has granted r to this call. If not, the tool returns the result, which refuses the
// call or parks the run. After an answer the call runs again from its start, and is granted only if neither the call
// nor r has changed.
func Ask(ctx context.Context, call tool.Call, run toolpool.Scope, r approval.Request) (granted bool, instead tool.Result) {
	subject, _ := json.Marshal([]any{call.Name, string(call.Arguments), r.Kind, r.Summary, r.Command, r.Cwd}) // strings always encode
	digest := fmt.Sprintf("%x", sha256.Sum256(subject))
	answered, a := call.Answer != nil, cmp.Or(call.Answer, &tool.Answer{})
	switch {
	case answered && a.Decision == approval.Deny:
		return false, tool.Deniedf("The owner denied this, so nothing was done. Do not try it another way; say what you wanted and why.")
	case answered && !a.Decision.Allows():
		return false, tool.Deniedf("This was not approved, so nothing was done: %s.", a.Why)
	case answered && time.Since(a.At) > approval.Timeout:
		return false, tool.Deniedf("This was approved too long ago to act on, so nothing was done. Ask again if it is still wanted.")
	case answered && slices.Contains(a.Covers, digest):
		return true, tool.Result{}
	case !CanAsk(run):
		return false, tool.Deniedf("This needs the owner's approval (%s), and nobody is here to give it, so nothing was done. "+
			"Go on without it, or say what you need.", r.Summary)
	}
	secrets := toolkit.ScopeOf(ctx).Secrets
	if command, cwd := secrets.Mask(r.Command), secrets.Mask(r.Cwd); command != r.Command || cwd != r.Cwd {
		r.Command, r.Cwd, r.Always = command, cwd, nil // a rule would keep the secret
	}
	r.Summary, r.AgentID, r.SessionKey, r.RunID = secrets.Mask(r.Summary), run.Agent.ID, run.Place.SessionKey, run.RunID
	return false, tool.Result{Wait: tool.WaitForApproval(r.Opened(approval.Timeout), append(a.Covers, digest))}
}
