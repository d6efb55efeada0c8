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
	Unlisted:     []string{"jobId", "patch"},
	MainArgument: "action", Icon: "calendar-clock",
	Keywords: "schedule remind reminder every daily weekly morning tomorrow minutes later recurring timer alarm 定时 提醒 每天 每周 每小时 明天 分钟后 闹钟 计划任务",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{cronTool}

const schema = `{"type":"object","properties":{"action":{"type":"string","enum":["add","list","update","remove","run","runs","status"]},` +
	`"id":{"type":"string"},"name":{"type":"string"},"message":{"type":"string"},` +
	`"at":{"type":"string","description":"once: 20m, 07:00 or ISO time"},"every":{"type":"string","description":"such as 2h"},` +
	`"cron":{"type":"string","description":"such as 0 7 * * *; day L (last), 15W; weekday 1#2 (2nd Mon), 5L"},"tz":{"type":"string"},"enabled":{"type":"boolean"},` +
	`"gate":{"type":"string","description":"shell command run first; you run only if its output changed"},` +
	`"job":{"type":"object","description":"further fields: sessionTarget (isolated, current), payload{model}, gate{when: success (exit 0)}, delivery{mode: announce|webhook|none, channel, to}"},` +
	`"jobId":{"type":"string"},"patch":{"type":"object"}},"required":["action"]}`

// A call cannot add a job once there are this many in total, or this many of the guest's own.
const maxJobs, maxGuestJobs = 1000, 20

type arguments struct {
	Action, ID, JobID, Name, Message, At, Every, Cron, TZ, RunMode, Gate string
	Enabled                                                              *bool
	Job, Patch                                                           Fields
}

type toolHandler struct {
	jobs *Jobs
	run  toolpool.Scope
	call tool.Call
	// untrusted is set to the mark of any job or run whose text the call's result shows.
	untrusted *string
}

// Source offers the tool while cron is switched on.
func Source(jobs *Jobs) toolpool.Source {
	return func(_ context.Context, run toolpool.Scope) toolpool.Offer {
		if !run.Config.Cron.Enabled {
			return toolpool.Offer{}
		}
		return toolpool.Offer{Tools: []tool.Tool{toolkit.Bind(cronTool,
			func(ctx context.Context, args arguments, call tool.Call) (result tool.Result, err error) {
				text, err := toolHandler{jobs, run, call, &result.Untrusted}.do(ctx, args)
				result.Content = tool.Text(text).Content
				return result, err
			})}}
	}
}

func (h toolHandler) do(ctx context.Context, args arguments) (string, error) {
	if h.run.Input.Lane != work.Chat && slices.Contains([]string{"add", "update", "run"}, args.Action) {
		return "", errors.New("only a conversation can add, change or start a job, and this run is a scheduled or delegated one; say in your reply what should be scheduled")
	}
	all, err := h.jobs.List(ctx, Query{IncludeDisabled: true})
	if err != nil {
		return "", err
	}
	jobs := slices.DeleteFunc(all.Jobs, func(j Job) bool { return !h.canAccess(j) })
	switch args.Action {
	case "add":
		if all.Total >= maxJobs || !h.run.Input.From.Owner && len(jobs) >= maxGuestJobs {
			return "", errors.New("there are too many jobs; remove some first")
		}
		return h.save(ctx, uuid.NewString(), args, h.jobs.AddAs)
	case "list", "status":
		lines := []string{fmt.Sprintf("%d jobs.", len(jobs))}
		for _, j := range jobs {
			lines = append(lines, h.describe(ctx, j))
		}
		return strings.Join(lines, "\n"), nil
	}
	q := Query{ID: cmp.Or(args.ID, args.JobID), Mode: args.RunMode, Limit: 10}
	if !slices.ContainsFunc(jobs, func(j Job) bool { return j.ID == q.ID }) {
		return "", fmt.Errorf("no job has the id %q; list shows them", q.ID)
	}
	switch args.Action {
	case "update":
		return h.save(ctx, q.ID, args, h.jobs.UpdateAs)
	case "remove":
		_, err := h.jobs.Remove(ctx, q)
		return "Removed.", err
	case "run":
		answer, err := h.jobs.RunNow(ctx, q)
		return cmp.Or(answer.Reason, "Queued. Its result is delivered as usual."), err
	default:
		return h.history(ctx, q)
	}
}

