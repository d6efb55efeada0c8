package cron

import (
	"cmp"
	"context"
	_ "embed" // the description
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

//go:embed cron.md
var description string

var cronTool = toolkit.Declare("cron", description, schema, tool.Traits{
	Group: tool.GroupAutomation, Profiles: tool.Coding, Risk: tool.HighRisk, Priority: 70,
	MainArgument: "action", Icon: "calendar-clock",
	Keywords: "schedule remind reminder every daily weekly morning tomorrow minutes later recurring timer alarm 定时 提醒 每天 每周 每小时 明天 分钟后 闹钟 计划任务",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{cronTool}

const schema = `{"type":"object","properties":{"action":{"type":"string","enum":["add","list","update","remove","run","runs","status"]},` +
	`"id":{"type":"string"},"name":{"type":"string"},"message":{"type":"string"},` +
	`"at":{"type":"string","description":"once: 20m, 07:00 or ISO time"},"every":{"type":"string","description":"such as 2h"},` +
	`"cron":{"type":"string","description":"such as 0 7 * * *; day L (last), 15W; weekday 1#2 (2nd Mon), 5L"},"tz":{"type":"string"},"enabled":{"type":"boolean"},` +
	`"job":{"type":"object","description":"further fields: sessionTarget (isolated, current), payload{model}, delivery{mode: announce|webhook|none, channel, to}"},` +
	`"jobId":{"type":"string"},"patch":{"type":"object"}},"required":["action"]}`

// The most jobs that may exist for a call to add one more: of all, and of a guest's own.
const maxJobs, maxGuestJobs = 1000, 20

type arguments struct {
	Action, ID, JobID, Name, Message, At, Every, Cron, TZ, RunMode string
	Enabled                                                        *bool
	Job, Patch                                                     Fields
}

type desk struct {
	book *Jobs
	run  toolpool.Scope
}

// Source offers the tool while cron is switched on.
func Source(book *Jobs) toolpool.Source {
	return func(_ context.Context, run toolpool.Scope) toolpool.Offer {
		if !run.Config.Cron.Enabled {
			return toolpool.Offer{}
		}
		return toolpool.Offer{Tools: []tool.Tool{toolkit.Bind(cronTool,
			func(ctx context.Context, args arguments, _ tool.Call) (tool.Result, error) {
				text, err := desk{book, run}.do(ctx, args)
				return tool.Text(text), err
			})}}
	}
}

func (d desk) do(ctx context.Context, args arguments) (string, error) {
	if d.run.Input.Lane != work.Chat && slices.Contains([]string{"add", "update", "run"}, args.Action) {
		return "", errors.New("only a conversation can add, change or start a job, and this run is a scheduled or delegated one; say in your reply what should be scheduled")
	}
	all, err := d.book.List(ctx, Query{IncludeDisabled: true})
	if err != nil {
		return "", err
	}
	jobs := slices.DeleteFunc(all.Jobs, func(j Job) bool { return !d.sees(j) })
	switch args.Action {
	case "add":
		if all.Total >= maxJobs || !d.run.Input.From.Owner && len(jobs) >= maxGuestJobs {
			return "", errors.New("there are too many jobs; remove some first")
		}
		return d.save(ctx, uuid.NewString(), args, d.book.AddAs)
	case "list", "status":
		lines := []string{fmt.Sprintf("%d jobs.", len(jobs))}
		for _, j := range jobs {
			lines = append(lines, d.describe(ctx, j))
		}
		return strings.Join(lines, "\n"), nil
	}
	q := Query{ID: cmp.Or(args.ID, args.JobID), Mode: args.RunMode, Limit: 10}
	if !slices.ContainsFunc(jobs, func(j Job) bool { return j.ID == q.ID }) {
		return "", fmt.Errorf("no job has the id %q; list shows them", q.ID)
	}
	switch args.Action {
	case "update":
		return d.save(ctx, q.ID, args, d.book.UpdateAs)
	case "remove":
		_, err := d.book.Remove(ctx, q)
		return "Removed.", err
	case "run":
		answer, err := d.book.RunNow(ctx, q)
		return cmp.Or(answer.Reason, "Queued. Its result is delivered as usual."), err
	default:
		return d.history(ctx, q)
	}
}

// sees keeps a run to its agent's jobs, and outside the owner's private chat to those of its sender and session.
func (d desk) sees(j Job) bool {
	from := d.run.Input.From
	if d.run.Private {
		return strings.EqualFold(cmp.Or(j.AgentID, d.run.Config.AgentIDs()[0]), d.run.Agent.ID)
	}
	return j.Creator != nil && j.SessionKey == d.run.Place.SessionKey && (from.Owner || j.Creator.From == from)
}

func (d desk) save(ctx context.Context, id string, args arguments, commit func(context.Context, string, Fields, *Creator) (Job, error)) (string, error) {
	fields, err := args.fields()
	if err != nil {
		return "", err
	}
	delete(fields, "agentId")
	delete(fields, "sessionKey")
	adding := args.Action == "add"
	if adding {
		fields["agentId"], fields["sessionKey"] = d.run.Agent.ID, d.run.Place.SessionKey
	}
	// Whatever the payload's kind would imply, a job gets into no session that this run could not.
	target, named := fields["sessionTarget"]
	if name := strings.ToLower(fmt.Sprint(target)); name != "isolated" && !d.run.Private && (named || adding) {
		fields["sessionTarget"] = "isolated"
		if target != nil {
			fields["sessionTarget"] = "current"
		}
	} else if key, ok := strings.CutPrefix(name, "session:"); ok && work.SessionKey(d.run.Agent.ID, key) != d.run.Place.SessionKey {
		return "", errors.New("sessionTarget can be isolated, current or main")
	}
	in := d.run.Input
	job, err := commit(ctx, id, fields, &Creator{From: in.From, Profile: in.Profile.OrNil(), Tools: append([]string{}, d.run.Allowed()...), Public: !d.run.Private, Chat: in.Route.Chat()})
	if err != nil {
		return "", err
	}
	text := "Saved: " + d.describe(ctx, job)
	if in.From.Channel == "cli" {
		text += "\nJobs run only while `chela gateway` is running."
	}
	return text, nil
}

// fields lays the flat arguments over the nested ones.
func (a arguments) fields() (Fields, error) {
	fields := Fields{}
	maps.Copy(fields, a.Job)
	maps.Copy(fields, a.Patch)
	set := func(object, key string, value any) {
		inner, ok := fields[object].(Fields)
		if !ok {
			inner = Fields{}
			fields[object] = inner
		}
		inner[key] = value
	}
	kinds := 0
	for _, s := range []struct{ kind, key, given string }{{"at", "at", a.At}, {"every", "everyMs", a.Every}, {"cron", "expr", a.Cron}} {
		if s.given != "" {
			kinds++
			set("schedule", "kind", s.kind)
			set("schedule", s.key, s.given)
		}
	}
	if kinds > 1 {
		return nil, errors.New("give only one of at, every and cron")
	}
	if a.Every != "" {
		every, err := config.ParseDuration(a.Every)
		if err != nil {
			return nil, err
		}
		set("schedule", "everyMs", every.Milliseconds())
	}
	if a.TZ != "" {
		set("schedule", "tz", a.TZ)
	}
	if a.Message != "" {
		set("payload", "message", a.Message)
	}
	if a.Name != "" {
		fields["name"] = a.Name
	}
	if a.Enabled != nil {
		fields["enabled"] = *a.Enabled
	}
	return fields, nil
}

func (d desk) when(ms int64) string {
	return time.UnixMilli(ms).In(d.run.Agent.Location()).Format("Mon 2006-01-02 15:04 MST")
}

func (d desk) describe(ctx context.Context, j Job) string {
	next, to := "disabled", d.book.Preview(ctx, j)
	if j.State.NextRunAtMs != 0 {
		next = "next " + d.when(j.State.NextRunAtMs)
	} else if j.State.Running != nil {
		next = "running"
	}
	return fmt.Sprintf("id %s, %q, %s, %s, delivery %s, last run %s: %q", j.ID, j.Name, j.Schedule.Describe(d.run.Agent.Location()), next,
		strings.TrimSpace(to.Label+" "+to.Detail), cmp.Or(j.State.LastStatus, "none"), texts.Line(j.Text(), 300))
}

func (d desk) history(ctx context.Context, q Query) (string, error) {
	history, err := d.book.Runs(ctx, q)
	lines := []string{fmt.Sprintf("%d runs.", history.Total)}
	for _, r := range history.Entries {
		if !d.run.Private {
			r.Error = "" // it may name accounts and paths
		}
		lines = append(lines, fmt.Sprintf("%s: %s, delivery %s: %q", d.when(r.RunAtMs), r.Status, r.DeliveryStatus, texts.Line(cmp.Or(r.Error, r.Summary), 300)))
	}
	return strings.Join(lines, "\n"), err
}
