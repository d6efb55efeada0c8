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
