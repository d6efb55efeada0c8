-- The format of chela 0.1.0, its first release. Salvage recognises a format by the text of its CREATE
-- statements, so even the comments inside them must not change.
--
-- Times are Unix milliseconds. JSON columns hold the types of the work and transcript packages.

-- A session is a stable address. A reset points it at a new transcript and keeps the old one.
CREATE TABLE sessions (
    key         TEXT PRIMARY KEY,
    transcript  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    archived_at INTEGER NOT NULL DEFAULT 0,
    settings    TEXT NOT NULL DEFAULT '{}'
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_time ON sessions (updated_at);
CREATE INDEX sessions_archived ON sessions (archived_at) WHERE archived_at != 0;

-- AUTOINCREMENT, so that a number is never reused and can tell that a session has changed.
CREATE TABLE transcripts (
    n              INTEGER PRIMARY KEY AUTOINCREMENT,
    id             TEXT NOT NULL UNIQUE,
    session_key    TEXT NOT NULL,
    created_at     INTEGER NOT NULL,
    title          TEXT NOT NULL DEFAULT '',
    last_seq       INTEGER NOT NULL DEFAULT 0,
    live_from      INTEGER NOT NULL DEFAULT 1, -- entries before this are compacted away
    compactions    INTEGER NOT NULL DEFAULT 0,
    context_tokens INTEGER NOT NULL DEFAULT 0,
    provider       TEXT NOT NULL DEFAULT '',
    model          TEXT NOT NULL DEFAULT '',
    input_tokens   INTEGER NOT NULL DEFAULT 0,
    output_tokens  INTEGER NOT NULL DEFAULT 0,
    cost           REAL NOT NULL DEFAULT 0,
    prefix         TEXT NOT NULL DEFAULT '{}' -- of the last request that was answered
) STRICT;
CREATE INDEX transcripts_by_session ON transcripts (session_key);

CREATE TABLE entries (
    transcript INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (transcript, seq)
) STRICT;

-- An input waits while run_id is NULL. Its message moves to the transcript when a run takes it,
-- and the row stays to recognise a repeat of its id.
CREATE TABLE inputs (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    session_key TEXT NOT NULL,
    transcript  INTEGER NOT NULL,
    accepted_at INTEGER NOT NULL,
    waited      INTEGER NOT NULL, -- the session was busy when it came
    run_id      TEXT,
    envelope    TEXT NOT NULL,
    message     TEXT
) STRICT;
CREATE INDEX inputs_waiting ON inputs (session_key, seq) WHERE run_id IS NULL;
CREATE INDEX inputs_by_run ON inputs (run_id) WHERE run_id IS NOT NULL;

-- A run that is found running by the next holder of its session's lock has crashed.
CREATE TABLE runs (
    n           INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    session_key TEXT NOT NULL,
    state       TEXT NOT NULL CHECK (state IN ('running', 'ready', 'parked', 'ended')),
    generation  INTEGER NOT NULL DEFAULT 1,
    crashes     INTEGER NOT NULL DEFAULT 0,
    started_at  INTEGER NOT NULL,
    active_ms   INTEGER NOT NULL DEFAULT 0,
    input       TEXT NOT NULL,
    outcome     TEXT
) STRICT;
CREATE UNIQUE INDEX runs_active ON runs (session_key) WHERE state != 'ended';
CREATE INDEX runs_by_session ON runs (session_key);

CREATE TABLE calls (
    run       INTEGER NOT NULL,
    entry_seq INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    id        TEXT NOT NULL,
    name      TEXT NOT NULL,
    state     TEXT NOT NULL CHECK (state IN ('requested', 'started', 'waiting', 'finished')),
    question  TEXT,
    answer    TEXT,
    PRIMARY KEY (run, entry_seq, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE model_calls (
    run  INTEGER NOT NULL,
    n    INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run, n)
) STRICT, WITHOUT ROWID;

-- Values that many requests share, such as a prompt, by their hash. One that holds a session's
-- own words names that session, and goes with it.
CREATE TABLE snapshots (
    hash        TEXT PRIMARY KEY,
    session_key TEXT,
    used_at     INTEGER NOT NULL, -- true to within a day
    body        TEXT NOT NULL
) STRICT;
CREATE INDEX snapshots_by_session ON snapshots (session_key) WHERE session_key IS NOT NULL;

-- Outlives runs and sessions, so that pruning and deleting never lift a spending ceiling.
CREATE TABLE usage (
    day         TEXT NOT NULL,
    model       TEXT NOT NULL,
    session_key TEXT NOT NULL,
    unattended  INTEGER NOT NULL,
    calls       INTEGER NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost        REAL NOT NULL,
    PRIMARY KEY (day, model, session_key, unattended)
) STRICT, WITHOUT ROWID;

CREATE TABLE cooldowns (
    scope    TEXT PRIMARY KEY,
    until    INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    cause    TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What an agent may run without asking. The agent '*' is every agent, and a rule is JSON.
CREATE TABLE allowlist (
    agent    TEXT NOT NULL,
    rule     TEXT NOT NULL,
    added_at INTEGER NOT NULL,
    PRIMARY KEY (agent, rule)
) STRICT;

-- A session that another has given a task. It stays in its parent's tree after it has reported.
CREATE TABLE subagents (
    id         TEXT PRIMARY KEY, -- of the input that holds the task
    child_key  TEXT NOT NULL UNIQUE,
    parent_key TEXT NOT NULL,
    run_id     TEXT NOT NULL, -- that made it
    origin     TEXT NOT NULL, -- that run, or if a report started that one, the origin of the report
    depth      INTEGER NOT NULL,
    state      TEXT NOT NULL CHECK (state IN ('working', 'reported', 'stopped')),
    report     TEXT -- while it works: the input that its parent will get, without the result
) STRICT;
CREATE INDEX subagents_by_origin ON subagents (parent_key, origin);
CREATE INDEX subagents_working ON subagents (parent_key) WHERE state = 'working';

-- What is to be sent to chats. chat is the JSON of a route without its message. A row that has been
-- sent keeps only what is needed to recognise a repeat.
CREATE TABLE outbox (
    n          INTEGER PRIMARY KEY AUTOINCREMENT,
    key        TEXT UNIQUE,
    run_id     TEXT NOT NULL,
    chat       TEXT NOT NULL,
    digest     TEXT NOT NULL, -- of the text
    state      TEXT NOT NULL CHECK (state IN ('pending', 'sent', 'failed')),
    created_at INTEGER NOT NULL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    next_at    INTEGER NOT NULL DEFAULT 0,
    error      TEXT NOT NULL DEFAULT '',
    sent_parts INTEGER NOT NULL DEFAULT 0,
    body       TEXT NOT NULL,
    parts      TEXT -- fixed at the first attempt, so that sent_parts keeps its meaning
) STRICT;
CREATE INDEX outbox_open ON outbox (state, chat, n) WHERE state != 'sent';
CREATE INDEX outbox_by_run ON outbox (run_id);

-- The message that shows a run's reply while it is being written.
CREATE TABLE previews (
    run_id     TEXT PRIMARY KEY,
    chat       TEXT NOT NULL,
    message_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- A stranger who was given a code, or, once code is NULL, a sender who has been approved.
CREATE TABLE pairings (
    channel TEXT NOT NULL,
    account TEXT NOT NULL,
    sender  TEXT NOT NULL,
    name    TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    code    TEXT UNIQUE,
    owner   INTEGER NOT NULL DEFAULT 0,
    since   INTEGER NOT NULL,
    PRIMARY KEY (channel, account, sender)
) STRICT, WITHOUT ROWID;

-- What was said in a group since the agent was last addressed there.
CREATE TABLE overheard (
    n           INTEGER PRIMARY KEY AUTOINCREMENT,
    session_key TEXT NOT NULL,
    key         TEXT NOT NULL,
    line        TEXT NOT NULL,
    UNIQUE (session_key, key)
) STRICT;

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

-- What has been brought over from another program, so that doing so again repeats nothing, and can
-- tell a change made here from one made there. The values are the migrate package's.
CREATE TABLE imported (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The usage of all sessions together. Ceilings and totals read it, so their cost does not follow the
-- number of sessions, and it is never pruned.
CREATE TABLE spending (
    day         TEXT NOT NULL,
    model       TEXT NOT NULL,
    unattended  INTEGER NOT NULL,
    calls       INTEGER NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost        REAL NOT NULL,
    PRIMARY KEY (day, model, unattended)
) STRICT, WITHOUT ROWID;
