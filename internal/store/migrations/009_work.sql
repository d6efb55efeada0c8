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


-- Background commands.


-- Undo.
