CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- A file or a transcript. The stamp and the digest tell whether it has changed.
CREATE TABLE sources (
    name    TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    stamp   BLOB NOT NULL,
    digest  TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX sources_by_session ON sources (session) WHERE session != '';

-- An id is never used again, and a passage's text never changes.
CREATE TABLE passages (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    source   TEXT NOT NULL,
    position INTEGER NOT NULL,
    first    INTEGER NOT NULL, -- first and last are lines of a file, or the number of an entry
    last     INTEGER NOT NULL,
    day      TEXT NOT NULL,    -- the date that a note gives, or ''
    time     INTEGER NOT NULL, -- when it was said or its file was saved, in Unix milliseconds
    role     TEXT NOT NULL,
    owners   INTEGER NOT NULL, -- it is the owner's own message
    private  INTEGER NOT NULL, -- it is in a group's session, but the group has not seen it
    heading  TEXT NOT NULL,
    hash     TEXT NOT NULL,
    text     TEXT NOT NULL,
    tokens   TEXT NOT NULL
);
CREATE INDEX passages_by_source ON passages (source, position);
CREATE INDEX passages_by_date ON passages (day, time);
CREATE INDEX passages_by_hash ON passages (hash);

-- The tokens come ready made, between spaces. secure-delete leaves no trace of deleted words.
CREATE VIRTUAL TABLE words USING fts5 (tokens, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '+'");
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

-- maker stands for the model, and for its endpoint if it has one. No id is used twice, here or in passages, so a
-- cache needs to read only the rows after its last.
CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, hash TEXT NOT NULL, maker TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (hash, maker));
