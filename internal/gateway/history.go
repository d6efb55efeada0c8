package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	defaultHistory = 200
	maxHistory     = 1000
	// A page of a transcript is read entriesPerRead entries at a time, and ends once it holds pageBytes.
	entriesPerRead = 32
	pageBytes      = 4 << 20
)

func chatHistory(r *request, key string, p struct{ Limit int }) (any, error) {
	view := newSessionView(r)
	payload := object{"sessionKey": key, "messages": []any{}, "hasMore": false, "defaults": view.defaults(work.AgentOf(key))}
	session, err := r.app.Sessions.Get(r.ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return payload, nil
	} else if err != nil {
		return nil, err
	}
	payload["sessionId"], payload["sessionInfo"] = session.ID, view.row(session)
	if level := session.Settings.Thinking; level != "" {
		payload["thinkingLevel"] = level
	}
	payload["messages"], payload["hasMore"], err = lastMessages(r, session, min(cmp.Or(max(p.Limit, 0), defaultHistory), maxHistory))
	return payload, err
}

// lastMessages reads backwards, so that its cost does not grow with the conversation.
func lastMessages(r *request, session store.Session, limit int) (messages []json.RawMessage, more bool, err error) {
	messages = []json.RawMessage{}
	size := 0
	for to := session.Entries + 1; to > 1 && !more; to -= entriesPerRead {
		entries, err := r.app.Sessions.Entries(r.ctx, api.EntriesRequest{SessionID: session.ID, From: max(to-entriesPerRead, 1), To: to})
		if err != nil {
			return nil, false, err
		}
		for _, e := range slices.Backward(entries) {
			message := historyMessageOf(e, r.conn.version)
			if message == nil {
				continue
			}
			if more = len(messages) == limit || size > pageBytes; more {
				break
			}
			data := encode(message)
			messages, size = append(messages, data), size+len(data)
		}
	}
	slices.Reverse(messages)
	return messages, more, nil
}

// historyMessage is a message as chat.history returns it. Its Content field replaces that of the embedded message.
type historyMessage struct {
	llm.Message
	Content  any    `json:"content"`
	Position object `json:"__openclaw"`
}

// historyMessageOf converts an entry for chat.history. It returns nil for an entry that people did not see in the
// conversation.
func historyMessageOf(e transcript.Entry, version int) *historyMessage {
	shown := &historyMessage{Position: object{"id": e.ID, "seq": e.Seq}}
	switch m := e.Message; {
	case e.Compaction != nil:
		shown.Role, shown.Timestamp, shown.Content = "system", e.Time.UnixMilli(), []llm.Block{llm.Text("Compaction")}
		shown.Position["kind"] = "compaction"
	case m == nil, m.Synthetic, m.Role == llm.Assistant && m.Text() != "" && reply.Shown(m.Text()) == "" && len(m.Calls()) == 0:
		return nil
	case m.Role == llm.User && version >= 4 && len(m.Content) == 1 && m.Content[0].Type == llm.TextBlock:
		shown.Message, shown.Content = *m, reply.Unwrapped(m.Text())
	default:
		shown.Message, shown.Content = *m, displayContent(*m)
	}
	shown.Preamble = ""
	return shown
}

// displayContent is like displayBlocks, and also removes the control markers from a model's text.
func displayContent(m llm.Message) []llm.Block {
	blocks := displayBlocks(m.Content)
	for i, b := range blocks {
		if m.Role == llm.Assistant {
			blocks[i].Text = reply.Shown(b.Text)
		}
	}
	return slices.DeleteFunc(blocks, func(b llm.Block) bool { return m.Role == llm.Assistant && b.Type == llm.TextBlock && b.Text == "" })
}

// displayBlocks leaves out what is of no use to a reader: signatures, pictures' data, and the wrapping of untrusted text.
func displayBlocks(blocks []llm.Block) []llm.Block {
	shown := make([]llm.Block, len(blocks))
	for i, b := range blocks {
		b.TextSignature, b.ThinkingSignature, b.ThoughtSignature, b.Data = "", "", "", ""
		b.Text = reply.Unwrapped(b.Text)
		shown[i] = b
	}
	return shown
}
