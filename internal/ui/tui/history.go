package tui

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"chela/internal/base/atomicfile"
)

const (
	historyLength = 500
	maxSavedBytes = 16 << 10 // A longer message is not saved, and can be recalled only in this chat.
)

// history holds the messages that were sent. Its file has a JSON string on each line, and several chats may append to it.
type history struct {
	path    string
	entries []string
	offset  int // It counts how many entries back the editor is; 0 is the draft.
	draft   editor
}

// loadHistory reads the history file. It ignores whatever it cannot read, because the chat works without a history.
func loadHistory(path string) *history {
	h := &history{path: path}
	data, _ := os.ReadFile(path)
	var kept [][]byte
	for line := range bytes.Lines(data) {
		var entry string
		if json.Unmarshal(line, &entry) == nil && entry != "" {
			h.entries, kept = append(h.entries, entry), append(kept, line)
		}
	}
	if len(kept) > 2*historyLength {
		_ = atomicfile.Write(path, bytes.Join(lastOf(kept, historyLength), nil), 0o600) // If this fails, the next chat tries again.
	}
	h.entries = lastOf(h.entries, historyLength)
	return h
}

// add adds a message, and appends it to the file with its secrets masked.
func (h *history) add(message string, mask func(string) string) error {
	h.offset = 0
	if len(h.entries) > 0 && h.entries[len(h.entries)-1] == message {
		return nil
	}
	if h.entries = lastOf(append(h.entries, message), historyLength); h.path == "" || len(message) > maxSavedBytes {
		return nil
	}
	line, _ := json.Marshal(mask(message)) // A string always encodes.
	err := os.MkdirAll(filepath.Dir(h.path), 0o700)
	if err == nil {
		var file *os.File
		if file, err = os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
			_, err = file.Write(append(line, '\n'))
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		h.path = "" // Stop saving, so that the error is reported only once.
	}
	return err
}

// step loads an older message into the editor, or a newer one if by is negative. The draft comes after the newest message.
func (h *history) step(e *editor, by int) {
	to := h.offset + by
	if to < 0 || to > len(h.entries) {
		return
	}
	if h.offset == 0 {
		h.draft = *e
	}
	if h.offset = to; to == 0 {
		*e = h.draft
	} else {
		e.set(h.entries[len(h.entries)-to])
	}
}
