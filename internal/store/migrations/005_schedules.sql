-- A scheduled job. The body is the cron package's; the other columns say when it needs a look.
CREATE TABLE jobs (
    id         TEXT PRIMARY KEY,
    due_at     INTEGER, -- NULL for never
    planned_at INTEGER NOT NULL, -- what the clock said when it was last written
    running    INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_due ON jobs (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX jobs_running ON jobs (id) WHERE running;

-- Outlives its job, so that a reminder that has been deleted can still be accounted for.
CREATE TABLE job_runs (
    n      INTEGER PRIMARY KEY,
    job_id TEXT NOT NULL,
    at     INTEGER NOT NULL,
    body   TEXT NOT NULL
) STRICT;
CREATE INDEX job_runs_by_job ON job_runs (job_id, n);

CREATE TABLE heartbeats (
    agent TEXT PRIMARY KEY,
    body  TEXT NOT NULL
) STRICT;

-- What a session is told with its owner's next message. Once told, the line is emptied, and the key
-- stays to recognise a repeat.
CREATE TABLE asides (
    n           INTEGER PRIMARY KEY,
    key         TEXT NOT NULL UNIQUE,
    session_key TEXT NOT NULL,
    kind        TEXT NOT NULL,
    at          INTEGER NOT NULL,
    line        TEXT NOT NULL
) STRICT;
CREATE INDEX asides_untold ON asides (session_key) WHERE line != '';
