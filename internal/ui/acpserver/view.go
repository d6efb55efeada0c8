package acpserver

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/base/texts"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/tools/toolcatalog"
)

// view turns one turn's events, or a transcript, into an editor's updates.
type view struct {
	*server
	session  sdk.SessionId
	open     map[string]sdk.ToolCallId // The keys are the model's call ids, which can repeat from step to step.
	streamed strings.Builder           // It holds the text of the message in progress.
	markers  reply.Stream
}

func (s *server) newView(id sdk.SessionId) *view {
	return &view{server: s, session: id, open: map[string]sdk.ToolCallId{}}
}

func (v *view) sendText(text string) {
	if text != "" {
		v.send(v.session, sdk.UpdateAgentMessageText(text))
	}
}

// resetMessage forgets the message in progress.
func (v *view) resetMessage() {
	v.streamed.Reset()
	v.markers = reply.Stream{}
}

func (v *view) show(e event.Event) {
	switch e.Kind {
	case event.Text:
		v.streamed.WriteString(e.Text)
		v.sendText(v.markers.Add(e.Text))
	case event.Thinking:
		v.send(v.session, sdk.UpdateAgentThoughtText(e.Text))
	case event.Reset:
		if v.streamed.Len() > 0 { // The protocol cannot retract text.
			v.sendText("\n\n_(That broke off; starting again.)_\n\n")
		}
		v.resetMessage()
	case event.Block:
		v.sendText(v.markers.Flush())
		v.resetMessage()
	case event.Notice:
		v.sendText("\n> " + strings.ReplaceAll(e.Text, "\n", "\n> ") + "\n\n")
	case event.ToolStart:
		v.resetMessage() // Text that held only markers is not followed by a Block event.
		v.start(*e.Call)
	case event.ToolResult:
		v.start(*e.Call) // A refused call has had no ToolStart event.
		v.end(e.Call.ID, e.Result.Content, e.Result.IsError)
	}
}

// finish sends the part of the reply that was not streamed, such as the whole reply of a chat command.
func (v *view) finish(o work.Outcome) {
	streamed := strings.TrimLeft(v.streamed.String(), " \t\r\n")
	if rest, ok := strings.CutPrefix(o.Reply, streamed); ok && rest != "" {
		v.sendText(v.markers.Add(rest))
	}
	if o.Status == work.OK {
		v.sendText(v.markers.Flush())
	}
}

func (v *view) callID(id string) sdk.ToolCallId { return cmp.Or(v.open[id], sdk.ToolCallId(id)) }

func (v *view) start(call tool.Call) {
	if v.open[call.ID] != "" { // A call starts a second time after it is approved.
		return
	}
	v.open[call.ID] = sdk.ToolCallId(rand.Text())
	var about struct{ Command, Path, URL, Query, Pattern, Title string }
	_ = json.Unmarshal(call.Arguments, &about) // Arguments that do not fit only make the title shorter.
	title := texts.Line(call.Name+" "+cmp.Or(about.Command, about.Pattern, about.Path, about.URL, about.Query, about.Title), 120)
	v.send(v.session, sdk.StartToolCall(v.open[call.ID], strings.TrimSpace(title),
		sdk.WithStartKind(kindOf(call.Name)), sdk.WithStartStatus(sdk.ToolCallStatusInProgress), sdk.WithStartRawInput(call.Arguments)))
}

func (v *view) end(id string, content []llm.Block, failed bool) {
	status := sdk.ToolCallStatusCompleted
	if failed {
		status = sdk.ToolCallStatusFailed
	}
	v.send(v.session, sdk.UpdateToolCall(v.callID(id), sdk.WithUpdateStatus(status),
		sdk.WithUpdateContent([]sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(texts.Fenced(reply.Unwrapped(llm.JoinText(content)))))})))
	delete(v.open, id)
}

func kindOf(name string) sdk.ToolKind {
	return cmp.Or(sdk.ToolKind(toolcatalog.All().Find(name).Kind), sdk.ToolKindOther)
}

func (v *view) replay(m *llm.Message) {
	if m == nil || m.Synthetic {
		return
	}
	if m.Role == llm.ToolResult {
		v.end(m.ToolCallID, m.Content, m.IsError)
		return
	}
	for _, b := range m.Content {
		switch {
		case b.Type == llm.ToolCallBlock:
			v.start(tool.Call{ID: b.ID, Name: b.Name, Arguments: b.Arguments})
		case b.Thinking != "":
			v.send(v.session, sdk.UpdateAgentThoughtText(b.Thinking))
		case m.Role == llm.User && b.Type == llm.ImageBlock:
			v.send(v.session, sdk.UpdateUserMessage(sdk.ImageBlock(b.Data, b.MimeType)))
		case m.Role == llm.User:
			v.send(v.session, sdk.UpdateUserMessageText(b.Text))
		default:
			v.sendText(reply.Shown(b.Text))
		}
	}
}
