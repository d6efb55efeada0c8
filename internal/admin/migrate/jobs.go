package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/store"
	"chela/internal/tools/cron"
)

// jobImporter imports the cron jobs.
type jobImporter struct {
	*migration
	compat *compatChecker
}

// readJobs returns the user's jobs, without those that OpenClaw makes for itself. It also reports whether every job
// could be read.
func (m jobImporter) readJobs() (jobs []gjson.Result, whole bool) {
	whole = true
	found, err := m.from.rows(stateDatabase, "cron_jobs",
		`SELECT job_id, job_json FROM cron_jobs WHERE coalesce(declaration_key, '') = '' ORDER BY sort_order`, func(row []string) error {
			if job, err := parseDocument(row[1]); err != nil || !job.IsObject() {
				m.report.fail("the job "+row[0], cmp.Or(err, errors.New("it is not a JSON object")))
				whole = false
			} else {
				jobs = append(jobs, job)
			}
			return nil
		})
	if m.report.fail(stateDatabase, err); found {
		return jobs, whole && err == nil
	}
	name := cmp.Or(m.jobsFile, filepath.Join("cron", "jobs.json"))
	document, err := m.from.document(name)
	if m.report.fail(name, err); !document.IsArray() {
		document = document.Get("jobs")
	}
	return document.Array(), err == nil
}

func (m jobImporter) importJobs(ctx context.Context) error {
	jobs, whole := m.readJobs()
	seen := map[string]bool{}
	for _, job := range jobs {
		id := cmp.Or(job.Get("id").String(), job.Get("jobId").String(), digest(job.Get("name").Raw+job.Get("schedule").Raw))
		if err := m.importJob(context.WithoutCancel(ctx), id, job); err != nil { // cancellation takes effect only between jobs
			m.report.skip("the job "+cmp.Or(job.Get("name").Str, id), err.Error())
		}
		if seen[id] = true; ctx.Err() != nil {
			return ctx.Err()
		}
	}
	// A job that is gone, such as a reminder that OpenClaw has sent since, must not run again here.
	for _, id := range m.ledger.missing("job ", seen) {
		if _, ours, err := m.ourJob(ctx, id); whole && err == nil && ours == m.ledger.get("job "+id) {
			if _, err := m.app.Jobs.Remove(ctx, cron.Query{ID: id}); err != nil {
				return err
			}
			m.ledger.set("job "+id, "")
			m.report.Jobs.Removed++
		}
	}
	return nil
}

// ourJob returns chela's job with this id, and its digest. If nobody has edited the job, the digest is that of the
// OpenClaw job it came from.
func (m jobImporter) ourJob(ctx context.Context, id string) (job cron.Job, ours string, err error) {
	if err = m.db.Job(ctx, id, &job); errors.Is(err, store.ErrNotFound) {
		return job, "", nil
	}
	if ours = jobDigest(job); ours == m.ledger.get("as stored "+id) {
		ours = m.ledger.get("job " + id)
	}
	return job, ours, err
}

func jobDigest(job cron.Job) string {
	job.State, job.UpdatedAtMs = cron.State{}, 0
	return digest(job)
}

