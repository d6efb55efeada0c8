package llm

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Provider makes one model request. It never retries. A failure is an *Error, or the context's
// error when the caller cancelled.
type Provider interface {
	// Stream calls onDelta as output arrives, on the caller's goroutine, and returns the whole
	// assistant message with its origin, stop reason and priced usage. With an error, the message
	// holds only the usage that the provider is likely to bill.
	Stream(ctx context.Context, req Request, onDelta func(Delta)) (Message, error)
}

// Delta is the next piece of a reply. One of its fields is set.
type Delta struct {
	Text     string
	Thinking string
	Reset    bool // the earlier deltas must be discarded, because the reply starts again
}

// Request is everything that a model is sent.
type Request struct {
	Model    Model
	Key      Key
	System   string
	Tools    []ToolSpec // sorted by name
	Messages []Message  // valid, as the transcript guard builds them
	Thinking ThinkingLevel
	// MaxTokens lowers the model's output limit for this request. Zero keeps it.
	MaxTokens int
	// CacheKey groups the requests of one conversation, for providers that route by it.
	CacheKey string
	Cache    CacheRetention
}

// ToolSpec describes a tool to a model.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Key is one credential for a provider. The zero Key sends none.
type Key struct {
	ID     string // names the key in messages and cooldowns; it is not secret, and changes with the secret
	Bearer bool   // an OAuth or bearer token, where the API otherwise has its own key header
	// Secret returns the credential, refreshing it first if it has expired.
	Secret func(ctx context.Context) (string, error)
	// Sign, if set, authorizes a finished request. The secret is then only masked in errors, and not sent as a key.
	Sign func(req *http.Request, body []byte) error
	// Renewal, if set, says what to do when the key is refused, such as which command signs in again.
	Renewal string
}

// IsSubscriptionToken reports whether key is the token of a Claude subscription, which Anthropic accepts only from
// its own apps.
func IsSubscriptionToken(key string) bool { return strings.HasPrefix(key, "sk-ant-oat") }

// PlanUsagePage is where the owner of a ChatGPT plan sees and limits what chela uses of it.
const PlanUsagePage = "https://chatgpt.com/settings/usage"

// Model is a model as reached through one provider.
type Model struct {
	Provider string
	ID       string
	Name     string
	API      string // such as "openai-completions" or "anthropic-messages"
	BaseURL  string
	Headers  map[string]string
	// SessionHeader, if set, names a header in which the provider wants an id of the conversation.
	SessionHeader string
	// Cheaper, if set, names a much cheaper model of the same provider, as provider/model.
	Cheaper string
	// KeyHeader, if set, names the header for API keys in place of the API's usual one.
	KeyHeader string `json:",omitempty"`
	// Plan is set if a ChatGPT plan pays for the requests. They then have no price, and must keep to a narrower form.
	Plan bool `json:",omitempty"`

	ContextWindow int
	WindowSource  string // where ContextWindow came from: "config", "server", "request", "catalogue" or "default"
	MaxTokens     int
	Reasoning     bool
	Images        bool
	Price         Price
	Compat        Compat

	FirstTokenTimeout time.Duration
	IdleTimeout       time.Duration
	// ReasoningTimeout replaces IdleTimeout while the model reasons without streaming any output. Zero
	// keeps IdleTimeout.
	ReasoningTimeout time.Duration
}

// Ref is the "provider/model" name that users write.
func (m Model) Ref() string { return m.Provider + "/" + m.ID }

// Route is a model with the keys to try for it, in order. It has at least one key.
type Route struct {
	Model Model
	Keys  []Key
}

// ThinkingLevel is how hard a model is asked to reason. The empty level leaves it to the model.
type ThinkingLevel string

// ThinkingLevels lists the levels that users can name.
func ThinkingLevels() []string {
	return []string{"off", "minimal", "low", "medium", "high", "xhigh", "adaptive", "max", "ultra"}
}

// ParseThinking reads a level as a user typed it.
func ParseThinking(name string) (ThinkingLevel, error) {
	level := strings.ToLower(strings.TrimSpace(name))
	if level != "" && !slices.Contains(ThinkingLevels(), level) {
		return "", fmt.Errorf("unknown thinking level %q; use one of %s", name, strings.Join(ThinkingLevels(), ", "))
	}
	return ThinkingLevel(level), nil
}
