CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- A file or a transcript. The stamp and the digest tell whether it has changed.
CREATE TABLE sources (
    name    TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    stamp   BLOB NOT NULL,
    digest  TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX sources_by_session ON sources (session) WHERE session != '';

-- first and last are lines of a file, or the number of an entry.
CREATE TABLE passages (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL,
    first  INTEGER NOT NULL,
    last   INTEGER NOT NULL,
    label  TEXT NOT NULL,
    hash   TEXT NOT NULL,
    text   TEXT NOT NULL,
    tokens TEXT NOT NULL
);
CREATE INDEX passages_by_source ON passages (source, first);
CREATE INDEX passages_by_hash ON passages (hash);

-- The tokens come ready made, between spaces. secure-delete leaves no trace of deleted words.
CREATE VIRTUAL TABLE words USING fts5 (tokens, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '+'");
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

-- maker stands for the model, and for its endpoint if it has one. No id is used twice, here or in passages, so a
-- cache needs to read only the rows after its last.
CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, hash TEXT NOT NULL, maker TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (hash, maker));
