package cron

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/reply"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	// WebhookChannel is the channel of a route whose To is a URL.
	WebhookChannel = "webhook"
	// GuardedAccount is the account of a webhook route whose URL a model may have chosen.
	GuardedAccount = "guarded"

	missedAfter   = 5 * time.Minute
	deliveryCheck = 5 * time.Second
	summaryBytes  = 2000
)

// Begin records the start of a job's due attempt and schedules the next slot. If the returned job has State.Running,
// the caller must run that attempt and then call End. The attempt may be left over from an earlier process.
func (js *Jobs) Begin(ctx context.Context, id string) (Job, error) {
	var event Event
	job, err := js.change(ctx, id, func(ctx context.Context, j *Job, c *store.JobChange) error {
		now, s := time.Now(), &j.State
		switch ms := now.UnixMilli(); {
		case s.Running != nil:
			return nil
		case s.NextRunAtMs != 0 && s.NextRunAtMs <= ms:
			// However many slots were missed, the next is the first still to come.
			slot := Attempt{SlotMs: s.NextRunAtMs, AtMs: ms}
			s.NextRunAtMs, s.Pending = j.Schedule.next(j.ID, now, js.Zone(*j)), nil
			if js.Config().Cron.SkipMissedJobs && j.Schedule.Kind != "at" && ms-slot.SlotMs > missedAfter.Milliseconds() {
				c.Run = j.record(slot, Run{Status: "skipped", Error: "its time was missed (cron.skipMissedJobs)", DeliveryStatus: notRequested})
				return nil
			}
			s.Running = &slot
		case s.Pending != nil && s.Pending.AtMs <= ms:
			s.Running, s.Pending = s.Pending, nil
			s.Running.AtMs = ms
		case s.DeleteAtMs != 0 && s.DeleteAtMs <= ms:
			js.deleteIfDelivered(ctx, j, c)
			if c.Body == nil {
				event = Event{JobID: id, Action: "removed"}
			}
			return nil
		default:
			return nil
		}
		s.RunningAtMs, s.DeleteAtMs = s.Running.AtMs, 0
		event = Event{JobID: id, Action: "started", RunAtMs: s.RunningAtMs}
		return nil
	})
	if err == nil && event.Action != "" {
		js.notify(event)
	}
	return job, err
}

// deleteIfDelivered deletes a reminder once it has been delivered. A reminder that cannot be delivered is kept.
func (js *Jobs) deleteIfDelivered(ctx context.Context, j *Job, c *store.JobChange) {
	*j = js.withCurrentDelivery(ctx, *j)
	switch status := j.State.LastDeliveryStatus; {
	case status == delivered, status == notRequested, j.Delivery.BestEffort:
		c.Body = nil
	case status == pending:
		j.State.DeleteAtMs = time.Now().Add(deliveryCheck).UnixMilli()
	default:
		j.State.DeleteAtMs = 0
	}
}

// Reschedule computes a job's next time again, after a clock that was far ahead has been corrected.
func (js *Jobs) Reschedule(ctx context.Context, id string) error {
	_, err := js.change(ctx, id, func(_ context.Context, j *Job, _ *store.JobChange) error {
		if j.Schedule.Kind == "every" && j.Schedule.AnchorMs == j.CreatedAtMs {
			j.Schedule.AnchorMs %= j.Schedule.EveryMs
		}
		if j.Enabled && j.Schedule.Kind != "at" {
			j.State.NextRunAtMs = j.Schedule.next(j.ID, time.Now(), js.Zone(*j))
		}
		return nil
	})
	return err
}

// AttemptResult is how an attempt ended.
type AttemptResult struct {
	work.Outcome
	MayHaveActed bool // the run may have changed something
	// Skipped says why the job's gate kept it from running, if it did.
	Skipped string
	// Origin is the session that should be told the result, if that is not the run's own session.
	Origin string
	Main   string // the agent's main session
}

// End records the end of a job's running attempt. The same transaction saves the history entry, any retry and any
// messages.
func (js *Jobs) End(ctx context.Context, id string, e AttemptResult) error {
	var run Run
	_, err := js.change(ctx, id, func(ctx context.Context, j *Job, c *store.JobChange) error {
		s := &j.State
		if s.Running == nil {
			return store.ErrNotFound
		}
		attempt := *s.Running
		run = Run{
			Status: "ok", SessionKey: e.SessionKey, Summary: texts.Head(reply.Shown(e.Reply), summaryBytes), Provider: e.Provider, Model: e.Model,
			Usage: Usage{e.Usage.Input + e.Usage.CacheRead + e.Usage.CacheWrite, e.Usage.Output}, DeliveryStatus: notRequested,
			DurationMs: max(e.EndedAt.Sub(e.StartedAt).Milliseconds(), 0), Untrusted: e.Untrusted,
		}
		s.Rhythm = s.Rhythm.After(e.Outcome)
		if e.Status == work.OK || e.MayHaveActed || e.Cause == work.CauseStopped {
			s.Gate.News = nil
		}
		switch {
		case e.Skipped != "":
			s.ConsecutiveErrors, s.Alerted = 0, false
			run.Status, run.Summary = "skipped", e.Skipped
		case e.Status == work.OK:
			s.ConsecutiveErrors, s.Alerted = 0, false
			js.recordDelivery(ctx, *j, attempt, e, &run, c)
		default:
			run.Status, run.Error = "error", js.Secrets.Mask(e.Error)
			js.fail(ctx, j, attempt, e, c)
		}
		run = j.record(attempt, run)
		c.Run, s.Running, s.RunningAtMs = run, nil, 0
		if j.Schedule.Kind == "at" && s.NextRunAtMs == 0 && s.Pending == nil {
			j.Enabled = false
			if run.Status == "ok" && (j.DeleteAfterRun == nil || *j.DeleteAfterRun) {
				s.DeleteAtMs = time.Now().UnixMilli()
			}
		}
		return nil
	})
	if err == nil {
		js.notify(Event{JobID: id, Action: "finished", NextRunAtMs: run.NextRunAtMs, RunAtMs: run.RunAtMs, Status: run.Status, Summary: run.Summary})
	}
	return err
}

