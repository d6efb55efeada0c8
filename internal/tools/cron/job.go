// Package cron stores scheduled jobs in OpenClaw's format, computes their times, records each attempt to run them,
// and provides the cron tool. One scheduled time of a job is called a slot. Package schedule runs the jobs.
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

const maxTextBytes = 64 << 10

// Job is work that is done at set times.
type Job struct {
	ID             string      `json:"id"`
	Name           string      `json:"name"`
	Description    string      `json:"description,omitempty"`
	Enabled        bool        `json:"enabled"`
	AgentID        string      `json:"agentId,omitempty"`
	SessionKey     string      `json:"sessionKey,omitempty"` // the session that it was made in
	DeleteAfterRun *bool       `json:"deleteAfterRun,omitempty"`
	CreatedAtMs    int64       `json:"createdAtMs"`
	UpdatedAtMs    int64       `json:"updatedAtMs"`
	Schedule       Schedule    `json:"schedule"`
	SessionTarget  string      `json:"sessionTarget"` // "main", "isolated" or "session:KEY"
	WakeMode       string      `json:"wakeMode"`
	Payload        Payload     `json:"payload"`
	Gate           config.Gate `json:"gate,omitzero"`
	Delivery       Delivery    `json:"delivery"`
	State          State       `json:"state"`
	// Creator describes the run that made or changed the job. It is nil if the owner did so by hand.
	Creator *Creator `json:"creator,omitempty"`
}

// Payload is what a job says to the agent.
type Payload struct {
	Kind           string   `json:"kind"` // "systemEvent" has Text, and "agentTurn" has Message
	Text           string   `json:"text,omitempty"`
	Message        string   `json:"message,omitempty"`
	Model          string   `json:"model,omitempty"`
	Thinking       string   `json:"thinking,omitempty"`
	TimeoutSeconds int      `json:"timeoutSeconds,omitempty"`
	LightContext   bool     `json:"lightContext,omitempty"`
	ToolsAllow     []string `json:"toolsAllow,omitzero"`
}

// Delivery says where a job's result goes.
type Delivery struct {
	Mode       string `json:"mode"` // "none", "announce" or "webhook"
	Channel    string `json:"channel,omitempty"`
	To         string `json:"to,omitempty"`
	AccountID  string `json:"accountId,omitempty"`
	BestEffort bool   `json:"bestEffort,omitempty"` // a reminder is deleted even if it did not arrive
}

// Creator holds the rights of a job's runs, and the chat that it was made in.
type Creator struct {
	From    work.Sender   `json:"from"`
	Profile *work.Profile `json:"profile,omitempty"`
	Tools   []string      `json:"tools"`
	Public  bool          `json:"public,omitempty"`
	Chat    work.Route    `json:"chat,omitzero"`
	// Untrusted is the mark of the session that made or changed the job, and passes to each of its runs. Hosts are those
	// that the owner had named there.
	Untrusted string   `json:"untrusted,omitempty"`
	Hosts     []string `json:"hosts,omitempty"`
}

// privateChat returns the chat that the job was made in if that is the owner's direct chat, and
// otherwise the zero Route.
func (c *Creator) privateChat() work.Route {
	if c == nil || !c.From.Owner || c.Public || c.From.Channel != c.Chat.Channel {
		return work.Route{}
	}
	return c.Chat
}

// State is a job's progress: when it runs next, and how its last run went.
type State struct {
	NextRunAtMs        int64  `json:"nextRunAtMs,omitempty"`
	RunningAtMs        int64  `json:"runningAtMs,omitempty"`
	LastRunAtMs        int64  `json:"lastRunAtMs,omitempty"`
	LastRunStatus      string `json:"lastRunStatus,omitempty"`
	LastStatus         string `json:"lastStatus,omitempty"`
	LastError          string `json:"lastError,omitempty"`
	LastDurationMs     int64  `json:"lastDurationMs,omitempty"`
	LastDeliveryStatus string `json:"lastDeliveryStatus,omitempty"`
	LastDeliveryError  string `json:"lastDeliveryError,omitempty"`
	LastRunID          string `json:"lastRunId,omitempty"`
	ConsecutiveErrors  int    `json:"consecutiveErrors,omitempty"`
	Alerted            bool   `json:"alerted,omitempty"` // an alert has been sent since the last success

	Gate   GateState `json:"gate,omitzero"`
	Rhythm Rhythm    `json:"rhythm,omitzero"`

	Running *Attempt `json:"running,omitempty"`
	// Pending is a retry, or a run that was asked for.
	Pending *Attempt `json:"pending,omitempty"`
	// DeleteAtMs is the time of the next check whether a reminder has been delivered and can be deleted.
	DeleteAtMs int64 `json:"deleteAtMs,omitempty"`
}

// Attempt is one try at running a job for one scheduled time.
type Attempt struct {
	SlotMs int64 `json:"slotMs"`
	Retry  int   `json:"retry,omitempty"`
	AtMs   int64 `json:"atMs"`
	Manual bool  `json:"manual,omitempty"`
}

// RunID returns the id of an attempt's input. An input with this id runs once, however often it is sent.
func (j Job) RunID(a Attempt) string {
	id := fmt.Sprintf("cron:%s:run:%d-%d", j.ID, a.SlotMs, a.Retry)
	if a.Manual {
		id += "-manual"
	}
	return id
}

