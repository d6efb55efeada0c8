PRAGMA page_size = 8192;
PRAGMA auto_vacuum = FULL;
BEGIN;

-- The contents of files and the targets of links, by their SHA-256, in encrypted parts of up to 1 MiB.
CREATE TABLE contents (
    hash BLOB NOT NULL,
    part INTEGER NOT NULL,
    data BLOB,
    UNIQUE (hash, part)
);

-- The folders that commands work in. version changes whenever one of the tree's listings does.
CREATE TABLE trees (
    id      INTEGER PRIMARY KEY,
    root    TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL,
    used_at INTEGER NOT NULL
);

-- What each folder of a tree held at the last scan.
CREATE TABLE listings (
    tree    INTEGER NOT NULL REFERENCES trees ON DELETE CASCADE,
    path    TEXT NOT NULL,
    listing BLOB NOT NULL,
    UNIQUE (tree, path)
);

CREATE TABLE turns (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    run       TEXT NOT NULL,
    session   TEXT NOT NULL,
    workspace TEXT NOT NULL,
    request   TEXT NOT NULL,
    attended  INTEGER NOT NULL,
    began_at  INTEGER NOT NULL,
    status    TEXT NOT NULL DEFAULT 'done' CHECK (status IN ('done', 'undoing', 'undone', 'redoing')),
    status_at INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX turns_by_run ON turns (run);

-- undone marks the changes that a redo makes again. written_at is when a file tool or an undo last wrote the path.
CREATE TABLE changes (
    turn       INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    path       TEXT NOT NULL,
    old        BLOB NOT NULL,
    new        BLOB NOT NULL,
    undone     INTEGER NOT NULL DEFAULT 0,
    written_at INTEGER NOT NULL,
    PRIMARY KEY (turn, path)
) WITHOUT ROWID;
CREATE INDEX changes_by_time ON changes (written_at) WHERE written_at > 0;

-- What a turn did, or may have done, that was not recorded. A turn with no changes is offered only if it has a gap
-- that is serious.
CREATE TABLE gaps (
    turn    INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    path    TEXT NOT NULL,
    reason  TEXT NOT NULL,
    serious INTEGER NOT NULL,
    PRIMARY KEY (turn, reason, path)
) WITHOUT ROWID;

-- The tool calls in progress, and those that a crash cut off. roots is a list with a NUL after each item.
CREATE TABLE calls (
    id       TEXT PRIMARY KEY,
    turn     INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    roots    BLOB NOT NULL,
    began_at INTEGER NOT NULL
) WITHOUT ROWID;

-- The single paths that a call in progress may change, as they were before it.
CREATE TABLE call_paths (
    call TEXT NOT NULL REFERENCES calls ON DELETE CASCADE,
    path TEXT NOT NULL,
    old  BLOB NOT NULL,
    PRIMARY KEY (call, path)
) WITHOUT ROWID;

PRAGMA user_version = 1;
COMMIT;
