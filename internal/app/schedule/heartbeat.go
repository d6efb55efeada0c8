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
	"chela/internal/tools/cron"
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
	Events  bool      `json:"events,omitempty"`  // that input is for the events of jobs, and not for the checklist
	Alerts  []alert   `json:"alerts,omitempty"`

	Rhythm     cron.Rhythm    `json:"rhythm,omitzero"`
	Gate       cron.GateState `json:"gate,omitzero"`
	GateFailed bool           `json:"gateFailed,omitempty"` // the gate's last run failed, and that has been reported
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

// runHeartbeat acts on the events that wait for a heartbeat, and then goes through the checklist.
func (s *scheduler) runHeartbeat(ctx context.Context, cfg *config.Config, agent config.Agent) error {
	b := &beat{scheduler: s, agent: agent, key: work.SessionKey(agent.ID, work.HeartbeatSession), main: work.SessionKey(agent.ID, cfg.Session.MainKey)}
	if err := s.db.Heartbeat(ctx, agent.ID, &b.heartbeatState); err != nil {
		return err
	}
	if b.Running == "" && !agent.Heartbeat.ActiveHours.Contains(time.Now(), agent.Location()) {
		return nil
	}
	b.Alerts = slices.DeleteFunc(b.Alerts, func(a alert) bool { return time.Since(a.At).Abs() >= quietFor })
	b.route = s.app.Chats.HeartbeatRoute(ctx, agent.Heartbeat)
	b.public = s.app.Chats.VisibleToOthers(ctx, b.route)
	if err := b.runEvents(ctx); err != nil {
		return err
	}
	checklist, err := readChecklist(cfg, agent)
	if err != nil {
		return err
	}
	if b.Running == "" {
		if !workspace.HasTasks(checklist) {
			return nil
		} else if err := b.begin(ctx, false); err != nil {
			return err
		}
	}
	in := b.input(b.key, agent.Heartbeat, checklist)
	if agent.Heartbeat.Gate.Command == "" {
		return b.ask(ctx, in)
	}
	if err := b.askIfGateOpens(ctx, in); err != nil {
		return err
	}
	return s.deleteSession(ctx, gateSession(in))
}

// beat is one heartbeat of an agent. Its turns run in a session that is deleted afterwards, so only an alert leaves a trace.
type beat struct {
	*scheduler
	heartbeatState
	agent     config.Agent
	key, main string // its own session, and the agent's main one
	route     work.Route
	public    bool // people other than the owner may read what is sent to route
}

func (b *beat) save(ctx context.Context, t store.Notifications) error {
	return b.db.SaveHeartbeat(ctx, b.agent.ID, b.heartbeatState, t)
}

func (b *beat) begin(ctx context.Context, events bool) error {
	b.At, b.Running, b.Public, b.Events = time.Now(), "heartbeat:"+uuid.NewString(), b.public && !events, events
	return b.save(ctx, store.Notifications{})
}

// runEvents gives the events of jobs a turn in the heartbeat's session, and wakes the main session for any others.
func (b *beat) runEvents(ctx context.Context) error {
	if b.Running == "" && !b.public {
		if err := b.db.PassJobEvents(ctx, b.main, b.key); err != nil {
			return err
		}
	}
	if b.Running == "" {
		kinds, err := b.db.PendingNoteKinds(ctx, b.key)
		if slices.Contains(kinds, store.NoteEvent) {
			err = b.begin(ctx, true)
		}
		if err != nil {
			return err
		}
	}
	if b.Running != "" && b.Events {
		if err := b.ask(ctx, b.input(b.key, b.agent.Heartbeat, "")); err != nil {
			return err
		}
	}
	return b.wakeForEvents(ctx, b.agent.ID, b.main)
}

// askIfGateOpens runs the heartbeat's gate. A series of failures causes one alert, which only the owner gets.
func (b *beat) askIfGateOpens(ctx context.Context, in work.Input) error {
	v, err := b.checkGate(ctx, b.agent.Heartbeat.Gate, b.Gate, in)
	if err != nil {
		return err
	}
	var t store.Notifications
	failed := v.state.News == nil && v.skipped == ""
	if failed && !b.GateFailed {
		text, route := "The heartbeat did not run: "+v.outcome.Error, b.route
		if b.public {
			route = b.app.Chats.HeartbeatRoute(ctx, config.Heartbeat{})
		}
		t.Notes = []store.PendingNote{{Key: in.ID, SessionKey: b.main, Kind: store.NoteNews, Line: "[" + text + "]", Untrusted: v.outcome.Untrusted}}
		if route.Channel != "" {
			t.Messages = []store.KeyedMessage{{Key: in.ID, Outgoing: work.Outgoing{Route: route, Text: "⚠️ " + text}}}
		}
	}
	if b.Gate, b.GateFailed = v.state, failed; v.state.News == nil {
		b.log.Info("a heartbeat was skipped", "agent", b.agent.ID, "why", cmp.Or(v.skipped, v.outcome.Error))
		b.Running = ""
		return b.save(ctx, t)
	} else if err := b.save(ctx, t); err != nil {
		return err
	}
	return b.ask(ctx, withGateNews(in, v.state))
}

