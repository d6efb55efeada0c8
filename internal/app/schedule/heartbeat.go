package schedule

import (
	"cmp"
	"context"
	_ "embed" // prose for the model
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"chela/internal/app"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/host/sandbox"
	"chela/internal/host/workspace"
	"chela/internal/store"
)

var (
	//go:embed heartbeat.md
	heartbeatNote string
	//go:embed events.md
	eventsNote string
)

const (
	quietFor   = 24 * time.Hour // before the same alert may be sent again
	keptAlerts = 5
	alertBytes = 2000
)

// heartbeatState is what is stored about an agent's heartbeats.
type heartbeatState struct {
	At      time.Time `json:"at"`
	Running string    `json:"running,omitempty"` // the input id of the heartbeat in progress
	Public  bool      `json:"public,omitempty"`  // people other than the owner may read the reply to that input
	Alerts  []alert   `json:"alerts,omitempty"`
}

type alert struct {
	Text   string    `json:"text"`
	At     time.Time `json:"at"`
	Public bool      `json:"public,omitempty"`
	// Untrusted is the mark of the heartbeat that reported it.
	Untrusted string `json:"untrusted,omitempty"`
}

// startHeartbeats returns how long it is until one is next due.
func (s *scheduler) startHeartbeats(ctx context.Context) time.Duration {
	cfg, now, pause := s.app.Config(), time.Now().Round(0), maxSleep // Round(0) selects the wall clock, which also counts a suspend
	for _, id := range cfg.AgentIDs() {
		agent, _ := cfg.Agent(id) // the id comes from this config, so this cannot fail
		if agent.Heartbeat.Every.Value() == 0 {
			continue
		}
		every, last := max(agent.Heartbeat.Every.Value(), time.Second), s.lastHeartbeat[id]
		var stored heartbeatState
		if last.IsZero() {
			_ = s.db.Heartbeat(ctx, id, &stored) // runHeartbeat reads it again and reports a failure
			last = cmp.Or(stored.At, now)
		}
		if last.After(now) {
			last = now
		}
		if stored.Running != "" || now.Sub(last) >= every {
			last = now
			s.start(ctx, "heartbeat "+id, func(ctx context.Context) error { return s.runHeartbeat(ctx, cfg, agent) })
		}
		s.lastHeartbeat[id], pause = last, min(pause, every-now.Sub(last))
	}
	return pause
}

// runHeartbeat runs one heartbeat, in a session that is deleted afterwards. Only an alert leaves a trace.
func (s *scheduler) runHeartbeat(ctx context.Context, cfg *config.Config, agent config.Agent) error {
	settings := agent.Heartbeat
	key, main := work.SessionKey(agent.ID, work.HeartbeatSession), work.SessionKey(agent.ID, cfg.Session.MainKey)
	var p heartbeatState
	if err := s.db.Heartbeat(ctx, agent.ID, &p); err != nil {
		return err
	}
	if p.Running == "" && !settings.ActiveHours.Contains(time.Now(), agent.Location()) {
		return nil
	}
	if err := s.wakeForEvents(ctx, agent.ID, main); err != nil {
		return err
	}
	checklist, err := readChecklist(cfg, agent)
	if err != nil {
		return err
	}
	p.Alerts = slices.DeleteFunc(p.Alerts, func(a alert) bool { return time.Since(a.At).Abs() >= quietFor })
	route := s.app.Chats.HeartbeatRoute(ctx, settings)
	public := s.app.Chats.VisibleToOthers(ctx, route)
	if p.Running == "" {
		if !workspace.HasTasks(checklist) {
			return nil
		}
		p.At, p.Running, p.Public = time.Now(), "heartbeat:"+uuid.NewString(), public
		if err := s.db.SaveHeartbeat(ctx, agent.ID, p, store.Notifications{}); err != nil {
			return err
		}
	}
	outcome, err := s.runTurn(ctx, p.input(key, settings, checklist))
	if err != nil {
		return err
	}
	if outcome.Status != work.OK {
		s.log.Warn("a heartbeat failed", "agent", agent.ID, "run", p.Running, "error", outcome.Error)
	}
	if public && !p.Public { // the target became public while this private heartbeat was interrupted
		route = work.Route{}
	}
	// The heartbeat's session is about to be deleted, so a command that it left running reports elsewhere.
	wake := p.input(main, settings, "")
	if wake.Route, wake.Delivery = route, work.DeliverAlerts; p.Public {
		wake.SessionKey = work.SessionKey(agent.ID, "hook:run:"+p.Running)
	}
	if err := s.app.Background.HandOver(ctx, key, wake); err != nil {
		return err
	}
	notifications := p.recordAlert(work.Alert(outcome.Reply), outcome.Untrusted, route, main)
	s.app.Chats.AttachTo(ctx, &notifications)
	p.Running = ""
	if len(p.Alerts) > keptAlerts {
		p.Alerts = p.Alerts[1:]
	}
	if err := s.db.SaveHeartbeat(ctx, agent.ID, p, notifications); err != nil {
		return err
	}
	return s.deleteSession(ctx, key)
}

