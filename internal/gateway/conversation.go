package gateway

import (
	"slices"
	"strings"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/core/event"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

// The web app does not rebuild a conversation from events. It reads the stored conversation with the method
// chela.conversation, and the event of the same name tells it when to read again. That event carries only the message
// that the model is still writing, which is not stored yet.

// draft is the message that a run's model is writing.
type draft struct {
	// since is when the model began the message. The web app drops the draft once the run has a stored reply from that
	// time or later.
	since          int64
	text, thinking strings.Builder
}

// sendToWebApp passes an event to the web app clients that follow its session. The caller holds h.mu.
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
		if e.Text != work.RecoveredNotice { // The web app learns of a recovery from the run's state.
			h.toFollowers(run, object{"kind": "notice", "text": e.Text})
		}
	case event.Usage: // This arrives before its message is stored, so there is nothing new to read yet.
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

// conversationFollow subscribes the client to one session, and sends it the drafts that are being written there.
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

// shownEntry is an entry with the files that can be downloaded from it.
type shownEntry struct {
	transcript.Entry
	Files []api.File `json:"files,omitempty"`
}

func readConversation(r *request, key string, window store.Window) (any, error) {
	c, err := r.app.Sessions.Conversation(r.ctx, key, window)
	var files map[int64][]api.File
	if r.conn.scopes.Allow(api.PreviewFile.Needs) {
		files = r.app.Files.NamedIn(c.Conversation)
	}
	entries := make([]shownEntry, len(c.Entries))
	for i, e := range c.Entries {
		if e.Foreign = nil; e.Message != nil {
			e.Message.Content = displayContent(*e.Message)
		}
		if e.Compaction != nil {
			e.Compaction.Request = nil
		}
		entries[i] = shownEntry{e, files[e.Seq]}
	}
	for _, run := range c.Runs {
		if o := run.Outcome; o != nil { // The entries already hold the reply, and the run's Recovered field replaces that notice.
			o.Reply, o.Stages = "", nil
			o.Notices = slices.DeleteFunc(o.Notices, func(notice string) bool { return notice == work.RecoveredNotice })
		}
	}
	return struct {
		app.Conversation
		Entries []shownEntry `json:"entries"`
	}{c, entries}, err
}

func sessionsSearch(r *request, search api.SearchRequest) (any, error) {
	found, err := r.app.Sessions.Search(r.ctx, search)
	running := r.hub.runningRuns()
	for i, session := range found.Sessions {
		found.Sessions[i].Running = !session.Earlier && running[session.Key] != ""
	}
	return found, err
}
