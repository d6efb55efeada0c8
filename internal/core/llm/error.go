package llm

import (
	"fmt"
	"time"
)

// ErrorKind classifies a failed request, and so decides what is tried next. The adapter sets it, and nothing
// classifies the error again.
type ErrorKind string

// The kinds of failure.
const (
	Overflow  ErrorKind = "overflow"   // the request does not fit the model's window
	Transient ErrorKind = "transient"  // an outage, a timeout or a broken stream
	RateLimit ErrorKind = "rate_limit" // too many requests or tokens for now
	Auth      ErrorKind = "auth"       // the key was refused
	Billing   ErrorKind = "billing"    // the account cannot pay
	Invalid   ErrorKind = "invalid"    // the request or the model's name was refused
	Refused   ErrorKind = "refused"    // the model or its filter declined to answer
)

// RejectedPart names the part of a request that the provider objected to.
type RejectedPart string

// The rejected parts that chela can work around or explain.
const (
	BadImage      RejectedPart = "image"
	TooManyImages RejectedPart = "images"
	BadSignature  RejectedPart = "signature"
	NoSuchModel   RejectedPart = "model"

	NoQuota           RejectedPart = "quota"        // the key's plan does not include this model
	PlanTooSmall      RejectedPart = "plan"         // one request exceeds the plan's tokens per minute
	NeedsWorkspace    RejectedPart = "workspace"    // the key must be sent with WorkspaceHeader
	SubscriptionToken RejectedPart = "subscription" // the provider accepts this token only from its own apps
	SignIn            RejectedPart = "sign-in"      // the refused credential is a sign-in, and the error says what to do
	PlanLimit         RejectedPart = "limit"        // a subscription's allowance is spent
	EagerInput        RejectedPart = "eager"        // the server does not know eager_input_streaming
	ReasoningSummary  RejectedPart = "summary"      // this key may not ask for a summary of the reasoning
)

// WorkspaceHeader selects the workspace for an Anthropic key that belongs to several workspaces.
const WorkspaceHeader = "anthropic-workspace-id"

// Error is a classified failure of one model request.
type Error struct {
	Kind         ErrorKind
	RejectedPart RejectedPart
	Status       int    // HTTP status, or 0
	Message      string // the provider's message, limited in length and with the key masked
	Hint         string // the adapter's advice, which is shown in parentheses after the message

	RetryAfter time.Duration // how long the provider asked us to wait, or 0
	NoRetry    bool          // waiting will not help, whatever the kind suggests

	// For Overflow, the sizes in tokens that the provider stated, or 0.
	PromptTokens, Window int
	// For PlanTooSmall, the tokens per minute that the plan allows and the tokens that this request needed.
	Allowance, Requested int
}

func (e *Error) Error() string {
	var what string
	switch e.Kind {
	case Overflow:
		what = "the request does not fit the context window"
	case RateLimit:
		what = "rate limited"
	case Auth:
		what = "the API key was refused"
	case Billing:
		what = "a billing problem"
	case Invalid:
		what = "the request was rejected"
	case Refused:
		what = "the model declined to answer"
	case Transient:
		what = "the request failed"
	}
	if e.RejectedPart == SignIn {
		what = "the sign-in was refused"
	}
	if e.Status != 0 {
		what = fmt.Sprintf("%s (HTTP %d)", what, e.Status)
	}
	if e.Message != "" {
		what += ": " + e.Message
	}
	if e.Hint != "" {
		what += " (" + e.Hint + ")"
	}
	return what
}
