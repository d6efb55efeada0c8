package gateway

import (
	"slices"
	"strings"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/store"
)

// The web app keeps no account of a conversation from events. It reads what is committed with
// chela.conversation, and the event of that name says when to read again. Only the message that a
// model is still writing, which no store has, travels in the event.

// draft is the message that a run's model is writing.
type draft struct {
	// since is when it began. A reader drops it on seeing a reply of the run that is no older.
	since          int64
	text, thinking strings.Builder
}

// sendToWebApp tells the session's followers of an event. It needs h.mu.
func (h *hub) sendToWebApp(run *runStream, e event.Event) {
	switch e.Kind {
	case event.Text, event.Thinking:
		if run.draft == nil {
			run.draft = &draft{since: e.Time.UnixMilli()}
		}
		part, name := &run.draft.text, "text"
		if e.Kind == event.Thinking {
			part, name = &run.draft.thinking, "thinking"
		}
		part.WriteString(e.Text)
		h.toFollowers(run, object{"kind": "draft", "since": run.draft.since, name: e.Text})
	case event.Reset:
		run.draft = nil
		h.toFollowers(run, object{"kind": "reset"})
	case event.Notice:
		if e.Text != work.RecoveredNotice { // the run's state says so
			h.toFollowers(run, object{"kind": "notice", "text": e.Text})
		}
	case event.Usage: // comes before the message that it counts is committed
	case event.Block, event.ToolStart, event.ToolResult, event.Parked:
		run.draft = nil
		fallthrough
	default:
		h.toFollowers(run, object{"kind": "changed"})
	}
	if e.Kind == event.Start {
		h.broadcast("sessions.changed", object{"sessionKey": run.key, "reason": "start", "ts": e.Time.UnixMilli()}, isWebApp)
	}
}

func isWebApp(c *conn) bool { return c.hasCapability(protocol.CapWebApp) }

func (h *hub) toFollowers(run *runStream, payload object) {
	payload["sessionKey"], payload["runId"] = run.key, run.id
	h.broadcast("chela.conversation", payload, func(c *conn) bool { return c.followedSession == run.key })
}

// conversationFollow makes a session the one that the client follows, and sends what is being written there.
func conversationFollow(r *request, key string, _ struct{}) (any, error) {
	h := r.hub
	h.lockAndCatchUp()
	defer h.mu.Unlock()
	r.conn.followedSession = key
	tell := func(payload object) {
		payload["sessionKey"] = key
		r.conn.emit("chela.conversation", encode(payload))
	}
	tell(object{"kind": "followed"})
	for _, run := range h.runs {
		if d := run.draft; run.key == key && d != nil {
			tell(object{"kind": "draft", "runId": run.id, "since": d.since, "text": d.text.String(), "thinking": d.thinking.String()})
		}
	}
	return object{"sessionKey": key}, nil
}

func readConversation(r *request, key string, window store.Window) (any, error) {
	c, err := r.app.Sessions.Conversation(r.ctx, key, window)
	for i, e := range c.Entries {
		if c.Entries[i].Foreign = nil; e.Message != nil {
			e.Message.Content = displayContent(*e.Message)
		}
		if e.Compaction != nil {
			e.Compaction.Request = nil
		}
	}
	for _, run := range c.Runs {
		if o := run.Outcome; o != nil { // the entries have the reply, and Recovered says what that notice does
			o.Reply, o.Stages = "", nil
			o.Notices = slices.DeleteFunc(o.Notices, func(notice string) bool { return notice == work.RecoveredNotice })
		}
	}
	return c, err
}

func sessionsSearch(r *request, search api.SearchRequest) (any, error) {
	found, err := r.app.Sessions.Search(r.ctx, search)
	running := r.hub.runningRuns()
	for i, session := range found.Sessions {
		found.Sessions[i].Running = running[session.Key] != ""
	}
	return found, err
}
