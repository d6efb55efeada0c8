package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"chela/internal/core/llm"
	"chela/internal/model/provider"
)

// Context breaks the size of one request down into parts, which add up to Bytes exactly.
type Context struct {
	SessionKey string `json:"sessionKey"`
	// RunID and Request say which request this was. They are empty for one that has not been sent.
	RunID   string `json:"runId,omitempty"`
	Request int    `json:"request,omitempty"`

	Model        string `json:"model"`
	Window       int    `json:"contextWindow"`
	WindowSource string `json:"windowSource"`
	Bytes        int    `json:"bytes"`
	Tokens       int    `json:"tokens"`
	Counted      bool   `json:"counted"` // Tokens is the provider's figure rather than an estimate

	Parts   []Part   `json:"parts"`
	Notices []string `json:"notices,omitempty"`
}

// Part is one thing that takes room in a request.
type Part struct {
	Kind   string `json:"kind"` // section, file, skill, tool, messages or envelope
	Name   string `json:"name"`
	Bytes  int    `json:"bytes"`
	Tokens int    `json:"tokens"` // its share of the whole, by bytes
}

// Measure builds the request up piece by piece with the provider's own encoder, so that each piece
// is charged what it really adds, quoting included. usage is the provider's count, if there is one.
func Measure(req Request, usage llm.Usage) (Context, error) {
	c := Context{Model: req.Model.Ref(), Window: req.Model.ContextWindow, WindowSource: req.Model.WindowSource, Notices: req.Prompt.Omissions()}
	partial := req.Request
	partial.System, partial.Tools, partial.Messages = "", nil, []llm.Message{llm.UserText(".")}
	var failed error
	charge := func(kind, name string) {
		body, err := provider.Encode(partial)
		failed = cmp.Or(failed, err)
		i := slices.IndexFunc(c.Parts, func(p Part) bool { return p.Kind == kind && p.Name == name })
		if i < 0 && len(body) != c.Bytes {
			i, c.Parts = len(c.Parts), append(c.Parts, Part{Kind: kind, Name: name})
		}
		if i >= 0 {
			c.Parts[i].Bytes += len(body) - c.Bytes
		}
		c.Bytes = len(body)
	}

	charge("envelope", "model and settings")
	for _, part := range req.Prompt {
		partial.System += part.Text
		charge(string(part.Kind), part.Name)
	}
	for i, spec := range req.Tools {
		partial.Tools = req.Tools[:i+1]
		charge("tool", spec.Name)
	}
	if len(req.Messages) > 0 {
		partial.Messages = withoutResults(req.Messages)
		charge("messages", "conversation")
		partial.Messages = req.Messages
		charge("messages", "tool results")
	}

	c.Tokens, c.Counted = usage.Prompt(), usage.Prompt() > 0 && !usage.Estimated
	if !c.Counted {
		c.Tokens = req.FixedTokens() + llm.EstimateTokens(req.Messages...)
	}
	for i, part := range c.Parts {
		c.Parts[i].Tokens = int(int64(part.Bytes) * int64(c.Tokens) / int64(max(c.Bytes, 1)))
	}
	return c, failed
}

func withoutResults(messages []llm.Message) []llm.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if m.Role == llm.ToolResult {
			messages[i].Content = []llm.Block{llm.Text(".")}
		}
	}
	return messages
}

// String is the report for people.
func (c Context) String() string {
	var out strings.Builder
	if c.RunID == "" {
		fmt.Fprintf(&out, "The next request of %s to %s, before your message\n", c.SessionKey, c.Model)
	} else {
		fmt.Fprintf(&out, "The last request of %s to %s\n", c.SessionKey, c.Model)
	}
	tokens := fmt.Sprintf("about %d tokens", c.Tokens)
	if c.Counted {
		tokens = fmt.Sprintf("%d tokens by the provider's count", c.Tokens)
	}
	fmt.Fprintf(&out, "%d bytes, %s: %s of a window of %d (from the %s)\n\n", c.Bytes, tokens, percent(c.Tokens, c.Window), c.Window, c.WindowSource)

	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "BYTES\t~TOKENS\tSHARE\t  PART\n")
	for _, group := range []struct{ kind, title string }{
		{"section", "Prompt sections"}, {"file", "Workspace files"}, {"skill", "Skills"}, {"tool", "Tool schemas"},
		{"messages", "Messages"}, {"envelope", "Envelope"},
	} {
		parts := slices.DeleteFunc(slices.Clone(c.Parts), func(p Part) bool { return p.Kind != group.kind })
		var sum Part
		for _, p := range parts {
			sum.Bytes, sum.Tokens = sum.Bytes+p.Bytes, sum.Tokens+p.Tokens
		}
		if len(parts) > 0 {
			fmt.Fprintf(table, "%d\t%d\t%s\t  %s\n", sum.Bytes, sum.Tokens, percent(sum.Bytes, c.Bytes), group.title)
		}
		for _, p := range parts {
			fmt.Fprintf(table, "%d\t%d\t\t    %s\n", p.Bytes, p.Tokens, p.Name)
		}
	}
	_ = table.Flush() // into memory
	for _, notice := range c.Notices {
		fmt.Fprintf(&out, "\n%s\n", notice)
	}
	return strings.TrimRight(out.String(), "\n")
}

func percent(part, whole int) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}
