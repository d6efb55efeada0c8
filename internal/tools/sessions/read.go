package sessions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
)

const (
	listSchema = `{"type":"object","properties":{"kinds":{"type":"array","items":{"type":"string","enum":["main","group","cron","hook","subagent","other"]}},` +
		`"limit":{"type":"integer"},"activeMinutes":{"type":"integer"},"messageLimit":{"type":"integer"},` +
		`"label":{"type":"string"},"agentId":{"type":"string"},"search":{"type":"string"}}}`
	historySchema = `{"type":"object","properties":{"sessionKey":{"type":"string"},"limit":{"type":"integer"},"includeTools":{"type":"boolean"}},"required":["sessionKey"]}`
	statusSchema  = `{"type":"object","properties":{"sessionKey":{"type":"string"},"model":{"type":"string"}}}`

	defaultRows, maxRows = 20, 200
	previewBytes         = 300
	messageBytes         = 8000
)

var listTool = toolkit.Declare("sessions_list", readText("list"), listSchema, tool.Traits{
	Group: tool.GroupSessions, Profiles: tool.Coding | tool.Messaging, Risk: tool.LowRisk, ReadOnly: true,
	Unlisted: []string{"kinds", "messageLimit", "label", "agentId", "activeMinutes"},
	Keywords: "conversations chats sessions active recent list 会话列表 列出会话 哪些会话 所有对话",
})

type listArgs struct {
	Kinds                              []string
	Limit, ActiveMinutes, MessageLimit int
	Label, AgentID, Search             string
}

func rows(limit int) int { return min(cmp.Or(max(limit, 0), defaultRows), maxRows) }

func (t *tools) kind(key string) string {
	switch family, _, _ := strings.Cut(work.NameOf(key), ":"); {
	case work.NameOf(key) == strings.ToLower(t.run.Config.Session.MainKey):
		return "main"
	case family == "cron", family == "hook", family == "subagent":
		return family
	case work.Shared(key):
		return "group"
	}
	return "other"
}

// matching returns the accessible sessions that match args, most recent first.
func (t *tools) matching(ctx context.Context, args listArgs) (found []store.Session, err error) {
	filter := store.SessionFilter{Agent: args.AgentID}
	if args.ActiveMinutes > 0 {
		filter.Since = time.Now().Add(-time.Duration(min(args.ActiveMinutes, 1<<25)) * time.Minute)
	}
	all, _, err := t.Store.Sessions(ctx, filter)
	for _, s := range all {
		switch {
		case len(found) == rows(args.Limit):
			return found, err
		case s.Key == t.run.Input.SessionKey && s.Key != t.self: // this temporary session contains only the current call
		case len(args.Kinds) > 0 && !slices.Contains(args.Kinds, t.kind(s.Key)):
		case args.Label != "" && !strings.EqualFold(strings.TrimSpace(args.Label), s.Settings.Label):
		case !strings.Contains(strings.ToLower(s.Key+"\n"+s.Settings.Label+"\n"+s.Title), strings.ToLower(args.Search)):
		case t.canAccess(ctx, s.Key):
			found = append(found, s)
		}
	}
	return found, err
}

func (t *tools) list(ctx context.Context, args listArgs, _ tool.Call) (tool.Result, error) {
	found, err := t.matching(ctx, args)
	if err != nil {
		return tool.Result{}, err
	}
	sessions, untrusted := []object{}, ""
	for _, s := range found {
		untrusted = cmp.Or(untrusted, s.Untrusted) // even a title or a label can be somebody else's words
		load, err := t.Store.Workload(ctx, s.Key)
		row := object{
			"key": s.Key, "sessionId": s.ID, "kind": t.kind(s.Key), "label": s.Settings.Label, "derivedTitle": s.Title,
			"updatedAt": s.UpdatedAt.UnixMilli(), "model": s.Model, "totalTokens": s.ContextTokens, "busy": load != store.Workload{},
		}
		// Listing must not be a way round a policy that withholds the history.
		if err == nil && args.MessageLimit > 0 && !slices.Contains(toolkit.ScopeOf(ctx).Withheld, historyTool.Name) {
			row["messages"], err = t.latest(ctx, s, min(args.MessageLimit, defaultRows), false, previewBytes, defaultRows*previewBytes)
		}
		if err != nil {
			return tool.Result{}, err
		}
		sessions = append(sessions, row)
	}
	result, err := jsonResult(object{"count": len(sessions), "sessions": sessions})
	result.Untrusted = untrusted
	return result, err
}

