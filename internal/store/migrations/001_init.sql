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
