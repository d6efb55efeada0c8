package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

// maxSize bounds one line, one event and one reply.
const maxSize = 64 << 20

// errNoReply is a successful response that no model wrote, such as a proxy's page.
var errNoReply = errors.New("the answer is not a model's reply")

func tooLarge() error {
	return &llm.Error{Kind: llm.Transient, NoRetry: true, Message: fmt.Sprintf("the reply is larger than the limit of %d MiB", maxSize>>20)}
}

// Read decodes a response into reply and calls onLine after each line. Whatever its Content-Type says, the response
// may be server-sent events, JSON lines if the protocol uses them, or one JSON value from a server that does not stream.
func Read(body io.Reader, protocol Protocol, reply *Reply, onLine func()) error {
	s := stream{decoder: protocol.NewDecoder(reply), reply: reply, jsonLines: protocol.JSONLines}
	if protocol.Unframe != nil {
		body = protocol.Unframe(body)
	}
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxSize)
	lines.Split(splitLines())
	for reply.failure == nil && !reply.done && lines.Scan() {
		s.line(lines.Bytes())
		if len(s.pending) > maxSize || max(reply.size, reply.written) > maxSize {
			return tooLarge()
		}
		onLine()
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return tooLarge()
	}
	s.end()
	s.decoder.End()
	switch {
	case reply.failure != nil:
		return reply.failure
	case reply.done || reply.finish != "":
		return nil
	case lines.Err() != nil:
		return fmt.Errorf("the connection broke before the reply was complete: %w", lines.Err())
	case s.events > 0:
		return errors.New("the stream ended before the reply was complete")
	case len(s.pending) > 0:
		return fmt.Errorf("%w; check baseUrl and api. It reads: %s", errNoReply, parseErrorBody(string(s.pending)).message)
	}
	return fmt.Errorf("%w: the server sent an empty body", errNoReply)
}

// splitLines splits at LF, CRLF or CR. It remembers how far it has looked, so that a long line that
// arrives in small pieces is searched once.
func splitLines() bufio.SplitFunc {
	searched, afterCR := 0, false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		from := max(start, searched)
		rest := data[from:]
		end := bytes.IndexByte(rest, '\n')
		if end >= 0 {
			rest = rest[:end]
		}
		if cr := bytes.IndexByte(rest, '\r'); cr >= 0 {
			end = cr
		}
		switch {
		case end >= 0:
			end += from
			searched, afterCR = 0, data[end] == '\r'
			return end + 1, data[start:end], nil
		case atEOF && len(data) > 0:
			searched = 0
			return len(data), data[start:], nil
		}
		searched = len(data)
		return 0, nil, nil
	}
}

type stream struct {
	decoder    Decoder
	reply      *Reply
	surrogates surrogates
	events     int    // data lines seen
	jsonLines  bool   // events are lines of JSON
	isError    bool   // the current event is named "error"
	pending    []byte // an event of several lines; or, before any event, a body that is not a stream
}

func (s *stream) line(line []byte) {
	if s.events == 0 {
		line = bytes.TrimPrefix(line, []byte("\xef\xbb\xbf"))
	}
	if s.jsonLines && len(s.pending) == 0 && bytes.HasPrefix(line, []byte("{")) && (s.events > 0 || validJSON(string(line))) {
		s.events++
		s.pending = append(s.pending, line...)
		s.flush()
		return
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "data", "error": // older llama.cpp servers have a field for errors
		if s.events++; s.events == 1 {
			s.pending = nil
		}
		s.isError = s.isError || string(field) == "error"
		// Dispatch a complete event without waiting for the blank line, which some servers leave out.
		if len(s.pending) > 0 || !s.dispatch(string(bytes.TrimSpace(value))) {
			s.pending = append(append(s.pending, value...), '\n')
		}
	case "event":
		s.isError = string(bytes.TrimSpace(value)) == "error"
	case "": // a comment, or the blank line that ends an event
		if len(line) == 0 && s.events > 0 {
			s.flush()
		}
	default:
		if s.events == 0 {
			s.pending = append(append(s.pending, line...), '\n')
		}
	}
}

// dispatch handles an event, unless it is an incomplete object.
func (s *stream) dispatch(data string) bool {
	isObject := strings.HasPrefix(data, "{")
	switch {
	case isObject && !validJSON(data):
		return false
	case s.isError || isObject && holdsError(data):
		s.reply.Fail(Classify(0, nil, data))
	case isObject:
		s.decoder.Event(s.surrogates.rejoin(data))
	case data == "[DONE]":
		s.reply.Done()
	}
	return true
}

func (s *stream) flush() {
	// A broken event fails the reply, because skipping it would silently lose text or part of a call's arguments.
	if len(s.pending) > 0 && !s.dispatch(string(bytes.TrimSpace(s.pending))) && s.reply.finish == "" {
		s.reply.Fail(&llm.Error{Kind: llm.Transient, Message: "the stream holds an event that is cut off or is not JSON"})
	}
	s.pending, s.isError = nil, false
}

func (s *stream) end() {
	if s.events > 0 {
		s.flush()
		return
	}
	body := string(s.pending)
	switch {
	case !validJSON(body):
	case holdsError(body):
		s.reply.Fail(Classify(0, nil, body))
	default:
		s.decoder.Body(body)
	}
}

func holdsError(data string) bool {
	if !strings.Contains(data, `"error"`) {
		return false
	}
	e := gjson.Get(data, "error")
	return e.Str != "" || len(e.Map()) > 0 || cmp.Or(gjson.Get(data, "type").Str, gjson.Get(data, "object").Str) == "error"
}
