-- A message that has been acknowledged and is not an input yet, because its files, or those of an
-- earlier message in its chat, are being downloaded. The body is the channel package's.
CREATE TABLE downloads (
    n           INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE, -- of the input that it becomes
    chat        TEXT NOT NULL,
    session_key TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    body        TEXT NOT NULL
) STRICT;
CREATE INDEX downloads_by_chat ON downloads (chat, n);

-- The earlier ids of chats to which their platform has given a new one.
CREATE TABLE moved_chats (
    n       INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    old_id  TEXT NOT NULL,
    new_id  TEXT NOT NULL,
    UNIQUE (channel, old_id)
) STRICT;
CREATE INDEX moved_chats_by_new_id ON moved_chats (channel, new_id);

CREATE INDEX overheard_by_key ON overheard (key);
