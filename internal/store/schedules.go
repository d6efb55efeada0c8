package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"
)

// keptJobRuns is how many entries of each job's history are kept. Skipped runs are counted apart, so that they push
// out no others.
const keptJobRuns = 200

// JobChange is the new state of a job, with the notifications to commit alongside it.
type JobChange struct {
	Body    any   // nil deletes the job
	DueAt   int64 // in Unix milliseconds, or 0 for never
	Running bool
	Run     any // an entry to add to the job's history, or nil
	Notifications
}

// ChangeJob calls change with a job's body, which is nil if there is no such job, and commits the result. If
// change returns nil, the job is left alone. change may be called more than once.
func (s *Store) ChangeJob(ctx context.Context, id string, change func(body json.RawMessage) (*JobChange, error)) error {
	return s.write(ctx, func(tx *tx) error {
		var body json.RawMessage
		if err := tx.row(`SELECT body FROM jobs WHERE id = ?`, id).scan(asJSON{&body}); IgnoreNotFound(err) != nil {
			return err
		}
		c, err := change(body)
		switch {
		case c == nil || err != nil:
			return err
		case c.Body == nil:
			tx.exec(`DELETE FROM jobs WHERE id = ?`, id)
		default:
			tx.exec(`INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET due_at = ?2, planned_at = ?3, running = ?4, body = ?5`,
				id, sql.NullInt64{Int64: c.DueAt, Valid: c.DueAt != 0}, now(), c.Running, asJSON{c.Body})
		}
		if c.Run != nil {
			tx.exec(`INSERT INTO job_runs (job_id, at, body) VALUES (?, ?, ?)`, id, now(), asJSON{c.Run})
			tx.exec(`DELETE FROM job_runs WHERE n IN (SELECT n FROM (SELECT n, row_number() OVER
				(PARTITION BY instr(body, '"status":"skipped"') > 0 ORDER BY n DESC) AS place FROM job_runs WHERE job_id = ?) WHERE place > ?)`, id, keptJobRuns)
		}
		tx.addNotifications(c.Notifications)
		return nil
	})
}

// Job reads one job's body.
func (s *Store) Job(ctx context.Context, id string, into any) error {
	return s.reader(ctx).row(`SELECT body FROM jobs WHERE id = ?`, id).scan(asJSON{into})
}

// Jobs reads the body of every job into a slice, ordered by when they are due.
func (s *Store) Jobs(ctx context.Context, into any) error {
	return s.reader(ctx).row(`SELECT '[' || coalesce(group_concat(body ORDER BY due_at IS NULL, due_at, rowid), '') || ']' FROM jobs`).scan(asJSON{into})
}

// JobRuns reads a page of a job's history into a slice, newest first. An empty id selects all jobs.
func (s *Store) JobRuns(ctx context.Context, id string, limit, offset int, into any) (total int, err error) {
	err = s.reader(ctx).row(`SELECT (SELECT count(*) FROM job_runs WHERE ?1 IN ('', job_id)), '[' || coalesce(group_concat(body ORDER BY n DESC), '') || ']'
		FROM (SELECT n, body FROM job_runs WHERE ?1 IN ('', job_id) ORDER BY n DESC LIMIT ?2 OFFSET ?3)`, id, limit, offset).scan(&total, asJSON{into})
	return total, err
}

// CountJobs says how many jobs there are.
func (s *Store) CountJobs(ctx context.Context) (int, error) {
	return value[int](s.reader(ctx), `SELECT count(*) FROM jobs`)
}

// NextJobAt returns when the first job is due, or 0.
func (s *Store) NextJobAt(ctx context.Context) (at int64, err error) {
	err = s.reader(ctx).row(`SELECT due_at FROM jobs WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1`).scan(&at)
	return at, IgnoreNotFound(err)
}

// ActiveJobs returns the ids of the running jobs, followed by at most limit jobs that are due. Its cost does
// not depend on the number of other jobs.
func (s *Store) ActiveJobs(ctx context.Context, limit int) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT id FROM jobs INDEXED BY jobs_running WHERE running
		UNION ALL SELECT * FROM (SELECT id FROM jobs WHERE due_at <= ? ORDER BY due_at LIMIT ?)`, now(), limit)
}

// JobsPlannedAfter returns the ids of the jobs that were last saved at a time later than t, which happens when
// the clock was wrong.
func (s *Store) JobsPlannedAfter(ctx context.Context, t time.Time) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT id FROM jobs WHERE planned_at > ?`, t.UnixMilli())
}

// Heartbeat reads the stored state of an agent's heartbeats. If there is none, it leaves into unchanged.
func (s *Store) Heartbeat(ctx context.Context, agent string, into any) error {
	return IgnoreNotFound(s.reader(ctx).row(`SELECT body FROM heartbeats WHERE agent = ?`, agent).scan(asJSON{into}))
}

// SaveHeartbeat commits the state of an agent's heartbeats, together with notifications.
func (s *Store) SaveHeartbeat(ctx context.Context, agent string, body any, t Notifications) error {
	return s.write(ctx, func(tx *tx) error {
		tx.exec(`INSERT OR REPLACE INTO heartbeats VALUES (?, ?)`, agent, asJSON{body})
		tx.addNotifications(t)
		return nil
	})
}

// OldTemporarySessions returns the keys of the idle sessions that were created for one run of a job or a
// webhook, and last used before cutoff.
func (s *Store) OldTemporarySessions(ctx context.Context, cutoff time.Time) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT key FROM sessions s WHERE updated_at < ?
		AND (key GLOB 'agent:*:cron:*:run:*' OR key GLOB 'agent:*:hook:run:*') AND `+isIdle, cutoff.UnixMilli())
}

// PruneSchedules deletes the history of deleted jobs and the keys of consumed notes, where they are older than
// cutoff.
func (s *Store) PruneSchedules(ctx context.Context, cutoff time.Time) error {
	return s.write(ctx, func(tx *tx) error {
		tx.exec(`DELETE FROM job_runs WHERE at < ? AND job_id NOT IN (SELECT id FROM jobs)`, cutoff.UnixMilli())
		tx.exec(`DELETE FROM asides WHERE at < ? AND line = ''`, cutoff.UnixMilli())
		return nil
	})
}