// wakeForEvents gives the main session a turn if events are waiting for this heartbeat.
func (s *scheduler) wakeForEvents(ctx context.Context, agentID, main string) error {
	kinds, err := s.db.PendingNoteKinds(ctx, main)
	outside := slices.Contains(kinds, store.NoteHook)
	if err != nil || !outside && !slices.Contains(kinds, store.NoteEvent) {
		return err
	}
	return s.app.Turns.Wake(ctx, app.Wake{AgentID: agentID, Text: eventsNote, Outside: outside, ToOwner: true})
}

func readChecklist(cfg *config.Config, agent config.Agent) (string, error) {
	file, err := workspace.Folder{Dir: agent.Workspace, Readable: func(path string) error {
		return sandbox.For(cfg, agent, tool.Place{Owner: true, Workspace: agent.Workspace, Home: cfg.Paths.Home}).CheckPromptFile(path)
	}}.Read(workspace.Heartbeat)
	return texts.Head(file.Text, agent.BootstrapMaxChars), err
}

func (p heartbeatState) input(key string, settings config.Heartbeat, checklist string) work.Input {
	text := strings.TrimSpace(cmp.Or(settings.Prompt, heartbeatNote)) + "\n\n" + checklist
	written, untrusted := text, ""
	for _, a := range p.Alerts {
		if p.Public && !a.Public {
			continue
		}
		untrusted = cmp.Or(untrusted, a.Untrusted)
		text += fmt.Sprintf("\n\n[Reported %s ago, so not to be repeated: %q]", time.Since(a.At).Round(time.Minute), texts.Head(a.Text, 400))
	}
	in := work.Input{
		ID: p.Running, SessionKey: key, Message: llm.UserText(text), From: work.Sender{Channel: "heartbeat", Owner: true},
		Lane: work.Background, Mode: work.Followup, TimeoutSeconds: settings.TimeoutSeconds, Options: work.Options{Model: settings.Model, Public: p.Public},
	}
	in.Written, in.Message.Untrusted = &written, untrusted
	if settings.LightContext {
		in.Options.PromptMode = work.MinimalPrompt
	}
	return in
}

// recordAlert records an alert unless it repeats a recent one, and returns the notifications for the chat and the main
// session.
func (p *heartbeatState) recordAlert(text, untrusted string, route work.Route, main string) (t store.Notifications) {
	summary := strings.Join(strings.Fields(texts.Head(text, alertBytes)), " ")
	if summary == "" || work.Silent(text) || slices.ContainsFunc(p.Alerts, func(a alert) bool { return strings.EqualFold(a.Text, summary) }) {
		return t
	}
	p.Alerts = append(p.Alerts, alert{summary, time.Now(), p.Public, untrusted})
	t.Notes = []store.PendingNote{{Key: p.Running, SessionKey: main, Kind: store.NoteNews, Untrusted: untrusted,
		Line: fmt.Sprintf("[Your heartbeat has reported: %q]", summary)}}
	if route.Channel != "" {
		t.Messages = []store.KeyedMessage{{Key: p.Running, RunID: p.Running,
			Outgoing: work.Outgoing{Route: route, Text: text, Reply: &work.ReplyInfo{SessionKey: main, Owner: true}}}}
	}
	return t
}
