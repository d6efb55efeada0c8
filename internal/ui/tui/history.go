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
	longestSaved  = 16 << 10 // a longer message can be recalled only until the chat is left
)

// history is the messages that were sent. Its file has a JSON string on each line, and several chats append to it.
type history struct {
	path    string
	entries []string
	back    int // how many entries back the editor is; 0 is the draft
	draft   editor
}

// loadHistory skips what it cannot read, since a chat is of use without it.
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
		_ = atomicfile.Write(path, bytes.Join(lastOf(kept, historyLength), nil), 0o600) // the next chat tries again
	}
	h.entries = lastOf(h.entries, historyLength)
	return h
}

// add remembers a message, and writes it down with its secrets masked.
func (h *history) add(message string, mask func(string) string) error {
	h.back = 0
	if len(h.entries) > 0 && h.entries[len(h.entries)-1] == message {
		return nil
	}
	if h.entries = lastOf(append(h.entries, message), historyLength); h.path == "" || len(message) > longestSaved {
		return nil
	}
	line, _ := json.Marshal(mask(message)) // text always encodes
	err := os.MkdirAll(filepath.Dir(h.path), 0o700)
	if err == nil {
		var file *os.File
		if file, err = os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
			_, err = file.Write(append(line, '\n'))
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		h.path = "" // say so once
	}
	return err
}

// step puts an older message in the editor, or with by negative a newer one, and in the end the draft.
func (h *history) step(e *editor, by int) {
	to := h.back + by
	if to < 0 || to > len(h.entries) {
		return
	}
	if h.back == 0 {
		h.draft = *e
	}
	if h.back = to; to == 0 {
		*e = h.draft
	} else {
		e.set(h.entries[len(h.entries)-to])
	}
}
