-- Grants and the mark of untrusted text.

ALTER TABLE transcripts ADD COLUMN untrusted TEXT NOT NULL DEFAULT ''; -- where its first untrusted text came from
ALTER TABLE transcripts ADD COLUMN untrusted_from INTEGER NOT NULL DEFAULT 0; -- the first entry that may hold it, or 0 if unknown
ALTER TABLE asides ADD COLUMN untrusted TEXT NOT NULL DEFAULT '';

-- A folder, host or chat that has been opened: for one transcript, or if that is 0, for an agent.
CREATE TABLE grants (
    transcript INTEGER NOT NULL,
    agent      TEXT NOT NULL,
    kind       TEXT NOT NULL,
    target     TEXT NOT NULL,
    named      INTEGER NOT NULL, -- the owner named this host in a message, and was not asked
    added_at   INTEGER NOT NULL,
    PRIMARY KEY (transcript, agent, kind, target)
) STRICT, WITHOUT ROWID;

-- The digests of web addresses that came from outside, and so carry nothing that a model has put in them.
CREATE TABLE given_addresses (
    digest      BLOB NOT NULL,
    session_key TEXT NOT NULL,
    given_at    INTEGER NOT NULL,
    PRIMARY KEY (digest, session_key)
) STRICT, WITHOUT ROWID;
CREATE INDEX given_addresses_by_session ON given_addresses (session_key);

-- The memory files that a marked session has written to.
CREATE TABLE marked_notes (
    path   TEXT PRIMARY KEY,
    source TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Earlier formats kept no mark, so it is worked out from the entries. They are searched as text, since one may be damaged.
UPDATE transcripts SET untrusted = coalesce((SELECT source FROM (SELECT CASE
        WHEN instr(body, '<<<UNTRUSTED ') OR instr(body, 'EXTERNAL_UNTRUSTED_CONTENT') THEN 'text from outside'
        WHEN instr(body, '"audience":"guests"') OR instr(body, '(guest, id ') THEN 'a guest''s words'
        WHEN instr(body, '[Forwarded') THEN 'a forwarded message'
        WHEN NOT json_valid(body) THEN NULL
        WHEN body ->> '$.message.toolName' GLOB '*__*' THEN 'the result of a server''s tool'
        WHEN (session_key GLOB '*:group:*' OR session_key GLOB '*:channel:*') AND instr(body, '[in answer to: ') THEN 'a guest''s words'
        WHEN (session_key GLOB '*:group:*' OR session_key GLOB '*:channel:*' OR session_key GLOB '*:direct:*')
            AND body ->> '$.message.role' = 'user' AND body -> '$.audience' IS NULL THEN 'a guest''s words'
    END AS source FROM entries WHERE transcript = transcripts.n) WHERE source IS NOT NULL LIMIT 1), '');

-- The mark passes between sub-agents and their parents, and to the jobs that a marked session made.
WITH RECURSIVE marked (key) AS (
    SELECT key FROM sessions JOIN transcripts ON n = transcript WHERE untrusted != ''
    UNION SELECT child_key FROM marked JOIN subagents ON parent_key = key
    UNION SELECT parent_key FROM marked JOIN subagents ON child_key = key
        WHERE (SELECT min(created_at) FROM transcripts WHERE session_key = child_key)
            >= (SELECT max(created_at) FROM transcripts WHERE session_key = parent_key))
UPDATE transcripts SET untrusted = 'text from outside'
    WHERE untrusted = '' AND n IN (SELECT transcript FROM sessions WHERE key IN marked);
UPDATE jobs SET body = json_set(body, '$.creator.untrusted', 'text from outside')
    WHERE CASE WHEN json_valid(body) THEN body -> '$.creator' IS NOT NULL
        AND EXISTS (SELECT 1 FROM transcripts WHERE session_key = body ->> '$.sessionKey' AND untrusted != '') END;
UPDATE asides SET untrusted = 'text from outside' WHERE instr(line, '<<<UNTRUSTED ') OR instr(line, '(guest, id ');
UPDATE inputs SET message = json_set(message, '$.untrusted', 'text from outside')
    WHERE run_id IS NULL AND json_valid(message)
        AND (instr(message, '<<<UNTRUSTED ') OR instr(message, '(guest, id ') OR instr(message, '[Forwarded'));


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

