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
	session sdk.SessionId
	open    map[string]sdk.ToolCallId // by the model's ids, which repeat from step to step
	said    strings.Builder           // of the message in progress
	markers reply.Stream
}

func (s *server) newView(id sdk.SessionId) *view {
	return &view{server: s, session: id, open: map[string]sdk.ToolCallId{}}
}

func (v *view) say(text string) {
	if text != "" {
		v.send(v.session, sdk.UpdateAgentMessageText(text))
	}
}

// restart forgets the message in progress.
func (v *view) restart() {
	v.said.Reset()
	v.markers = reply.Stream{}
}

func (v *view) show(e event.Event) {
	switch e.Kind {
	case event.Text:
		v.said.WriteString(e.Text)
		v.say(v.markers.Add(e.Text))
	case event.Thinking:
		v.send(v.session, sdk.UpdateAgentThoughtText(e.Text))
	case event.Reset:
		if v.said.Len() > 0 { // the protocol cannot take words back
			v.say("\n\n_(That broke off; starting again.)_\n\n")
		}
		v.restart()
	case event.Block:
		v.say(v.markers.Flush())
		v.restart()
	case event.Notice:
		v.say("\n> " + strings.ReplaceAll(e.Text, "\n", "\n> ") + "\n\n")
	case event.ToolStart:
		v.restart() // narration that held only markers has no Block
		v.start(*e.Call)
	case event.ToolResult:
		v.start(*e.Call) // a call that was refused never started
		v.end(e.Call.ID, e.Result.Content, e.Result.IsError)
	default:
	}
}

// conclude sends what was not streamed of the reply: all of a command's, for one.
func (v *view) conclude(o work.Outcome) {
	said := strings.TrimLeft(v.said.String(), " \t\r\n")
	if rest, ok := strings.CutPrefix(o.Reply, said); ok && rest != "" {
		v.say(v.markers.Add(rest))
	}
	if o.Status == work.OK {
		v.say(v.markers.Flush())
	}
}

func (v *view) callID(id string) sdk.ToolCallId { return cmp.Or(v.open[id], sdk.ToolCallId(id)) }

func (v *view) start(call tool.Call) {
	if v.open[call.ID] != "" { // it runs again after an approval
		return
	}
	v.open[call.ID] = sdk.ToolCallId(rand.Text())
	var about struct{ Command, Path, URL, Query, Pattern, Title string }
	_ = json.Unmarshal(call.Arguments, &about) // other arguments only make a plainer title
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
			v.say(reply.Shown(b.Text))
		}
	}
}
