-- What has been brought over from another program, so that doing so again repeats nothing, and can
-- tell a change made here from one made there. The values are the migrate package's.
CREATE TABLE imported (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;
