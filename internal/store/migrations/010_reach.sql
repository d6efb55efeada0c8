-- What the owner has taken back, so that restoring an older backup does not give it again.
CREATE TABLE withdrawals (
    kind     TEXT NOT NULL,
    name     TEXT NOT NULL,
    given_at INTEGER NOT NULL, -- when what was taken back had been given
    PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID;

-- A title now names an attached file, where it used to quote the start of it.
UPDATE transcripts SET title = iif(words = '', name, words || ' (' || name || ')')
    FROM (SELECT n AS quoting, words, substr(rest, 1, instr(rest || ']', ']') - 1) AS name
        FROM (SELECT n, rtrim(substr(title, 1, instr(title, '[Attached file: ') - 1)) AS words,
                substr(title, instr(title, '[Attached file: ') + 16) AS rest
            FROM transcripts WHERE instr(title, '[Attached file: ')))
    WHERE n = quoting;
