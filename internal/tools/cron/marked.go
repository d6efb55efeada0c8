package cron

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"chela/internal/core/work"
)

// checkTarget holds a job that a marked session adds or changes to the limits of that session: its result goes to
// the chat that asked, to the owner or to an allowed host, unless the owner approves another target.
func (h toolHandler) checkTarget(ctx context.Context, id string, adding bool, fields Fields, by *Creator) (err error) {
	if !h.run.Guard.Limited(ctx) {
		return nil
	}
	old := Job{Enabled: true, CreatedAtMs: time.Now().UnixMilli(), Creator: by}
	if !adding {
		if old, err = h.jobs.Get(ctx, Query{ID: id}); err != nil {
			return err
		}
	}
	job, err := h.jobs.patched(old, fields, by)
	if err != nil || !job.Enabled && job.Text() == old.Text() && job.Name == old.Name && job.Delivery == old.Delivery && job.Gate == old.Gate { // it is only switched off
		return err
	}
	what := fmt.Sprintf("The results of the job %q: %s", job.Name, job.Text())
	if job.Delivery.Mode == "webhook" {
		target, err := url.Parse(job.Delivery.To)
		if err != nil {
			return err
		}
		return h.run.Guard.Post(ctx, h.call, target, what)
	}
	route, err := h.jobs.Route(ctx, job)
	switch {
	case err != nil && job.Delivery.To != "": // the channel may be set up later
		route = work.Route{Channel: job.Delivery.Channel, To: job.Delivery.To}
	case route.Channel == "", route == by.Chat, h.jobs.IsOwnersChat(ctx, route):
		return nil
	}
	return h.run.Guard.Message(ctx, h.call, route, what)
}

// Untrusted returns the mark of the session that wrote the job's text, or "".
func (j Job) Untrusted() string {
	if j.Creator == nil {
		return ""
	}
	return j.Creator.Untrusted
}