var historyTool = toolkit.Declare("sessions_history", readText("history"), historySchema, tool.Traits{
	Group: tool.GroupSessions, Profiles: tool.Coding | tool.Messaging, Risk: tool.LowRisk, ReadOnly: true,
	Keywords: "transcript history conversation earlier messages 聊天记录 历史记录 对话历史",
})

type historyArgs struct {
	SessionKey   string
	Limit        int
	IncludeTools bool
}

func (t *tools) history(ctx context.Context, args historyArgs, call tool.Call) (tool.Result, error) {
	session, err := t.find(ctx, "", args.SessionKey)
	if err != nil {
		return tool.Result{}, err
	}
	room := min(t.run.Place.MaxBytes, cmp.Or(call.MaxBytes, t.run.Place.MaxBytes)) * 3 / 4 // the rest is for JSON's escapes
	messages, err := t.latest(ctx, session, rows(args.Limit), args.IncludeTools, min(messageBytes, room), room)
	if err != nil {
		return tool.Result{}, err
	}
	result, err := jsonResult(object{"sessionKey": session.Key, "messages": messages})
	result.Untrusted = session.Untrusted
	return result, err
}

// latest returns a session's last messages in order. Each is cut to maxBytes, and together they fit in room bytes.
func (t *tools) latest(ctx context.Context, session store.Session, limit int, withTools bool, maxBytes, room int) ([]object, error) {
	const page, overhead = 50, 60
	messages, secrets := []object{}, toolkit.ScopeOf(ctx).Secrets
	for to := session.Entries + 1; to > 1 && len(messages) < limit && room > 0; to -= page {
		entries, err := t.Store.Entries(ctx, session, to-page, to)
		if err != nil {
			return nil, err
		}
		if !t.run.Private {
			entries = transcript.NewView(session.Key, t.run.RunID, t.run.Input.Audience()).Filter(entries)
		}
		for _, e := range slices.Backward(transcript.Mask(entries, secrets)) {
			text := texts.ElideMiddle(messageText(e.Message, withTools), maxBytes)
			if text == "" || len(messages) == limit {
				continue
			}
			if room -= len(text) + overhead; room > 0 || len(messages) == 0 {
				messages = append(messages, object{"role": e.Message.Role, "text": text})
			}
		}
	}
	slices.Reverse(messages)
	return messages, nil
}

func messageText(m *llm.Message, withTools bool) string {
	if m == nil || m.Role == llm.ToolResult && !withTools {
		return ""
	}
	lines := []string{m.Preamble + " " + m.Text()}
	for _, call := range m.Calls() {
		if withTools {
			lines = append(lines, "[calls "+call.Name+" "+string(call.Arguments)+"]")
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// statusTool is not ReadOnly, because a call can set the session's model.
var statusTool = toolkit.Declare("session_status", readText("status"), statusSchema, tool.Traits{
	Group: tool.GroupSessions, Profiles: tool.Coding | tool.Messaging | tool.Minimal, Risk: tool.LowRisk,
	Keywords: "session status model tokens time 会话状态 模型 几点",
})

type statusArgs struct{ SessionKey, Model string }

func (t *tools) status(ctx context.Context, args statusArgs, _ tool.Call) (tool.Result, error) {
	in := t.run.Input
	if in.SessionKey = t.key("", args.SessionKey); in.SessionKey != t.self {
		session, err := t.find(ctx, "", args.SessionKey)
		if err != nil {
			return tool.Result{}, err
		}
		in.SessionKey, in.Options = session.Key, work.Options{}
	}
	if args.Model != "" && !in.From.Owner {
		return tool.Result{}, errors.New("only the owner may change a session's model")
	}
	text, err := t.Status(ctx, in, args.Model)
	if err != nil {
		return tool.Result{}, err
	}
	result, err := jsonResult(object{"ok": true, "sessionKey": in.SessionKey, "statusText": text})
	result.Content = tool.Text(text).Content
	return result, err
}
