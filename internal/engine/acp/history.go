package acp

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/store"
)

const (
	handoverType  = "chela.harness"
	maxRecap      = 40000 // bytes
	maxRecapEntry = 6000
)

//go:embed recap.md
var recapFrame string

// handover is committed before an agent gets a message. That way a resumed run knows not to send the message again,
// and the next turn knows which of the agent's sessions to load.
type handover struct {
	Harness string        `json:"harness"`
	Session sdk.SessionId `json:"session"`
	Cwd     string        `json:"cwd"`
}

// custom is a transcript line that no model sees.
type custom struct {
	Type       string    `json:"type"`
	CustomType string    `json:"customType"`
	Data       *handover `json:"data"`
}

func (h handover) entry() transcript.Entry {
	e := transcript.New()
	e.Foreign, _ = json.Marshal(custom{"custom", handoverType, &h}) // strings always encode
	return e
}

func handoverOf(e transcript.Entry) *handover {
	var line custom
	if e.Foreign == nil || json.Unmarshal(e.Foreign, &line) != nil || line.CustomType != handoverType {
		return nil
	}
	return line.Data
}

// HandedOver reports whether an entry records that a run was given to an external agent, which may
// then have done anything.
func HandedOver(e transcript.Entry) bool { return handoverOf(e) != nil }

// lastHandover returns the agent's latest session in cwd, and the entries that came after its turn.
func lastHandover(entries []transcript.Entry, harness, cwd string) (sdk.SessionId, []transcript.Entry) {
	for i, e := range slices.Backward(entries) {
		if h := handoverOf(e); h != nil && h.Harness == harness && h.Cwd == cwd {
			return h.Session, slices.DeleteFunc(slices.Clone(entries[i:]), func(later transcript.Entry) bool {
				return later.RunID == e.RunID || later.Compaction != nil
			})
		}
	}
	return "", nil
}

// compose makes a prompt of the run's own messages, after a recap of the other entries.
func compose(entries []transcript.Entry, run *store.Run, images bool) (blocks []sdk.ContentBlock) {
	first := len(entries)
	for first > 0 && entries[first-1].RunID == run.ID && entries[first-1].Is(llm.User) {
		first--
	}
	if earlier := recap(entries[:first]); earlier != "" {
		blocks = append(blocks, sdk.TextBlock(fmt.Sprintf(recapFrame, earlier)))
	}
	if system := run.Input.Options.System; system != "" {
		blocks = append(blocks, sdk.TextBlock(system))
	}
	for _, e := range entries[first:] {
		if !run.Input.From.Owner { // the agent has no other way to know who is speaking
			blocks = append(blocks, sdk.TextBlock(e.Message.Preamble))
		}
		for _, b := range e.Message.Content {
			switch {
			case b.Type != llm.ImageBlock:
				blocks = append(blocks, sdk.TextBlock(b.Text))
			case images:
				blocks = append(blocks, sdk.ImageBlock(b.Data, b.MimeType))
			default:
				blocks = append(blocks, sdk.TextBlock("[a picture, which this agent cannot be sent]"))
			}
		}
	}
	return blocks
}

// recap keeps the summary, if there is one, and the newest messages.
func recap(entries []transcript.Entry) string {
	var summary string
	var lines []string
	room := maxRecap
	for _, e := range slices.Backward(entries) {
		switch {
		case e.Compaction != nil && summary == "":
			summary = e.Compaction.Summary
		case room > 0 && (e.Is(llm.User) || e.Is(llm.Assistant)):
			text := texts.ElideMiddle(e.Message.Text(), maxRecapEntry)
			for _, call := range e.Message.Calls() {
				text += fmt.Sprintf("\n[called %s %s]", call.Name, texts.Line(string(call.Arguments), 200))
			}
			lines = append(lines, fmt.Sprintf("%s: %s", e.Message.Role, strings.TrimSpace(text)))
			room -= len(lines[len(lines)-1])
		}
	}
	if summary != "" {
		lines = append(lines, "summary: "+summary)
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n\n")
}
