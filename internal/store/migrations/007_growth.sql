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
INSERT INTO spending SELECT day, model, unattended, sum(calls), sum(input), sum(output), sum(cache_read), sum(cache_write), total(cost)
    FROM usage GROUP BY day, model, unattended;

CREATE INDEX sessions_archived ON sessions (archived_at) WHERE archived_at != 0;
