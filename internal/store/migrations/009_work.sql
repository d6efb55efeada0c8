-- Grants and the mark of untrusted text.


-- Secrets, and the hosts that commands reached.


-- Background commands.


-- Undo.
