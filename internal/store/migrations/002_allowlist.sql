-- What an agent may run without asking. The agent '*' is every agent, and a rule is JSON.
CREATE TABLE allowlist (
    agent    TEXT NOT NULL,
    rule     TEXT NOT NULL,
    added_at INTEGER NOT NULL,
    PRIMARY KEY (agent, rule)
) STRICT;