func (m jobImporter) importJob(ctx context.Context, id string, job gjson.Result) error {
	fields, ok := job.Value().(cron.Fields)
	if !ok {
		return errors.New("it is not a JSON object")
	}
	if job.Get("trigger").IsObject() {
		return errors.New("it runs only when a script says so, and chela has no such triggers")
	}
	for _, key := range []string{"state", "updatedAtMs", "creator"} {
		delete(fields, key)
	}
	label := "the job " + cmp.Or(job.Get("name").Str, id)
	normalizer := &jobNormalizer{cfg: m.cfg, job: fields}
	normalizer.normalize()
	normalized, _ := json.Marshal(fields) // it was read from JSON
	job = gjson.ParseBytes(normalized)
	if delivery, ok := fields["delivery"].(cron.Fields); ok && delivery["to"] != nil {
		delivery["to"] = job.Get("delivery.to").String()
		if thread := job.Get("delivery.threadId").String(); thread != "" && !strings.Contains(job.Get("delivery.to").Str, ":topic:") {
			delivery["to"] = job.Get("delivery.to").String() + ":topic:" + thread
		}
	}
	disabledReason, past := cmp.Or(m.reasonToDisable(job), normalizer.disabledReason), isPast(job)
	if disabledReason != "" {
		fields["enabled"] = false
	}
	old, ours, err := m.ourJob(ctx, id)
	if err != nil {
		return err
	}
	it := item{"job " + id, digest(fields), ours}
	if ours != "" && m.ledger.get(it.name) == "" && old.Text() == cmp.Or(job.Get("payload.message").Str, job.Get("payload.text").Str) {
		it.ours = it.theirs // an earlier migration stored the job, and was killed before it updated the ledger
	}
	v := m.ledger.decide(it)
	if v.writes() {
		if past && fields["enabled"] != false {
			fields["enabled"], disabledReason = false, "its time has passed"
		}
		if old, err = m.storeJob(ctx, id, label, old, fields, v); err != nil {
			return err
		}
		m.ledger.set("as stored "+id, jobDigest(old))
	}
	if disabledReason != "" && !old.Enabled {
		m.report.willNotWork(label, "is switched off, because "+disabledReason)
	}
	for _, loss := range normalizer.dropped {
		m.report.willNotWork(label, loss)
	}
	m.compat.checkJob(label, old)
	m.ledger.record(it, v)
	m.report.tally(&m.report.Jobs, v, label)
	return nil
}

// storeJob adds or updates a job. If chela refuses the job's delivery settings, the job is stored without them.
func (m jobImporter) storeJob(ctx context.Context, id, label string, old cron.Job, fields cron.Fields, v action) (cron.Job, error) {
	save := func() (cron.Job, error) {
		if v == add {
			return m.app.Jobs.AddAs(ctx, id, fields, nil)
		}
		return m.app.Jobs.UpdateAs(ctx, id, replacementPatch(old, fields), nil)
	}
	job, err := save()
	if err == nil || fields["delivery"] == nil {
		return job, err
	}
	fields["delivery"] = cron.Fields{"mode": "none"}
	job, again := save()
	if again == nil {
		m.report.willNotWork(label, "reports nowhere until you set that with `chela cron edit`: "+err.Error())
	}
	return job, again
}

// reasonToDisable says why a job would have more rights in chela than it had in OpenClaw, or returns "" if it would
// not.
func (m jobImporter) reasonToDisable(job gjson.Result) string {
	switch mode := job.Get("scheduledToolPolicy.mode").Str; {
	case job.Get("enabled").Type == gjson.False:
		return ""
	case m.configNotImported && m.ledger.get(configImported) == "":
		return "the config that limits its tools has not come over"
	case mode != "" && mode != "trusted":
		return "it had the rights of the chat account that made it, and here would have yours; `chela cron enable` starts it"
	}
	return ""
}

func isPast(job gjson.Result) bool {
	at, err := time.Parse(time.RFC3339, job.Get("schedule.at").Str)
	return strings.EqualFold(job.Get("schedule.kind").Str, "at") && err == nil && at.Before(time.Now())
}

// replacementPatch returns a patch that turns old into fields. It sets every field that only old has to null.
func replacementPatch(old cron.Job, fields cron.Fields) cron.Fields {
	data, _ := json.Marshal(old) // it was read from JSON
	if _, said := fields["enabled"]; !said {
		fields["enabled"] = true
	}
	for key, value := range gjson.ParseBytes(data).Map() {
		if inner, ok := fields[key].(cron.Fields); ok {
			for name := range value.Map() {
				if _, has := inner[name]; !has {
					inner[name] = nil
				}
			}
		} else if _, has := fields[key]; !has {
			fields[key] = nil
		}
	}
	return fields
}
