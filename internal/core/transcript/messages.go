package transcript

import (
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/core/llm"
)

// These texts are shown to a model in place of content that is missing.
const (
	// Interrupted is the result of a call that began and was never seen to end.
	Interrupted = "This call was interrupted, so its outcome is unknown: it may have done all, part or none of " +
		"its work. It was not run again. Check the current state before you repeat it."
	// NotRun is the result of a call that never began.
	NotRun = "This call was not run: the turn was interrupted before it began."

	summaryIntro   = "The earlier part of this conversation was replaced by this summary. What it reports as done is done."
	searchHint     = " If you need a detail that it lacks, " + SearchTool + " finds the original words."
	requestIntro   = "The user's request at that point, word for word:"
	lostStart      = "(The start of this conversation is not available.)"
	rejectedImage  = "[An image was here. The model's provider rejected it.]"
	refusedContent = "[Left out: the model's provider declined to answer this.]"
)

// SearchTool is the tool that a summary tells the model to call for what it replaced.
const SearchTool = "memory_search"

// NoticeProvider marks the imported messages that were written by OpenClaw's gateway and not by a model.
const NoticeProvider = "openclaw"

// Messages builds a valid conversation from any log. It begins with a user message; every tool call
// has one result straight after it, in call order; and nothing in it is empty or half written.
// Appending a finished step to the log only ever appends to the result.
func Messages(entries []Entry) []llm.Message {
	compaction, live := Live(entries)
	out := make([]llm.Message, 0, len(live)+1)
	if compaction != nil && compaction.Compaction.Summary != "" {
		out = append(out, summaryMessage(*compaction, live))
	}
	messages := applyTrims(live)
	for i, m := range messages {
		switch m.Role {
		case llm.User:
			if m = userMessage(m); len(m.Content) > 0 {
				out = append(out, m)
			}
		case llm.Assistant:
			if m, ok := assistantMessage(m); ok {
				out = append(append(out, m), resultsFor(m, messages[i+1:])...)
			}
		case llm.ToolResult: // placed with its call, or left out if it has none
		}
	}
	if len(out) > 0 && out[0].Role != llm.User {
		out = slices.Insert(out, 0, llm.UserText(lostStart))
	}
	return limitPictures(out)
}

func summaryMessage(compaction Entry, live []Entry) llm.Message {
	c := compaction.Compaction
	intro := summaryIntro
	if c.Searchable {
		intro += searchHint
	}
	m := llm.UserText(intro + "\n\n" + c.Summary)
	m.Synthetic = true
	if len(c.Request) > 0 {
		m.Content = append(append(m.Content, llm.Text(requestIntro)), visible(c.Request)...)
	}
	// The images of the user's request now exist only in the compaction, so a trim of rejected images must apply to it
	// too.
	if slices.ContainsFunc(live, func(e Entry) bool { return e.Trim != nil && e.Trim.Images && e.Trim.covers(compaction) }) {
		m.Content = (&Trim{Images: true}).apply(m)
	}
	return m
}

// visible keeps the text and pictures among blocks that have something in them.
func visible(blocks []llm.Block) []llm.Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b llm.Block) bool {
		return !hasText(b) && (b.Type != llm.ImageBlock || b.Data == "" || b.MimeType == "")
	})
}

func hasText(b llm.Block) bool { return b.Type == llm.TextBlock && strings.TrimSpace(b.Text) != "" }

func userMessage(m llm.Message) llm.Message {
	m.Content = visible(m.Content)
	switch {
	case m.Preamble == "" || len(m.Content) == 0:
	case m.Content[0].Type == llm.TextBlock:
		m.Content[0].Text = m.Preamble + " " + m.Content[0].Text
	default:
		m.Content = slices.Insert(m.Content, 0, llm.Text(m.Preamble))
	}
	m.Preamble = ""
	return m
}

// assistantMessage keeps the parts of a message that may be sent to a model again. Of an aborted message it keeps only
// the text that the user saw, because its calls may be half written.
func assistantMessage(m llm.Message) (llm.Message, bool) {
	if m.StopReason == llm.StopError {
		return m, false
	}
	complete := m.StopReason != llm.StopAborted
	kept, hasContent := make([]llm.Block, 0, len(m.Content)), false
	ids := map[string]bool{}
	for _, b := range m.Content {
		switch {
		case hasText(b):
			hasContent = true
		case complete && b.Type == llm.ToolCallBlock && b.ID != "" && b.Name != "" && !ids[b.ID]:
			hasContent, ids[b.ID] = true, true
			if len(b.Arguments) == 0 || b.Arguments[0] != '{' {
				b.Arguments = json.RawMessage("{}")
			}
		case complete && b.Type == llm.ThinkingBlock:
		default:
			continue
		}
		kept = append(kept, b)
	}
	m.Content = kept
	return m, hasContent
}

// resultsFor finds the result of each of m's calls in what follows it. Servers reuse ids in later
// turns, so it looks no further than the next assistant message.
func resultsFor(m llm.Message, later []llm.Message) []llm.Message {
	calls := m.Calls()
	if len(calls) == 0 {
		return nil
	}
	found := map[string]llm.Message{}
	for _, r := range later {
		if r.Role == llm.Assistant {
			break
		}
		if _, twice := found[r.ToolCallID]; r.Role == llm.ToolResult && !twice {
			found[r.ToolCallID] = r
		}
	}
	results := make([]llm.Message, len(calls))
	for i, call := range calls {
		r, ok := found[call.ID]
		if !ok {
			r = Failure(call.ID, call.Name, Interrupted)
		}
		if r.ToolName, r.Content = call.Name, visible(r.Content); len(r.Content) == 0 {
			r.Content = []llm.Block{llm.Text("(no output)")}
		}
		results[i] = r
	}
	return results
}

// Failure makes the result of a call that has no output of its own.
func Failure(callID, toolName, why string) llm.Message {
	return llm.Message{Role: llm.ToolResult, ToolCallID: callID, ToolName: toolName, IsError: true, CallStatus: StatusFor(why), Content: []llm.Block{llm.Text(why)}}
}

// StatusFor returns the status of a call that gets the text why in place of an output of its own.
func StatusFor(why string) llm.CallStatus {
	if why == Interrupted {
		return llm.CallInterrupted
	}
	return llm.CallSkipped
}
