package cron

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/core/work"
	"chela/internal/store"
)

// Page gives the position of one page in a list.
type Page struct {
	Total      int  `json:"total"`
	Offset     int  `json:"offset"`
	Limit      int  `json:"limit"`
	HasMore    bool `json:"hasMore"`
	NextOffset *int `json:"nextOffset"`
}

func pageOf(total, offset, limit int) Page {
	p := Page{Total: total, Offset: offset, Limit: limit, HasMore: limit < total-offset}
	if p.HasMore {
		p.NextOffset = new(offset + limit)
	}
	return p
}

// Listing is a page of jobs.
type Listing struct {
	Jobs []Job `json:"jobs"`
	Page
	Previews map[string]Preview `json:"deliveryPreviews"`
	// Revision is the same for all pages of the same list.
	Revision string `json:"snapshotRevision"`
}

// Preview says in words where a job's results go.
type Preview struct {
	Label  string `json:"label"`
	Detail string `json:"detail"`
}

// Get returns one job.
func (js *Jobs) Get(ctx context.Context, q Query) (j Job, err error) {
	err = js.Store.Job(ctx, q.id(), &j)
	return js.current(ctx, j), explainNotFound(q.id(), err)
}

// List returns jobs in the order in which they are due.
func (js *Jobs) List(ctx context.Context, q Query) (Listing, error) {
	var jobs []Job
	err := js.Store.Jobs(ctx, &jobs)
	jobs = slices.DeleteFunc(jobs, func(j Job) bool { return !j.Enabled && !q.IncludeDisabled })
	offset, limit := min(max(q.Offset, 0), len(jobs)), cmp.Or(max(q.Limit, 0), len(jobs), 1)
	l := Listing{Jobs: []Job{}, Page: pageOf(len(jobs), offset, limit), Previews: map[string]Preview{}}
	order := sha256.New()
	for _, j := range jobs {
		fmt.Fprintln(order, j.ID, j.UpdatedAtMs)
	}
	l.Revision = fmt.Sprintf("%.12x", order.Sum(nil))
	for _, j := range jobs[offset:][:min(limit, len(jobs)-offset)] {
		l.Jobs, l.Previews[j.ID] = append(l.Jobs, js.current(ctx, j)), js.Preview(ctx, j)
	}
	return l, err
}

// Preview says where a job's results would go now.
func (js *Jobs) Preview(ctx context.Context, j Job) Preview {
	p := Preview{Label: j.Delivery.Mode}
	if route, err := js.Route(ctx, j); err != nil {
		p.Detail = "no chat: " + err.Error()
	} else if j.Delivery.Mode == "webhook" {
		p.Detail = j.Delivery.To
	} else {
		p.Detail = strings.TrimSpace(route.Channel + " " + route.To)
	}
	return p
}

// Route returns the chat that a job's results go to. That is the chat that the job names, or else the chat where it
// was made, or else the owner's chat. It returns the zero Route for a job that announces nothing.
func (js *Jobs) Route(ctx context.Context, j Job) (work.Route, error) {
	d, by := j.Delivery, j.Creator
	route := work.Route{Channel: d.Channel, Account: d.AccountID, To: d.To}
	switch {
	case d.Mode != "announce":
		return work.Route{}, nil
	case by == nil:
	case by.Chat.Channel != "" && (!d.namesAChat() || strings.EqualFold(d.Channel, by.Chat.Channel) || d.Channel == "" || d.Channel == "last"):
		if (d.To == "" || d.To == by.Chat.To) && (d.AccountID == "" || d.AccountID == by.Chat.Account) {
			return by.Chat, nil
		}
		route.Channel, route.Account = by.Chat.Channel, cmp.Or(d.AccountID, by.Chat.Account)
	case !by.From.Owner:
		return work.Route{}, errors.New("a guest's job reports only to the chat that it was made in")
	}
	route, err := js.CompleteRoute(ctx, route)
	if err != nil {
		return work.Route{}, err
	}
	return route, nil
}

