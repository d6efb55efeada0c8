package work

import (
	"slices"
	"strings"
	"time"

	"chela/internal/core/llm"
)

// Status is how an input ended.
type Status string

// The statuses. Every accepted input ends with exactly one.
const (
	OK      Status = "ok"
	Failed  Status = "error"
	Aborted Status = "aborted"
)

// Cause classifies a status other than OK, for callers that act on it.
type Cause string

// The causes.
const (
	CauseStopped  Cause = "stopped"         // a person stopped or interrupted the run
	CauseChanged  Cause = "session_changed" // the session was reset or deleted first; sending again works
	CauseArchived Cause = "archived"
	CauseDropped  Cause = "dropped" // it was dropped from a full queue
	CauseTimeout  Cause = "timeout"
	CauseLimit    Cause = "limit"  // a step limit, the repeat breaker or a spending ceiling
	CauseConfig   Cause = "config" // no such model, agent or workspace
	CauseModel    Cause = "model"
	CauseTool     Cause = "tool" // the tool that the input named has failed
	CauseCrashed  Cause = "crashed"
	CauseInternal Cause = "internal"
)

// Outcome is the end of a run, and so of every input that the run took.
type Outcome struct {
	RunID      string `json:"runId"` // differs from an input's id if that input joined another's run
	SessionKey string `json:"sessionKey"`
	SessionID  string `json:"sessionId,omitempty"`

	Status Status `json:"status"`
	// Reply is the final answer alone, without the narration between tool calls. With status OK,
	// it is empty only if the model chose silence.
	Reply      string         `json:"reply,omitempty"`
	StopReason llm.StopReason `json:"stopReason,omitempty"`
	Combined   bool           `json:"summed,omitempty"` // the outcome includes the turns that sub-agents' reports started
	Cause      Cause          `json:"cause,omitempty"`
	Error      string         `json:"error,omitempty"`
	// Attached holds the files and links from the reply's MEDIA lines. It is stored with the delivery, and not with
	// the outcome.
	Attached *Attached `json:"-"`
	// Untrusted is the session's mark when the run ended. Whoever shows the reply to another session passes it on.
	Untrusted string `json:"untrusted,omitempty"`
	// Notices are what the user should know beside the reply, such as that a fallback wrote it.
	Notices []string `json:"notices,omitempty"`

	Provider    string    `json:"provider,omitempty"`
	Model       string    `json:"model,omitempty"`
	Usage       llm.Usage `json:"usage,omitzero"`
	LastUsage   llm.Usage `json:"lastUsage,omitzero"` // of the last model call; its prompt is the context's size
	Compactions int       `json:"compactions,omitempty"`
	// Compaction is set by a run that was asked to compact, and did.
	Compaction *Compacted `json:"compaction,omitempty"`
	// Failures are the model requests that failed on the way.
	Failures     []Failure `json:"failures,omitempty"`
	FallbackUsed bool      `json:"fallbackUsed,omitempty"`
	// Skipped says why a fallback answered although no request failed in this run. It is not among Notices, since a
	// chat would be sent it with every reply for as long as the cooldown lasts.
	Skipped string `json:"skipped,omitempty"`

	Harness   string    `json:"harness,omitempty"`
	Stages    []Stage   `json:"stages,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	EndedAt   time.Time `json:"endedAt"`
}

// Plus adds a later turn that this one led to. The result has both replies, and the first failure.
func (o Outcome) Plus(later Outcome) Outcome {
	o.Reply = strings.TrimSpace(o.Reply + "\n\n" + later.Reply)
	o.Usage, o.Notices, o.EndedAt = o.Usage.Plus(later.Usage), slices.Concat(o.Notices, later.Notices), later.EndedAt
	if o.Status == OK {
		o.Status, o.Cause, o.Error = later.Status, later.Cause, later.Error
	}
	o.Combined = true
	return o
}

// RecoveredNotice is the notice of a run that goes on after a crash.
const RecoveredNotice = "chela was cut off in the middle of a turn, and goes on from where it stopped."

// Retryable reports whether sending the same message again is likely to work.
func (o Outcome) Retryable() bool { return o.Cause == CauseChanged }

// Compacted describes one compaction.
type Compacted struct {
	Summary      string `json:"summary"`
	FirstKeptID  string `json:"firstKeptEntryId"`
	TokensBefore int    `json:"tokensBefore"`
	TokensAfter  int    `json:"tokensAfter"`
}

// Failure is one failed model request.
type Failure struct {
	Provider string        `json:"provider"`
	Model    string        `json:"model"`
	Kind     llm.ErrorKind `json:"kind"`
	Error    string        `json:"error"`
}

// Stage is the time that one named step of an attempt took.
type Stage struct {
	Name string        `json:"name"`
	Took time.Duration `json:"tookNs"`
}

// ModelCall is the record of one request to a model, whether it worked or not.
type ModelCall struct {
	Provider string        `json:"provider"`
	Model    string        `json:"model"`
	Key      string        `json:"key,omitempty"`     // the key's id
	Purpose  string        `json:"purpose,omitempty"` // empty for a step of the conversation
	At       time.Time     `json:"at"`                // in the user's time zone, which decides its day
	Took     time.Duration `json:"tookNs"`
	Usage    llm.Usage     `json:"usage,omitzero"`
	Kind     llm.ErrorKind `json:"kind,omitempty"`
	Error    string        `json:"error,omitempty"`
	Request  Request       `json:"request,omitzero"`
	// PrefixBreak says why the request does not begin with the previous request. It is empty if it does.
	PrefixBreak string `json:"broke,omitempty"`
	// Shrunk is set on the first request after the history was made smaller.
	Shrunk *Shrunk `json:"shrunk,omitempty"`
}

// TotalUsage adds up what calls used.
func TotalUsage(calls []ModelCall) (total llm.Usage) {
	for _, call := range calls {
		total = total.Plus(call.Usage)
	}
	return total
}

// Cooldown is the time for which a key, or a model on one key, is tried last.
type Cooldown struct {
	Until    time.Time `json:"until"`
	Failures int       `json:"failures"` // in a row
	Cause    string    `json:"cause"`
}

// Error is an error that knows its Cause.
type Error struct {
	Cause Cause
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// SilenceToken is a model's way to say nothing, when it is the whole reply.
const SilenceToken = "NO_REPLY"

// Silent reports whether reply is the silence token.
func Silent(reply string) bool { return strings.EqualFold(strings.TrimSpace(reply), SilenceToken) }

// MayBeSilent reports whether a reply that begins with start could still turn out to be silence.
func MayBeSilent(start string) bool {
	start = strings.TrimSpace(start)
	return len(start) <= len(SilenceToken) && strings.EqualFold(start, SilenceToken[:len(start)])
}
