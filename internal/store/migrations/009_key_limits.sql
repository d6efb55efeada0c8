-- What a provider's errors have shown that a model does not take on one key.
CREATE TABLE key_limits (
    scope  TEXT PRIMARY KEY,
    until  INTEGER NOT NULL,
    limits TEXT NOT NULL
) STRICT, WITHOUT ROWID;
