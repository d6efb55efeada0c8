package jsonl

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/core/picture"
	"chela/internal/core/transcript"
)

// Lines calls each with every line of a transcript, from its start, and stops at an error.
type Lines func(each func(line string) error) error

// Stream is Read for a transcript of any size. It goes through lines twice, keeps only ids in
// between, and hands each entry to emit in place of returning it.
func Stream(ctx context.Context, lines Lines, emit func(transcript.Entry) error) (File, error) {
	r := &reader{seqByID: map[string]int64{}, unanswered: map[string]bool{}, seed: maphash.MakeSeed()}
	r.convert = func(image []byte) (llm.Block, error) { return picture.Convert(ctx, image) }
	links, err := r.link(lines)
	if err != nil {
		return File{}, err
	}
	branch, messages := r.liveBranch(links), 0
	flush := func() error {
		if err := ctx.Err(); err != nil { // the conversion of a picture may have been cancelled
			return err
		}
		messages += r.Messages()
		for _, e := range r.Entries {
			if err := emit(e); err != nil {
				return err
			}
		}
		r.Entries = nil
		return nil
	}
	number := 0
	err = lines(func(raw string) error {
		for number++; len(branch) > 0 && branch[0].number == number; branch = branch[1:] {
			at := branch[0]
			if at.end > len(raw) || maphash.String(r.seed, raw[at.start:at.end]) != at.hash {
				return errChanged
			}
			r.add(line{gjson.Parse(raw[at.start:at.end]), number})
		}
		return flush()
	})
	if err == nil && len(branch) > 0 {
		err = errChanged
	}
	if r.closeCalls(); err == nil {
		err = flush()
	}
	if err == nil && messages == 0 && (r.ID == "" || len(r.Repairs) > 0) {
		err = errors.New("it has no messages in OpenClaw's transcript format, which is one JSON object a line")
	}
	slices.SortStableFunc(r.Repairs, func(a, b Repair) int { return a.Line - b.Line })
	return r.File, err
}

// These limits bound memory. A limit on the file's size would not, since a line of two bytes takes about 100 bytes of
// memory.
const (
	maxEntries     = 2_000_000
	maxBrokenLines = 50_000
)

var errChanged = errors.New("it was rewritten while it was being read; try again")

// link records where an entry is in the file and which entry it follows.
type link struct {
	number, start, end int
	parent             int  // index of the entry before it on its branch, or -1
	side               bool // a side entry, which the conversation does not go on from
	hash               uint64
}

// link finds each entry's parent. If the parent is missing, the previous entry is used.
func (r *reader) link(lines Lines) (links []link, err error) {
	byID, number := map[string]int{}, 0
	err = lines(func(raw string) error {
		number++
		for _, object := range r.objects(number, raw) {
			field := gjson.GetMany(object, "type", "id", "parentId", "appendMode")
			kind, id, parent := field[0].Str, strings.Clone(field[1].String()), field[2].String()
			if kind == "session" {
				r.ID = id
				continue
			}
			start := strings.Index(raw, object)
			l := link{number, start, start + len(object), len(links) - 1, field[3].Str == "side", maphash.String(r.seed, object)}
			if earlier, twice := byID[id]; twice && links[earlier].hash == l.hash {
				r.repair(number, "dropped a repeat of line %d", links[earlier].number)
				continue
			}
			if kind == "leaf" { // a rewind, to an earlier entry or to the very start
				if parent, l.side = gjson.Get(object, "targetId").String(), false; parent == "" {
					l.parent = -1
				}
			}
			if at, ok := byID[parent]; ok {
				l.parent = at
			}
			if id != "" {
				byID[id] = len(links)
			}
			links = append(links, l)
		}
		if len(links) > maxEntries || len(r.Repairs) > maxBrokenLines {
			return fmt.Errorf("it has more than the limit of %d entries, or of %d broken lines; check that it is a transcript, or split it", maxEntries, maxBrokenLines)
		}
		return nil
	})
	return links, err
}

// objects returns the whole JSON objects on a line.
func (r *reader) objects(number int, raw string) (whole []string) {
	if raw = trimLine(raw); isObject(raw) {
		return []string{raw}
	}
	for _, piece := range splitJoinedLines(raw) {
		if piece = trimLine(piece); isObject(piece) {
			whole = append(whole, piece)
		} else if piece != "" {
			r.repair(number, "dropped a line that is cut off or is not a JSON object")
		}
	}
	return whole
}

func trimLine(raw string) string { return strings.Trim(raw, " \t\r\n\x00\x1a\uFEFF") }

func (r *reader) liveBranch(links []link) (branch []link) {
	newest := len(links) - 1
	for newest >= 0 && links[newest].side {
		newest--
	}
	for i := newest; i >= 0; i = links[i].parent {
		branch = append(branch, links[i])
		if skipped := i - 1 - links[i].parent; skipped > 0 {
			r.repair(links[links[i].parent+1].number, "left out a branch that the conversation did not go on from (entries: %d)", skipped)
		}
	}
	slices.Reverse(branch)
	return branch
}
