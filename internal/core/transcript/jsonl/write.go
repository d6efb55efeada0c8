// Package jsonl reads and writes transcripts in OpenClaw's format: a header line, then one entry a
// line, each naming its parent.
package jsonl

import (
	"encoding/json"
	"io"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

const (
	formatVersion = 3
	trimType      = "chela:trim"
)

// trimData is a transcript.Trim with entry ids in place of positions, since a reader may add or drop entries.
type trimData struct {
	transcript.Trim
	FromID string `json:"fromId,omitempty"`
	ToID   string `json:"toId"`
}

// compactionDetails holds what OpenClaw's compaction entry has no field for.
type compactionDetails struct {
	Request     []llm.Block `json:"request,omitempty"`
	TokensAfter int         `json:"tokensAfter,omitempty"`
	Searchable  bool        `json:"searchable,omitempty"`
}

// Writer writes one transcript.
type Writer struct {
	encoder *json.Encoder
	ids     []string // indexed by Seq, which counts from 1
}

// NewWriter writes the header. Write must then be given every entry, in order.
func NewWriter(w io.Writer, sessionID string, created time.Time) (*Writer, error) {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	header := struct {
		Type      string `json:"type"`
		Version   int    `json:"version"`
		ID        string `json:"id"`
		Timestamp string `json:"timestamp"`
	}{"session", formatVersion, sessionID, formatTime(created)}
	return &Writer{encoder: encoder, ids: []string{""}}, encoder.Encode(header)
}

// Write writes the next entry.
func (w *Writer) Write(e transcript.Entry) error {
	line := map[string]any{}
	var parent any
	if len(w.ids) > 1 {
		parent = w.ids[len(w.ids)-1]
	}
	w.ids = append(w.ids, e.ID)

	switch c := e.Compaction; {
	case e.Message != nil:
		m := *e.Message
		m.Content = append([]llm.Block{}, m.Content...)
		line["type"], line["message"] = "message", m
	case c != nil && c.Summary == "":
		line["type"] = "reset"
	case c != nil:
		line["type"], line["summary"], line["tokensBefore"] = "compaction", c.Summary, c.TokensBefore
		line["firstKeptEntryId"], line["details"] = w.id(c.FirstKept), compactionDetails{Request: c.Request, TokensAfter: c.TokensAfter, Searchable: c.Searchable}
	case e.Trim != nil:
		line["type"], line["customType"] = "custom", trimType
		line["data"] = trimData{Trim: *e.Trim, FromID: w.id(e.Trim.From), ToID: w.id(e.Trim.To)}
	default:
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(e.Foreign, &fields); err != nil {
			return err
		}
		for name, value := range fields {
			line[name] = value
		}
	}
	line["id"], line["parentId"], line["timestamp"] = e.ID, parent, formatTime(e.Time)
	return w.encoder.Encode(line)
}

// id returns the id of the entry at seq, or of the entry being written if seq is later.
func (w *Writer) id(seq int64) string { return w.ids[min(max(seq, 0), int64(len(w.ids)-1))] }

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
