package transcript

import (
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

// View is the part of a session's log that the requests of one run may hold. Where the owner and
// guests share a session, a guest's run gets what was said in the chat and what guests' runs did,
// and nothing that the owner's runs read.
type View struct {
	Reader  work.Audience
	Default work.Audience // the audience of the entries that name none
	RunID   string        // a run always sees its own entries
}

// NewView returns the view of the run runID, which has the audience reader, on the session at key.
func NewView(key, runID string, reader work.Audience) View {
	return View{Reader: reader, Default: work.DefaultAudience(key), RunID: runID}
}

// Mark records on a new entry who it was made for. The owner's entries in the owner's own sessions need no mark.
func (v View) Mark(e Entry) Entry {
	if v.Reader != work.Owner || v.Default != work.Owner {
		e.Audience = v.Reader
	}
	return e
}

// Uses reports whether a compaction counts in this view. A summary covers only what its own run could see, so each
// audience uses its own summaries and ignores the others.
func (v View) Uses(compaction Entry) bool {
	if compaction.Audience == "" {
		return v.Reader.CanRead(v.Default) || compaction.Compaction.Summary == "" // an imported reset holds for everybody
	}
	return compaction.Audience == v.Reader
}

// Filter returns the entries that the view holds. Appending to the log only ever appends to the result.
func (v View) Filter(entries []Entry) []Entry {
	kept := make([]Entry, 0, len(entries))
	for _, e := range entries {
		if e, ok := v.Entry(e); ok {
			kept = append(kept, e)
		}
	}
	return kept
}

// Entry returns what the view holds of one entry, if anything.
func (v View) Entry(e Entry) (Entry, bool) {
	madeFor := e.Audience
	if madeFor == "" {
		madeFor = v.Default
	}
	switch {
	case e.RunID == v.RunID && v.RunID != "":
		return e, true
	case e.Trim != nil:
		// Each audience has a cache of its own, and so shortens results for itself. What a provider rejected stays out for all.
		shortens := e.Trim.Stubs || e.Trim.ResultBytes > 0
		return e, !shortens || e.Audience == "" || e.Audience == v.Reader
	case e.Compaction != nil:
		return e, v.Uses(e)
	case madeFor == v.Reader, e.Audience == "" && v.Reader.CanRead(madeFor):
		return e, true
	case e.Message == nil:
		return e, false
	case v.Reader.CanRead(madeFor):
		// Reasoning and token counts belong to a request that held a different history.
		m := *e.Message
		m.Content, m.Usage = (&Trim{Thinking: true}).apply(m), llm.Usage{}
		e.Message = &m
		return e, true
	case madeFor.OwnerInPublic() && e.appearedInChat():
		m := e.Message
		e.Message = &llm.Message{Role: m.Role, Content: textAndImages(m.Content), Preamble: m.Preamble, Provider: m.Provider}
		return e, true
	default:
		return e, false
	}
}

// appearedInChat reports whether a message appeared in the chat. For an entry that names no audience, this is inferred
// from the kind of message.
func (e Entry) appearedInChat() bool {
	if e.Audience != "" {
		return e.VisibleInChat
	}
	return e.Is(llm.User) && !e.Message.Synthetic || e.Is(llm.Assistant) && len(e.Message.Calls()) == 0
}

func textAndImages(blocks []llm.Block) []llm.Block {
	kept := visible(blocks)
	for i, b := range kept {
		kept[i] = llm.Block{Type: b.Type, Text: b.Text, MimeType: b.MimeType, Data: b.Data}
	}
	return kept
}