// ask runs the turn that has begun, and commits its end together with any alert.
func (b *beat) ask(ctx context.Context, in work.Input) error {
	outcome, err := b.runTurn(ctx, in)
	if err != nil {
		return err
	}
	if outcome.Status != work.OK {
		b.log.Warn("a heartbeat failed", "agent", b.agent.ID, "run", b.Running, "error", outcome.Error)
	}
	route := b.route
	if b.public && !b.Public { // the target became public while this private heartbeat was interrupted
		route = work.Route{}
	}
	// The heartbeat's session is about to be deleted, so a command that it left running reports elsewhere.
	wake := in
	wake.SessionKey, wake.Options.System, wake.Route, wake.Delivery = b.main, "", route, work.DeliverAlerts
	if b.Public {
		wake.SessionKey = work.SessionKey(b.agent.ID, "hook:run:"+b.Running)
	}
	if err := b.app.Background.HandOver(ctx, b.key, wake); err != nil {
		return err
	}
	notifications := b.recordAlert(work.Alert(outcome.Reply), outcome.Untrusted, route, b.main)
	b.app.Chats.AttachTo(ctx, &notifications)
	if !b.Events {
		b.Rhythm = b.Rhythm.After(outcome)
		if outcome.Status == work.OK || b.acted(ctx, in.ID) {
			b.Gate.News = nil
		}
	}
	b.Running, b.Events = "", false
	if len(b.Alerts) > keptAlerts {
		b.Alerts = b.Alerts[1:]
	}
	if err := b.save(ctx, notifications); err != nil {
		return err
	}
	return b.deleteSession(ctx, b.key)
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

// input returns the heartbeat's turn. The checklist ends the system prompt, where the next heartbeat finds it cached.
func (p heartbeatState) input(key string, settings config.Heartbeat, checklist string) work.Input {
	text, system := strings.TrimSpace(cmp.Or(settings.Prompt, heartbeatNote)), "## HEARTBEAT.md\n\n"+checklist
	every := settings.Every.Value()
	if settings.Gate.Command != "" {
		every = 0 // nobody knows when the gate will open next
	}
	if p.Events {
		text, system, every, p.Alerts, p.Rhythm = strings.TrimSpace(eventsNote), "", 0, nil, cron.Rhythm{}
	}
	written, untrusted := text+"\n\n"+checklist, ""
	for _, a := range p.Alerts {
		if p.Public && !a.Public {
			continue
		}
		untrusted = cmp.Or(untrusted, a.Untrusted)
		text += fmt.Sprintf("\n\n[Reported %s ago, so not to be repeated: %q]", time.Since(a.At).Round(time.Minute), texts.Head(a.Text, 400))
	}
	in := work.Input{
		ID: p.Running, SessionKey: key, Message: llm.UserText(text), From: work.Sender{Channel: "heartbeat", Owner: true},
		Lane: work.Background, Mode: work.Followup, TimeoutSeconds: settings.TimeoutSeconds, Routine: p.Rhythm.Routine(key, every),
		Options: work.Options{Model: settings.Model, Public: p.Public, System: system},
	}
	in.Written, in.Message.Untrusted, in.Routine.Named = &written, untrusted, namedTools(written)
	if settings.LightContext {
		in.Options.PromptMode = work.MinimalPrompt
	}
	return in
}

// recordAlert records an alert unless it repeats a recent one, and returns the notifications for the chat and the main
// session.
func (p *heartbeatState) recordAlert(text, untrusted string, route work.Route, main string) (t store.Notifications) {
	summary := strings.Join(strings.Fields(texts.Head(text, alertBytes)), " ")
	repeated := slices.ContainsFunc(p.Alerts, func(a alert) bool { return strings.EqualFold(a.Text, summary) })
	if summary == "" || work.Silent(text) || repeated && !p.Events {
		return t
	}
	if !p.Events { // a job may well ask for the same reminder each time
		p.Alerts = append(p.Alerts, alert{summary, time.Now(), p.Public, untrusted})
	}
	t.Notes = []store.PendingNote{{Key: p.Running, SessionKey: main, Kind: store.NoteNews, Untrusted: untrusted,
		Line: fmt.Sprintf("[Your heartbeat has reported: %q]", summary)}}
	if route.Channel != "" {
		t.Messages = []store.KeyedMessage{{Key: p.Running, RunID: p.Running,
			Outgoing: work.Outgoing{Route: route, Text: text, Reply: &work.ReplyInfo{SessionKey: main, Owner: true}}}}
	}
	return t
}