// Text returns the job's message to the agent.
func (j Job) Text() string { return cmp.Or(j.Payload.Message, j.Payload.Text) }

// dueAt returns when the job next needs attention, or 0. It is 0 while the job runs, so a job never overlaps itself.
func (j Job) dueAt() int64 {
	times := []int64{j.State.NextRunAtMs, j.State.DeleteAtMs}
	if j.State.Pending != nil {
		times = append(times, j.State.Pending.AtMs)
	}
	times = slices.DeleteFunc(times, func(t int64) bool { return t == 0 })
	if len(times) == 0 || j.State.Running != nil {
		return 0
	}
	return slices.Min(times)
}

// complete validates everything except the schedule, and fills in the defaults.
func (j *Job) complete() error {
	text := j.Text()
	if j.Payload.Kind == "" && j.Payload.Message == "" {
		j.Payload.Kind = "systemEvent"
	}
	switch strings.ToLower(j.Payload.Kind) {
	case "systemevent":
		j.Payload.Kind, j.Payload.Text, j.Payload.Message, j.SessionTarget = "systemEvent", text, "", cmp.Or(j.SessionTarget, "main")
	case "agentturn", "":
		j.Payload.Kind, j.Payload.Text, j.Payload.Message, j.SessionTarget = "agentTurn", "", text, cmp.Or(j.SessionTarget, "isolated")
	default:
		return fmt.Errorf("chela has no payload of the kind %q; use agentTurn or systemEvent", j.Payload.Kind)
	}
	j.SessionTarget = strings.ToLower(j.SessionTarget)
	if j.SessionTarget == "current" {
		j.SessionTarget = "session:" + cmp.Or(j.SessionKey, "main")
	}
	j.Name, j.WakeMode = texts.Line(cmp.Or(strings.TrimSpace(j.Name), texts.Line(text, 40)), 200), cmp.Or(j.WakeMode, "now")
	j.Delivery.Mode = cmp.Or(strings.ToLower(j.Delivery.Mode), "announce")
	key, named := strings.CutPrefix(j.SessionTarget, "session:")
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("a job needs a message")
	case len(text)+len(j.Description) > maxTextBytes:
		return fmt.Errorf("a job's text has at most %d bytes; put the rest in a file, and name that", maxTextBytes)
	case named && work.CheckName(key) != nil, !named && key != "main" && key != "isolated":
		return fmt.Errorf("unknown session %q; use main, isolated, current or session:KEY", j.SessionTarget)
	case j.WakeMode != "now" && j.WakeMode != "next-heartbeat":
		return fmt.Errorf("unknown wake mode %q; use now or next-heartbeat", j.WakeMode)
	case j.Payload.TimeoutSeconds < 0:
		return errors.New("the time limit cannot be negative")
	}
	_, err := llm.ParseThinking(j.Payload.Thinking)
	return errors.Join(err, j.Delivery.check(), j.completeGate())
}

func (d Delivery) check() error {
	switch d.Mode {
	case "none", "announce":
		return nil
	case "webhook":
		if u, err := url.Parse(d.To); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("delivery to a webhook needs an http or https address")
		}
		return nil
	}
	return fmt.Errorf("unknown delivery mode %q; use announce, webhook or none", d.Mode)
}

// namesAChat reports whether the delivery names a chat of its own, rather than the chat where the job was made.
func (d Delivery) namesAChat() bool {
	return d.To != "" || d.AccountID != "" || d.Channel != "" && !strings.EqualFold(d.Channel, "last")
}

// Run is one entry of a job's history.
type Run struct {
	TS             int64  `json:"ts"`
	JobID          string `json:"jobId"`
	JobName        string `json:"jobName"`
	Action         string `json:"action"`
	RunID          string `json:"runId"`
	SessionKey     string `json:"sessionKey,omitempty"`
	Status         string `json:"status"` // "ok", "error" or "skipped"
	Error          string `json:"error,omitempty"`
	Summary        string `json:"summary,omitempty"`
	RunAtMs        int64  `json:"runAtMs"`
	DurationMs     int64  `json:"durationMs"`
	NextRunAtMs    int64  `json:"nextRunAtMs,omitempty"`
	Provider       string `json:"provider,omitempty"`
	Model          string `json:"model,omitempty"`
	Usage          Usage  `json:"usage,omitzero"`
	Delivered      bool   `json:"delivered"`
	DeliveryStatus string `json:"deliveryStatus"`
	DeliveryError  string `json:"deliveryError,omitempty"`
	Untrusted      string `json:"untrusted,omitempty"` // the mark of its session
}

// Usage is the tokens of a run.
type Usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

// The values of DeliveryStatus.
const (
	notRequested = "not-requested"
	pending      = "pending"
	delivered    = "delivered"
	notDelivered = "not-delivered"
)

// Event announces a change to a job.
type Event struct {
	JobID       string `json:"jobId"`
	Action      string `json:"action"` // "added", "updated", "removed", "started" or "finished"
	NextRunAtMs int64  `json:"nextRunAtMs,omitempty"`
	RunAtMs     int64  `json:"runAtMs,omitempty"`
	Status      string `json:"status,omitempty"`
	Summary     string `json:"summary,omitempty"`
}
