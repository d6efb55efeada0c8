package jsonl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

// File is a transcript that has been read and repaired.
type File struct {
	ID      string
	Entries []transcript.Entry // their Seq counts from 1
	Repairs []Repair
}

// Repair is one thing that was wrong with a file, and what was done about it.
type Repair struct {
	Line int    `json:"line"`
	What string `json:"what"`
}

// Messages counts the file's messages.
func (f File) Messages() (n int) {
	for _, e := range f.Entries {
		if e.Message != nil {
			n++
		}
	}
	return n
}

// line is one line that is whole JSON.
type line struct {
	gjson.Result
	number int
}

type reader struct {
	convert    func(image []byte) (llm.Block, error)
	File                        // its Entries are those that have not been emitted yet
	last       transcript.Entry // the newest entry, even if it has been emitted
	seqByID    map[string]int64 // by entry id; a dropped entry has the Seq of the next one
	open       []openCall       // the calls of the last assistant message
	unanswered map[string]bool  // the ids of those that have no result yet
	seed       maphash.Seed
}

// Read returns the branch of a transcript that the conversation went on from. It fails only if the file holds no
// conversation at all or exceeds a limit.
func Read(ctx context.Context, from io.ReadSeeker) (File, error) {
	lines, err := decode(from)
	if err != nil {
		return File{}, err
	}
	var entries []transcript.Entry
	file, err := Stream(ctx, lines, func(e transcript.Entry) error {
		entries = append(entries, e)
		return nil
	})
	if err != nil {
		return File{}, err
	}
	file.Entries = entries
	return file, nil
}

func (r *reader) repair(number int, format string, args ...any) {
	r.Repairs = append(r.Repairs, Repair{Line: number, What: texts.Line(fmt.Sprintf(format, args...), 300)})
}

// isObject reports whether raw is a JSON object. It uses encoding/json because that limits the depth of nesting.
func isObject(raw string) bool { return strings.HasPrefix(raw, "{") && json.Valid([]byte(raw)) }

// splitJoinedLines separates the unfinished line of a writer that crashed from the entry that the next writer appended
// to it.
func splitJoinedLines(raw string) []string {
	for _, start := range []string{`{"type":"message"`, `{"id":"`} {
		if i := strings.LastIndex(raw, start); i > 0 && isObject(raw[i:]) && gjson.Get(raw[i:], "parentId").Exists() {
			return []string{raw[:i], raw[i:]}
		}
	}
	return []string{raw}
}

func (r *reader) add(l line) {
	e := transcript.New()
	if id := strings.Clone(l.Get("id").String()); id != "" && r.seqByID[id] == 0 {
		e.ID = id // a copy, so that the map does not keep the whole line alive
	}
	if at, err := time.Parse(time.RFC3339, l.Get("timestamp").Str); err == nil && at.UTC().Year() > 0 && at.UTC().Year() < 10000 {
		e.Time = at.UTC()
	}

	keep := true
	switch kind := strings.ToLower(strings.TrimSpace(l.Get("type").Str)); {
	case kind == "message" && roleOf(l) != "":
		keep = r.readMessage(l, &e)
	case kind == "compaction":
		keep = r.readCompaction(l, &e)
	case kind == "reset":
		r.closeCalls()
		e.Compaction = &transcript.Compaction{FirstKept: cmp.Or(r.seqByID[l.Get("firstKeptEntryId").String()], r.nextSeq())}
	case l.Get("customType").Str == trimType:
		var data trimData
		if keep = json.Unmarshal([]byte(l.Get("data").Raw), &data) == nil; keep {
			r.seqByID[e.ID] = r.nextSeq()
			data.From, data.To = r.seqByID[data.FromID], r.seqByID[data.ToID]
			e.Trim = &data.Trim
		} else {
			r.repair(l.number, "dropped a record of shortened messages that cannot be read, so they count in full again")
		}
	default:
		r.reportUnread(l, kind)
		e.Foreign = json.RawMessage(l.Raw)
	}
	if r.seqByID[e.ID] = r.nextSeq(); keep {
		r.append(e)
	}
}

// reportUnread reports an unknown line that may hold part of the conversation. Other unknown lines are only
// bookkeeping.
func (r *reader) reportUnread(l line, kind string) {
	const fate = "kept for export, but the model will not see it"
	switch {
	case kind == "message":
		r.repair(l.number, "a message with the unknown role %q is %s", texts.Head(l.Get("message.role").String(), 40), fate)
	case kind == "":
		r.repair(l.number, "an entry with no type is %s", fate)
	case kind == "custom_message", kind == "branch_summary", l.Get("message.role").Exists():
		r.repair(l.number, "an entry of the type %q is %s", texts.Head(kind, 40), fate)
	}
}

func (r *reader) nextSeq() int64 { return r.last.Seq + 1 }

func (r *reader) append(e transcript.Entry) {
	e.Seq = r.nextSeq()
	r.Entries, r.last = append(r.Entries, e), e
}

func (r *reader) readCompaction(l line, e *transcript.Entry) bool {
	c := &transcript.Compaction{
		Summary:      strings.TrimSpace(l.Get("summary").Str),
		TokensBefore: int(l.Get("tokensBefore").Int()), TokensAfter: int(l.Get("details.tokensAfter").Int()),
		Searchable: l.Get("details.searchable").Bool(),
	}
	if c.Summary == "" {
		r.repair(l.number, "dropped a compaction that has no summary, so the messages before it count again")
		return false
	}
	r.closeCalls()
	r.seqByID[e.ID] = r.nextSeq()
	if c.FirstKept = r.seqByID[l.Get("firstKeptEntryId").String()]; c.FirstKept == 0 {
		r.repair(l.number, "the first entry that this compaction keeps is missing, so it keeps none")
		c.FirstKept = r.nextSeq()
	}
	c.Request = r.readBlocks(l.number, l.Get("details.request"))
	e.Compaction = c
	return true
}
