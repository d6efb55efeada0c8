-- Grants and the mark of untrusted text.


-- Secrets, and the hosts that commands reached.
CREATE TABLE secrets (
    name   TEXT PRIMARY KEY,
    value  TEXT NOT NULL,
    hosts  TEXT NOT NULL, -- separated by spaces
    set_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE host_uses (
    session_key TEXT NOT NULL,
    host        TEXT NOT NULL,
    reached     INTEGER NOT NULL,
    blocked     INTEGER NOT NULL,
    last_at     INTEGER NOT NULL,
    PRIMARY KEY (session_key, host)
) STRICT;


-- Background commands. holder names the lock of the process that runs one, and origin is the input that its chain of
-- wakes began with. body is the whole record, and input is what its end wakes the session with.
CREATE TABLE background_commands (
    id          TEXT PRIMARY KEY,
    started_at  INTEGER NOT NULL,
    session_key TEXT NOT NULL DEFAULT '',
    holder      TEXT NOT NULL DEFAULT '',
    state       TEXT NOT NULL DEFAULT '',
    pending     TEXT NOT NULL DEFAULT '',
    origin      TEXT NOT NULL DEFAULT '',
    body        TEXT NOT NULL DEFAULT '{}',
    input       TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE INDEX background_commands_open ON background_commands (session_key) WHERE (state = 'running' OR pending != '');


-- Undo.
