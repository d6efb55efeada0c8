package approval

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

// Question is a Request as a parked run holds it.
type Question struct {
	Request Request `json:"approval"`
	// Covers digests what a yes grants: this request, and those granted before to the same call.
	Covers []string `json:"covers"`
}

// ParseQuestion reads a parked run's question, if it is a request for approval.
func ParseQuestion(raw json.RawMessage) (q Question, ok bool) {
	ok = json.Unmarshal(raw, &q) == nil && q.Request.ID != ""
	return q, ok
}

// answer is what a call gets back in Call.Answer.
type answer struct {
	Decision Decision  `json:"approvalDecision"`
	Covers   []string  `json:"covers"`
	Why      string    `json:"why,omitempty"`
	At       time.Time `json:"at"`
}

// Answer encodes a decision for the call that asked. For a no that was nobody's decision, why says what happened.
func (q Question) Answer(d Decision, why string) json.RawMessage {
	return encode(answer{Decision: d, Covers: q.Covers, Why: why, At: time.Now()})
}

// refused reports whether a call has asked, and got no yes.
func refused(call tool.Call) bool {
	var a answer
	return json.Unmarshal(call.Answer, &a) == nil && len(a.Covers) > 0 && !a.Decision.Allows()
}

// CanAsk reports whether anybody is there to answer for a run.
func CanAsk(run toolpool.Scope) bool {
	return run.Input.CanAsk && run.Input.Lane != work.Background && run.RunID != ""
}

// Ask reports whether the owner has granted r to this call. If not, the tool returns the result,
// which refuses the call or parks the run. After an answer the call runs again from its start, and
// is granted only if it and r are what they were.
func Ask(ctx context.Context, call tool.Call, run toolpool.Scope, r Request) (granted bool, instead tool.Result) {
	sum := sha256.Sum256(encode([]any{call.Name, string(call.Arguments), r.Kind, r.Summary, r.Command, r.Cwd}))
	digest := hex.EncodeToString(sum[:])
	var a answer
	answered := json.Unmarshal(call.Answer, &a) == nil && len(a.Covers) > 0
	switch {
	case answered && a.Decision == Deny:
		return false, tool.Deniedf("The owner denied this, so nothing was done. Do not try it another way; say what you wanted and why.")
	case answered && !a.Decision.Allows():
		return false, tool.Deniedf("This was not approved, so nothing was done: %s.", a.Why)
	case answered && time.Since(a.At) > Patience:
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
	return false, tool.Result{Question: encode(Question{Request: r.Opened(Patience), Covers: append(a.Covers, digest)})}
}

// Opened gives a request its id, its decisions and its time to wait.
func (r Request) Opened(wait time.Duration) Request {
	r.ID, r.CreatedAt = strings.ToLower(rand.Text()[:8]), time.Now()
	r.ExpiresAt = r.CreatedAt.Add(wait)
	switch {
	case len(r.AllowedDecisions) > 0:
	case len(r.Always) > 0:
		r.AllowedDecisions = []Decision{AllowOnce, AllowAlways, Deny}
	default:
		r.AllowedDecisions = []Decision{AllowOnce, Deny}
	}
	if r.Offers(AllowAlways) {
		r.AlwaysCovers = r.describeAlways()
	}
	return r
}

func encode(v any) json.RawMessage {
	data, _ := json.Marshal(v) // strings and times always encode
	return data
}