// canAccess limits a run to its agent's jobs. Outside the owner's private chat, the run can access only the jobs of
// its own sender and session.
func (h toolHandler) canAccess(j Job) bool {
	from := h.run.Input.From
	if h.run.Private {
		return strings.EqualFold(cmp.Or(j.AgentID, h.run.Config.AgentIDs()[0]), h.run.Agent.ID)
	}
	return j.Creator != nil && j.SessionKey == h.run.Place.SessionKey && (from.Owner || j.Creator.From == from)
}

func (h toolHandler) save(ctx context.Context, id string, args arguments, commit func(context.Context, string, Fields, *Creator) (Job, error)) (string, error) {
	fields, err := args.fields()
	if err != nil {
		return "", err
	}
	delete(fields, "agentId")
	delete(fields, "sessionKey")
	adding := args.Action == "add"
	if adding {
		fields["agentId"], fields["sessionKey"] = h.run.Agent.ID, h.run.Place.SessionKey
	}
	// A job must not run in a session that this run cannot reach, whatever its payload's kind would imply.
	target, named := fields["sessionTarget"]
	if name := strings.ToLower(fmt.Sprint(target)); name != "isolated" && !h.run.Private && (named || adding) {
		fields["sessionTarget"] = "isolated"
		if target != nil {
			fields["sessionTarget"] = "current"
		}
	} else if key, ok := strings.CutPrefix(name, "session:"); ok && work.SessionKey(h.run.Agent.ID, key) != h.run.Place.SessionKey {
		return "", errors.New("sessionTarget can be isolated, current or main")
	}
	in := h.run.Input
	by := &Creator{
		From: in.From, Profile: in.Profile.OrNil(), Tools: append([]string{}, h.run.Allowed()...), Public: !h.run.Private, Chat: in.Route.Chat(),
		Untrusted: h.run.Guard.Untrusted(ctx), Hosts: h.run.Guard.Hosts(ctx),
	}
	if err := h.checkTarget(ctx, id, adding, fields, by); err != nil {
		return "", err
	}
	job, err := commit(ctx, id, fields, by)
	if err != nil {
		return "", err
	}
	text := "Saved: " + h.describe(ctx, job)
	if in.From.Channel == "cli" {
		text += "\nJobs run only while `chela gateway` is running."
	}
	return text, nil
}

// fields merges the flat arguments into the nested job and patch arguments. The flat ones win.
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
	if a.Gate != "" {
		set("gate", "command", a.Gate)
	}
	if a.Name != "" {
		fields["name"] = a.Name
	}
	if a.Enabled != nil {
		fields["enabled"] = *a.Enabled
	}
	return fields, nil
}

func (h toolHandler) formatTime(ms int64) string {
	return time.UnixMilli(ms).In(h.run.Agent.Location()).Format("Mon 2006-01-02 15:04 MST")
}

func (h toolHandler) describe(ctx context.Context, j Job) string {
	*h.untrusted = cmp.Or(*h.untrusted, j.Untrusted())
	next, to := "disabled", h.jobs.Preview(ctx, j)
	if j.State.NextRunAtMs != 0 {
		next = "next " + h.formatTime(j.State.NextRunAtMs)
	} else if j.State.Running != nil {
		next = "running"
	}
	if j.Gate.Command != "" {
		next += fmt.Sprintf(", gate %q (%s)", texts.Line(j.Gate.Command, 300), j.Gate.When)
	}
	return fmt.Sprintf("id %s, %q, %s, %s, delivery %s, last run %s: %q", j.ID, j.Name, j.Schedule.Describe(h.run.Agent.Location()), next,
		strings.TrimSpace(to.Label+" "+to.Detail), cmp.Or(j.State.LastStatus, "none"), texts.Line(j.Text(), 300))
}

func (h toolHandler) history(ctx context.Context, q Query) (string, error) {
	history, err := h.jobs.Runs(ctx, q)
	lines := []string{fmt.Sprintf("%d runs.", history.Total)}
	for _, r := range history.Entries {
		*h.untrusted = cmp.Or(*h.untrusted, r.Untrusted)
		if !h.run.Private {
			r.Error = "" // the error may name accounts and paths
		}
		lines = append(lines, fmt.Sprintf("%s: %s, delivery %s: %q", h.formatTime(r.RunAtMs), r.Status, r.DeliveryStatus, texts.Line(cmp.Or(r.Error, r.Summary), 300)))
	}
	return strings.Join(lines, "\n"), err
}
