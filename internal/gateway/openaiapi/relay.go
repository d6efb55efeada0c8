package openaiapi

import (
	"bytes"
	"strings"
	"time"
	"unicode"

	"chela/internal/core/event"
	"chela/internal/core/reply"
)

// restartNotice follows text that was sent and then turned out to be void.
const restartNotice = "\n\n[The text above was cut off. The reply starts again.]\n\n"

// textBuffer turns a run's events, which can take text back, into a stream that cannot. It holds the
// start of each model message, so that short narration and quick failures never show.
type textBuffer struct {
	hold time.Duration
	emit func(piece string)

	markers   reply.Stream
	held      []byte
	holdUntil time.Time       // when the message in progress may show; zero before its first piece
	showing   bool            // that time has come
	sent      strings.Builder // what the client has of the message in progress
	retried   bool            // sent is from an attempt that failed, and held is all of the next
	separator string          // goes before the next piece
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
		if r.sent.Len() > 0 { // half a sentence would be worse than the whole
			r.complete(reply.Shown(e.Text))
			r.separator = "\n\n"
		}
		r.sent.Reset()
		r.held, r.holdUntil, r.showing, r.retried = nil, time.Time{}, false, false
	default:
	}
}

// due fires when held text may show.
func (r *textBuffer) due() <-chan time.Time {
	if r.holdUntil.IsZero() || r.showing {
		return nil
	}
	return time.After(time.Until(r.holdUntil))
}

// flushDue sends what is held, if its time has come.
func (r *textBuffer) flushDue() {
	if r.showing = !r.holdUntil.IsZero() && !time.Now().Before(r.holdUntil); !r.showing {
		return
	}
	if r.retried { // a second attempt often begins as the first did, and can then carry it on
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

// complete sends what the client lacks of a whole message.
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

// cutPrefixIgnoringSpace returns what follows start in text. White space does not count, since a whole message has
// line breaks between its blocks that its pieces lack.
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