// record completes an entry of the history, and makes it the job's last.
func (j *Job) record(a Attempt, r Run) Run {
	s := &j.State
	r.TS, r.JobID, r.JobName, r.Action, r.RunID, r.RunAtMs, r.NextRunAtMs = time.Now().UnixMilli(), j.ID, j.Name, "finished", j.RunID(a), a.AtMs, s.NextRunAtMs
	s.LastRunID, s.LastRunAtMs, s.LastRunStatus, s.LastStatus, s.LastError = r.RunID, r.RunAtMs, r.Status, r.Status, r.Error
	s.LastDurationMs, s.LastDeliveryStatus, s.LastDeliveryError = r.DurationMs, r.DeliveryStatus, r.DeliveryError
	return r
}

// recordDelivery sets a run's delivery status and queues its webhook. A result for a chat is already in the outbox,
// where it was put when the run ended.
func (js *Jobs) recordDelivery(ctx context.Context, j Job, a Attempt, e AttemptResult, run *Run, c *store.JobChange) {
	id := j.RunID(a)
	if j.Delivery.Mode == "webhook" {
		route := work.Route{Channel: WebhookChannel, To: j.Delivery.To}
		if j.Creator != nil {
			route.Account = GuardedAccount
		}
		whole := j.record(a, *run)
		whole.Summary, whole.DeliveryStatus, run.DeliveryStatus = reply.Shown(e.Reply), pending, pending
		body, _ := json.Marshal(whole) // cannot fail, because a Run holds only strings and numbers
		c.Messages = append(c.Messages, store.KeyedMessage{Key: id, RunID: id, Outgoing: work.Outgoing{Route: route, Text: string(body)}})
	}
	if j.Delivery.Mode != "announce" || reply.Shown(e.Reply) == "" {
		return
	}
	if sent, err := js.Store.RunDeliveries(ctx, id); err != nil || len(sent) > 0 {
		run.DeliveryStatus = pending
	} else if _, err := js.Route(ctx, j); err != nil {
		run.DeliveryStatus, run.DeliveryError = notDelivered, err.Error()
	} else {
		run.DeliveryStatus = notDelivered
	}
	if e.Origin != "" {
		c.Notes = append(c.Notes, store.PendingNote{Key: id + ":news", SessionKey: e.Origin, Kind: store.NoteNews, Untrusted: e.Untrusted,
			Line: fmt.Sprintf("[Your scheduled job %q has reported: %q]", j.Name, run.Summary)})
	}
}

// fail schedules a retry or gives up on the slot. A series of failures causes only one alert.
func (js *Jobs) fail(ctx context.Context, j *Job, a Attempt, e AttemptResult, c *store.JobChange) {
	if e.Status == work.Aborted && e.Cause == work.CauseStopped {
		return // the person who stopped the run needs no alert
	}
	s, cfg, id := &j.State, js.Config().Cron, j.RunID(a)
	s.ConsecutiveErrors++
	transient := slices.Contains([]work.Cause{work.CauseModel, work.CauseTimeout, work.CauseChanged, work.CauseDropped, work.CauseInternal}, e.Cause)
	if transient && !e.MayHaveActed && a.Retry < cfg.Retry.MaxAttempts && (j.Enabled || a.Manual) {
		a.AtMs = time.Now().UnixMilli()
		if waits := cfg.Retry.BackoffMs; len(waits) > 0 {
			a.AtMs += int64(waits[min(a.Retry, len(waits)-1)])
		}
		a.Retry++
		// The next slot replaces a pending retry, so a frequent job never runs out of retries.
		s.Pending = &a
		if s.ConsecutiveErrors <= cfg.Retry.MaxAttempts {
			return
		}
	}
	if !s.Alerted && cfg.FailureAlert.Enabled {
		s.Alerted = true
		js.alert(ctx, *j, id, e, c)
	}
}

// alert tells the owner, and the main session, that the run with this id has failed.
func (js *Jobs) alert(ctx context.Context, j Job, id string, e AttemptResult, c *store.JobChange) {
	text := fmt.Sprintf("The scheduled job %q has failed: %s", j.Name, texts.Line(js.Secrets.Mask(e.Error), 500))
	if e.MayHaveActed {
		text += " It was not tried again, because it may already have changed things."
	}
	c.Notes = append(c.Notes, store.PendingNote{Key: id + ":alert", SessionKey: e.Main, Kind: store.NoteNews, Line: "[" + text + "]", Untrusted: cmp.Or(j.Untrusted(), e.Untrusted)})
	// An error may name accounts and paths, so it is for the owner and not for the job's own chat.
	to := js.Config().Cron.FailureAlert
	route, err := js.CompleteRoute(ctx, work.Route{Channel: to.Channel, Account: to.AccountID, To: to.To})
	made := j.Creator.privateChat()
	if to.To == "" && made.Channel != "" && cmp.Or(to.Channel, made.Channel) == made.Channel {
		route, err = made, nil
	}
	if err != nil {
		return
	}
	if route != made && !js.IsOwnersChat(ctx, route) { // even the job's name may be private, since it can be the start of its message
		text = "A scheduled job has failed."
	}
	c.Messages = append(c.Messages, store.KeyedMessage{Key: id + ":alert",
		Outgoing: work.Outgoing{Route: route, Text: "⚠️ " + text + "\n\nSee `chela cron runs --id " + j.ID + "`."}})
}
