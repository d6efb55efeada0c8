package protocol

import (
	"cmp"

	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/work"
)

// Result is an outcome in the shape that OpenClaw's clients and scripts read.
type Result struct {
	Payloads []Payload `json:"payloads"`
	Meta     meta      `json:"meta"`
}

// Payload is one message of a reply.
type Payload struct {
	Text     string  `json:"text"`
	MediaURL *string `json:"mediaUrl"`
}

type meta struct {
	DurationMs     int64          `json:"durationMs"`
	Aborted        bool           `json:"aborted"`
	StopReason     llm.StopReason `json:"stopReason"`
	VisibleText    string         `json:"finalAssistantVisibleText"`
	Error          *metaError     `json:"error,omitempty"`
	Notices        []string       `json:"notices,omitempty"`
	ExecutionTrace trace          `json:"executionTrace"`
	AgentMeta      agentMeta      `json:"agentMeta"`
}

type metaError struct {
	Kind      work.Cause `json:"kind"`
	Message   string     `json:"message"`
	Retryable bool       `json:"retryable"`
}

type trace struct {
	Attempts     []traceAttempt `json:"attempts"`
	FallbackUsed bool           `json:"fallbackUsed"`
}

type traceAttempt struct {
	Provider string        `json:"provider"`
	Model    string        `json:"model"`
	Result   string        `json:"result"`
	Reason   llm.ErrorKind `json:"reason,omitempty"`
	Error    string        `json:"error,omitempty"`
}

type agentMeta struct {
	SessionID       string `json:"sessionId"`
	SessionKey      string `json:"sessionKey"`
	Provider        string `json:"provider"`
	Model           string `json:"model"`
	Usage           usage  `json:"usage"`
	LastCallUsage   usage  `json:"lastCallUsage"`
	PromptTokens    int    `json:"promptTokens"`
	CompactionCount int    `json:"compactionCount"`
}

type usage struct {
	Input      int     `json:"input"`
	Output     int     `json:"output"`
	CacheRead  int     `json:"cacheRead"`
	CacheWrite int     `json:"cacheWrite"`
	Total      int     `json:"total"`
	Cost       float64 `json:"cost,omitempty"` // The cost is in US dollars.
}

func usageOf(u llm.Usage) usage {
	return usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Total: u.Total, Cost: u.Cost.Total}
}

// payloads returns one payload for each file that the reply attaches. The text goes with the first.
func payloads(parsed reply.Reply) []Payload {
	if parsed.Text == "" && len(parsed.Media) == 0 {
		return []Payload{}
	}
	all := make([]Payload, max(1, len(parsed.Media)))
	all[0].Text = parsed.Text
	for i := range parsed.Media {
		all[i].MediaURL = &parsed.Media[i]
	}
	return all
}

// ResultOf converts an outcome. A silent reply and a failed run have no payloads.
func ResultOf(o work.Outcome) Result {
	parsed := reply.Parse(o.Reply)
	r := Result{Payloads: payloads(parsed), Meta: meta{
		DurationMs: o.EndedAt.Sub(o.StartedAt).Milliseconds(), Aborted: o.Status == work.Aborted || o.Cause == work.CauseTimeout,
		StopReason: cmp.Or(o.StopReason, llm.StopEnd), VisibleText: parsed.Text, Notices: o.Notices,
		ExecutionTrace: trace{Attempts: []traceAttempt{}, FallbackUsed: o.FallbackUsed},
		AgentMeta: agentMeta{
			SessionID: o.SessionID, SessionKey: o.SessionKey, Provider: o.Provider, Model: o.Model,
			Usage: usageOf(o.Usage), LastCallUsage: usageOf(o.LastUsage), PromptTokens: o.LastUsage.Prompt(), CompactionCount: o.Compactions,
		},
	}}
	attempts := &r.Meta.ExecutionTrace.Attempts
	for _, f := range o.Failures {
		*attempts = append(*attempts, traceAttempt{Provider: f.Provider, Model: f.Model, Result: "error", Reason: f.Kind, Error: f.Error})
	}
	if o.Status != work.OK {
		r.Meta.StopReason, r.Meta.Error = llm.StopReason(o.Status), &metaError{Kind: o.Cause, Message: o.Error, Retryable: o.Retryable()}
	} else if o.Model != "" {
		*attempts = append(*attempts, traceAttempt{Provider: o.Provider, Model: o.Model, Result: "success"})
	}
	return r
}
