package openaiapi

import (
	"bytes"
	"strings"
	"time"
	"unicode"

	"chela/internal/core/event"
	"chela/internal/core/reply"
)

// restartNotice follows text that was sent to the client before the model's attempt failed.
const restartNotice = "\n\n[The text above was cut off. The reply starts again.]\n\n"

// textBuffer turns a run's events, which can withdraw text, into a stream, which cannot. It holds back the start of
// each model message, so that the client never sees short text before a tool call, or an attempt that fails quickly.
type textBuffer struct {
	hold time.Duration
	emit func(piece string)

	markers   reply.Stream
	held      []byte
	holdUntil time.Time       // When the current message may be sent. It is zero before the first piece.
	showing   bool            // holdUntil has passed.
	sent      strings.Builder // The part of the current message that the client has.
	retried   bool            // sent is from a failed attempt, and held is all the text of the next attempt.
	separator string          // This is sent before the next piece.
}

func (r *textBuffer) observe(e event.Event) {
	if e.Kind == event.Reset || e.Kind == event.Block || e.Kind == event.ToolStart {
		r.markers = reply.Stream{}
	}
	switch e.Kind {
	case event.Text:
		if r.holdUntil.IsZero() {
			r.holdUntil = time.Now().Add(r.hold)
		}
		r.held = append(r.held, r.markers.Add(e.Text)...)
	case event.Reset:
		r.held, r.holdUntil, r.showing, r.retried = nil, time.Time{}, false, r.sent.Len() > 0
	case event.Block:
		if r.sent.Len() > 0 { // The client has part of this message, so it gets the rest too.
			r.complete(reply.Shown(e.Text))
			r.separator = "\n\n"
		}
		r.sent.Reset()
		r.held, r.holdUntil, r.showing, r.retried = nil, time.Time{}, false, false
	}
}

// due returns a channel that fires when the held text may be sent.
func (r *textBuffer) due() <-chan time.Time {
	if r.holdUntil.IsZero() || r.showing {
		return nil
	}
	return time.After(time.Until(r.holdUntil))
}

// flushDue sends the held text once holdUntil has passed.
func (r *textBuffer) flushDue() {
	if r.showing = !r.holdUntil.IsZero() && !time.Now().Before(r.holdUntil); !r.showing {
		return
	}
	if r.retried { // A retry often begins with the same text, and can then continue what was sent.
		rest, same := cutPrefixIgnoringSpace(string(r.held), r.sent.String())
		if same {
			r.held = []byte(rest)
		} else if _, behind := cutPrefixIgnoringSpace(r.sent.String(), string(r.held)); behind {
			return
		} else {
			r.restart()
		}
		r.retried = false
	}
	piece := bytes.TrimRightFunc(r.held, unicode.IsSpace) // a reply does not end in white space
	r.send(string(piece))
	r.held = r.held[len(piece):]
}

// complete sends the part of a finished message that the client does not have yet.
func (r *textBuffer) complete(whole string) {
	rest, same := cutPrefixIgnoringSpace(whole, r.sent.String())
	if !same {
		r.restart()
		rest = whole
	}
	r.send(rest)
}

func (r *textBuffer) restart() {
	r.emit(restartNotice)
	r.sent.Reset()
}

func (r *textBuffer) send(piece string) {
	if piece != "" {
		r.emit(r.separator + piece)
		r.separator = ""
		r.sent.WriteString(piece)
	}
}

// cutPrefixIgnoringSpace returns what follows start in text. It ignores white space, since a finished message has line
// breaks between its blocks that the streamed pieces lack.
func cutPrefixIgnoringSpace(text, start string) (rest string, ok bool) {
	for _, c := range start {
		if unicode.IsSpace(c) {
			continue
		}
		if text, ok = strings.CutPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), string(c)); !ok {
			return "", false
		}
	}
	return text, true
}
