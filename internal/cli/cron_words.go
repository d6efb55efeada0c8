package cli

import (
	"cmp"
	"fmt"
	"strings"

	"chela/internal/cron"
	"chela/internal/texts"
)

// The answers of cron's subcommands, with words of their own.
type (
	jobCard   cron.Job
	jobAnswer cron.Answer
	jobStatus cron.Status
)

func cronWords(report any) fmt.Stringer {
	switch r := report.(type) {
	case cron.Job:
		return jobCard(r)
	case cron.Answer:
		return jobAnswer(r)
	case cron.Status:
		return jobStatus(r)
	}
	return report.(fmt.Stringer)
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
