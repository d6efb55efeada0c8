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
