-- What the spending ceilings need beyond the known cost.
ALTER TABLE spending ADD COLUMN unpriced_tokens INTEGER NOT NULL DEFAULT 0; -- of models with no known price
ALTER TABLE spending ADD COLUMN assumed_cost REAL NOT NULL DEFAULT 0;       -- what ceilings count for those tokens
ALTER TABLE spending ADD COLUMN guest_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN guest_cost REAL NOT NULL DEFAULT 0;         -- known and assumed together

-- The ids of chat commands that have begun to act, so that a message which is delivered again after a crash does not act twice.
CREATE TABLE commands (
    id         TEXT PRIMARY KEY,
    started_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- How often a session's lock was taken from a suspended process. The count is part of the lock's name.
CREATE TABLE lock_epochs (
    session_key TEXT PRIMARY KEY,
    epoch       INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- A sender now says whether it is local, which used to follow from the name of its channel.
UPDATE jobs SET body = json_set(body, '$.creator.from.local', json('true'))
    WHERE body ->> '$.creator.from.owner' AND body ->> '$.creator.from.channel' IN ('cli', 'webchat', 'api', 'acp');
UPDATE runs SET input = json_set(input, '$.from.local', json('true'))
    WHERE state != 'ended' AND input ->> '$.from.owner' AND input ->> '$.from.channel' IN ('cli', 'webchat', 'api', 'acp');
UPDATE inputs SET envelope = json_set(envelope, '$.from.local', json('true'))
    WHERE run_id IS NULL AND envelope ->> '$.from.owner' AND envelope ->> '$.from.channel' IN ('cli', 'webchat', 'api', 'acp');
UPDATE subagents SET report = json_set(report, '$.from.local', json('true'))
    WHERE report ->> '$.from.owner' AND report ->> '$.from.channel' IN ('cli', 'webchat', 'api', 'acp');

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

-- What a provider's errors have shown that a model does not take on one key.
CREATE TABLE key_limits (
    scope  TEXT PRIMARY KEY,
    until  INTEGER NOT NULL,
    limits TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The wait of a parked run now names its kind and always has a deadline, and every answer is an object.
UPDATE calls SET question = CASE
        WHEN question -> '$.approval' IS NOT NULL THEN json_set(question, '$.kind', 'approval', '$.until', question ->> '$.approval.expiresAt')
        WHEN question -> '$.tool' IS NOT NULL THEN json_set(json_remove(question, '$.waitsFor'), '$.kind', 'client')
        ELSE json_set(question, '$.kind', 'input')
    END
    WHERE state = 'waiting' AND json_valid(question);
UPDATE calls SET answer = json_object('content', json(answer)) WHERE state != 'finished' AND answer LIKE '[%' AND json_valid(answer);
