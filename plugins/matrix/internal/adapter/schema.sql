CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

CREATE TABLE IF NOT EXISTS rooms (
  id         TEXT PRIMARY KEY,
  joined     INTEGER NOT NULL DEFAULT 0, -- a committed batch has shown the bot in it
  encrypted  INTEGER NOT NULL DEFAULT 0, -- never unset, whatever the homeserver says later
  recipients TEXT NOT NULL DEFAULT '{}', -- who has the key that the bot now encrypts with, as a JSON object by id
  successor  TEXT NOT NULL DEFAULT '',
  peer       TEXT NOT NULL DEFAULT '', -- the other member, when it was last used as a direct room
  used       INTEGER NOT NULL DEFAULT 0
) STRICT;

-- A sync shows an invitation only once.
CREATE TABLE IF NOT EXISTS invitations (
  room    TEXT PRIMARY KEY,
  inviter TEXT NOT NULL,
  direct  INTEGER NOT NULL
) STRICT;

-- The messages of direct rooms, whose routes name only a person, and the messages that have buttons.
CREATE TABLE IF NOT EXISTS messages (
  id      TEXT PRIMARY KEY,
  room    TEXT NOT NULL,
  buttons TEXT NOT NULL,
  stored  INTEGER NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS messages_by_age ON messages (stored);

CREATE TABLE IF NOT EXISTS undecrypted (
  id       TEXT NOT NULL,
  room     TEXT NOT NULL,
  event    TEXT NOT NULL,
  stored   INTEGER NOT NULL,
  reported INTEGER NOT NULL DEFAULT 0,
  UNIQUE (room, id)
) STRICT;
