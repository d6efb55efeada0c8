package migrate

import (
	"cmp"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"chela/internal/core/transcript/jsonl"
	"chela/internal/core/work"
)

// listStoredTranscripts lists the transcripts as OpenClaw 2026.9.6 stores them: the current ones, the earlier ones of
// each session, and those that a reset has archived.
func (s *source) listStoredTranscripts(agent string) (all []conversation, err error) {
	name, keys, ids := agentDatabase(agent), map[string]bool{}, map[string]bool{}
	note := func(c conversation) {
		if !keys[c.key] {
			c = asArchivedSession(agent, c)
		}
		if !ids[c.id] {
			all, ids[c.id] = append(all, c), true
		}
	}
	earlier := func(row []string) conversation {
		return conversation{id: row[0], key: work.SessionKey(agent, row[1]), label: "the transcript " + row[0], updated: millis(number(row[2]))}
	}
	_, nodesErr := s.rows(name, "session_nodes", `SELECT session_key, current_session_id, entry_json, updated_at, archived_at
		FROM session_nodes ORDER BY length(session_key), session_key`, func(row []string) error {
		c := sessionOf(agent, row[0], row[2])
		c.id, c.updated, c.archived = row[1], millis(number(row[3])), millis(number(row[4]))
		if !c.entry.Get("sessionId").Exists() && gjson.Valid(row[2]) { // the row is no live session, and only groups old transcripts
			c.archived = c.updated
		}
		all, keys[c.key], ids[c.id] = append(all, c), true, true
		return nil
	})
	_, windowsErr := s.rows(name, "session_windows", `SELECT session_id, session_key, updated_at FROM session_windows ORDER BY created_at`,
		func(row []string) error { note(earlier(row)); return nil })
	for i := range all {
		all[i].version, all[i].lines = s.transcriptLines(agent, all[i].id)
	}
	_, archivesErr := s.rows(name, "session_transcript_archives", `SELECT session_id, session_key, created_at, generation
		FROM session_transcript_archives WHERE reason = 'reset' ORDER BY created_at DESC`, func(row []string) error {
		c := earlier(row)
		c.version, c.lines = row[3], func(each func(string) error) error {
			_, err := s.rows(name, "session_transcript_archives",
				`SELECT encoding, archive_blob FROM session_transcript_archives WHERE session_id = ? AND generation = ?`, func(blob []string) error {
					if blob[0] == "zstd" {
						return eachZstdLine(strings.NewReader(blob[1]), each)
					}
					return eachLine(strings.NewReader(blob[1]), each, func() {})
				}, row[0], row[3])
			return err
		}
		note(c)
		return nil
	})
	return all, cmp.Or(nodesErr, windowsErr, archivesErr)
}

func number(column string) int64 {
	n, _ := strconv.ParseInt(column, 10, 64) // NULL is 0
	return n
}

// transcriptLines returns a transcript's version and lines. They come from its rows, or from the cold archive that an
// idle transcript has been moved to.
func (s *source) transcriptLines(agent, id string) (stamp string, lines jsonl.Lines) {
	name := agentDatabase(agent)
	_, coldErr := s.rows(name, "session_transcript_cold_archives",
		`SELECT archive_name, storage FROM session_transcript_cold_archives WHERE session_id = ?`, func(row []string) error {
			stamp, lines = row[0], s.coldLines(agent, id, row[0], row[1])
			return nil
		}, id)
	if lines != nil {
		return stamp, lines
	}
	_, err := s.rows(name, "transcript_events", `SELECT seq || ' ' || created_at FROM transcript_events WHERE session_id = ? ORDER BY seq DESC LIMIT 1`,
		func(row []string) error { stamp = row[0]; return nil }, id)
	if err = errors.Join(coldErr, err); err != nil {
		return "unread", func(func(string) error) error { return err }
	} else if stamp == "" {
		return "", noLines
	}
	return stamp, func(each func(string) error) error {
		var decoder *zstd.Decoder
		_, err := s.rows(name, "transcript_events", `SELECT event_json, event_zstd FROM transcript_events WHERE session_id = ? ORDER BY seq`,
			func(row []string) (err error) {
				if row[1] == "" {
					return each(row[0])
				}
				if decoder == nil {
					if decoder, err = newDecoder(nil); err != nil {
						return err
					}
				}
				unpacked, err := decoder.DecodeAll([]byte(row[1]), nil)
				if err != nil {
					return each("damaged") // this entry is reported as damaged, and the others are still read
				}
				return each(string(unpacked))
			}, id)
		if decoder != nil {
			decoder.Close()
		}
		return err
	}
}

// coldLines reads a transcript from a cold archive, in which each line is a row of one of several tables.
func (s *source) coldLines(agent, id, archive, storage string) jsonl.Lines {
	return func(each func(string) error) error {
		unwrap := func(record string) error {
			if gjson.Get(record, "kind").Str != "event" {
				return nil
			}
			return each(gjson.Get(record, "row.event_json").Str)
		}
		if storage == "sqlite" {
			_, err := s.rows(agentDatabase(agent), "session_transcript_cold_archives",
				`SELECT archive_blob FROM session_transcript_cold_archives WHERE session_id = ?`,
				func(row []string) error { return eachZstdLine(strings.NewReader(row[0]), unwrap) }, id)
			return err
		}
		file, err := s.open(filepath.Join("agents", agent, "sessions", "cold", filepath.Base(archive)))
		if err != nil {
			return err
		}
		defer file.Close()
		return eachZstdLine(file, unwrap)
	}
}
