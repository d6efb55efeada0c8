package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"chela/internal/cron"
	"chela/internal/texts"
)

// The answers of cron's subcommands, with words of their own.
type (
	jobCard    cron.Job
	jobAnswer  cron.Answer
	jobStatus  cron.Status
	jobList    cron.Listing
	jobHistory cron.History
)

func cronWords(report any) fmt.Stringer {
	switch r := report.(type) {
	case cron.Job:
		return jobCard(r)
	case cron.Answer:
		return jobAnswer(r)
	case cron.Status:
		return jobStatus(r)
	case cron.Listing:
		return jobList(r)
	}
	return jobHistory(report.(cron.History))
}

func (j jobCard) String() string {
	next := localMinute(j.State.NextRunAtMs)
	if !j.Enabled {
		next = "disabled"
	}
	var rows []string
	row := func(label string, parts ...string) {
		if value := strings.TrimSpace(strings.Join(parts, " ")); value != "" {
			rows = append(rows, label+":\t"+texts.Line(value, 2000))
		}
	}
	row("Job", j.Name)
	row("Id", j.ID)
	row("Schedule", j.Schedule.String())
	row("Next", next)
	row("Message", cron.Job(j).Text())
	row("Agent", j.AgentID)
	row("Session", j.SessionTarget)
	row("Model", j.Payload.Model)
	row("Delivery", j.Delivery.Mode, j.Delivery.Channel, j.Delivery.To)
	if j.State.LastRunAtMs != 0 {
		row("Last", localMinute(j.State.LastRunAtMs)+",", j.State.LastStatus, cmp.Or(j.State.LastError, j.State.LastDeliveryError))
	}
	return inColumns(rows)
}

func (a jobAnswer) String() string {
	switch {
	case a.Removed:
		return "Deleted the job."
	case a.Enqueued:
		return "The job will run now; `chela cron runs` shows how it went."
	}
	return "Nothing was done: " + cmp.Or(strings.ReplaceAll(a.Reason, "-", " "), "the job is gone") + "."
}

func (s jobStatus) String() string {
	if s.NextWakeAtMs == nil {
		return texts.Count(s.Jobs, "job") + ", and none is due."
	}
	return fmt.Sprintf("%s; the next is due at %s.", texts.Count(s.Jobs, "job"), localMinute(*s.NextWakeAtMs))
}

func (l jobList) String() string {
	if len(l.Jobs) == 0 {
		return "No jobs. Add one with `chela cron add`; --all also shows disabled ones."
	}
	rows := []string{"ID\tNAME\tSCHEDULE\tNEXT\tLAST\tDELIVERY"}
	for _, j := range l.Jobs {
		next, to := localMinute(j.State.NextRunAtMs), l.Previews[j.ID]
		if j.State.Running != nil {
			next = "running"
		} else if !j.Enabled {
			next = "disabled"
		}
		rows = append(rows, strings.Join([]string{j.ID, j.Name, j.Schedule.String(), next, cmp.Or(j.State.LastStatus, "-"), texts.Line(cmp.Or(to.Detail, to.Label), 60)}, "\t"))
	}
	return inColumns(rows)
}

func (h jobHistory) String() string {
	if len(h.Entries) == 0 {
		return "No runs yet."
	}
	rows := []string{"TIME\tJOB\tSTATUS\tDELIVERY\tRESULT"}
	for _, r := range h.Entries {
		rows = append(rows, strings.Join([]string{localMinute(r.RunAtMs), r.JobName, r.Status, r.DeliveryStatus, texts.Line(cmp.Or(r.Error, r.Summary), 200)}, "\t"))
	}
	return inColumns(rows)
}

func localMinute(ms int64) string {
	if ms == 0 {
		return "-"
	}
	return time.UnixMilli(ms).Format("2006-01-02 15:04 MST")
}