// VisibleToOthers reports whether someone other than the owner may read a job's result when it is sent to route. A
// webhook counts as the owner's only if the owner set its address by hand.
func (js *Jobs) VisibleToOthers(ctx context.Context, j Job, route work.Route) bool {
	if j.Delivery.Mode == "webhook" {
		return j.Creator != nil
	}
	return route.Channel != "" && route != j.Creator.privateChat() && !js.IsOwnersChat(ctx, route)
}

// History is a page of runs, newest first.
type History struct {
	Entries []Run `json:"entries"`
	Page
}

// Runs returns the history of a job, or of all.
func (js *Jobs) Runs(ctx context.Context, q Query) (History, error) {
	limit, offset := cmp.Or(max(q.Limit, 0), 50), max(q.Offset, 0)
	var runs []Run
	total, err := js.Store.JobRuns(ctx, q.id(), limit, offset, &runs)
	if err == nil && total == 0 && q.id() != "" {
		err = explainNotFound(q.id(), js.Store.Job(ctx, q.id(), new(Job)))
	}
	for i := range runs {
		r := &runs[i]
		r.DeliveryStatus, r.DeliveryError = js.currentDelivery(ctx, r.RunID, r.DeliveryStatus, r.DeliveryError)
		r.Delivered = r.DeliveryStatus == delivered
		r.JobName, r.Summary, r.Error = js.Secrets.Mask(r.JobName), js.Secrets.MaskTruncated(r.Summary), js.Secrets.Mask(r.Error)
	}
	return History{Entries: append([]Run{}, runs...), Page: pageOf(total, offset, limit)}, err
}

// current updates a stored job for display. Its next time and delivery status may be stale if no gateway is running.
func (js *Jobs) current(ctx context.Context, j Job) Job {
	j.State.NextRunAtMs = js.nextRunAt(j)
	js.maskSecrets(&j)         // a secret may have become known since the job was stored
	j.State.Gate = GateState{} // it holds the command's output, which only the job's runs need
	return js.withCurrentDelivery(ctx, j)
}

// maskSecrets takes the known secrets out of what a person or a model wrote in a job.
func (js *Jobs) maskSecrets(j *Job) {
	for _, text := range []*string{&j.Name, &j.Description, &j.Payload.Text, &j.Payload.Message, &j.Gate.Command, &j.State.LastError} {
		*text = js.Secrets.Mask(*text)
	}
}

func (js *Jobs) withCurrentDelivery(ctx context.Context, j Job) Job {
	s := &j.State
	s.LastDeliveryStatus, s.LastDeliveryError = js.currentDelivery(ctx, s.LastRunID, s.LastDeliveryStatus, s.LastDeliveryError)
	return j
}

// currentDelivery asks the outbox for the status of a result that was still pending when its run was recorded.
func (js *Jobs) currentDelivery(ctx context.Context, runID, status, problem string) (string, string) {
	if status != pending {
		return status, problem
	}
	all, err := js.Store.RunDeliveries(ctx, runID)
	if err != nil {
		return pending, ""
	} else if len(all) == 0 {
		return "unknown", "" // it has been pruned
	}
	switch last := all[len(all)-1]; last.State {
	case store.DeliverySent:
		return delivered, ""
	case store.DeliveryFailed:
		return notDelivered, last.Error
	default:
		return pending, last.Error
	}
}

// Status summarises all jobs.
type Status struct {
	Enabled      bool   `json:"enabled"`
	StorePath    string `json:"storePath"`
	Jobs         int    `json:"jobs"`
	NextWakeAtMs *int64 `json:"nextWakeAtMs"`
	// TimeZone is the user's, in which times are to be shown. It is empty if none is configured.
	TimeZone string `json:"timeZone,omitempty"`
}

// Status counts the jobs, and says when the first is due.
func (js *Jobs) Status(ctx context.Context, _ Query) (s Status, err error) {
	s.Enabled, s.StorePath = js.Config().Cron.Enabled, js.Store.Path()
	if zone := js.Zone(Job{}); zone != time.Local {
		s.TimeZone = zone.String()
	}
	if s.Jobs, err = js.Store.CountJobs(ctx); err != nil {
		return s, err
	}
	at, err := js.Store.NextJobAt(ctx)
	if at != 0 && s.Enabled {
		s.NextWakeAtMs = &at
	}
	return s, err
}
