package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/base/clock"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
)

// turn is the state of one turn, which may span several connections.
type turn struct {
	in      work.Input
	onEvent func(event.Event)

	lostAt time.Time // It is zero while the connection works.
	shown  bool      // The caller has received text that a Reset event would withdraw.
	gap    bool      // Some pieces of the model's current message were missed.
}

// runTurn sends an input and waits for its outcome. If the connection breaks it connects again and
// sends the same input, which the gateway knows by its id and never runs twice.
func (c *Client) runTurn(ctx context.Context, in work.Input, onEvent func(event.Event)) (outcome work.Outcome, err error) {
	in.ID = cmp.Or(in.ID, uuid.NewString())
	t := &turn{in: in, onEvent: onEvent}
	for pause, again := 50*time.Millisecond, false; ; pause, again = min(2*pause, time.Second), true {
		sent := false
		err := c.withConnection(ctx, func(conn *connection) error {
			sent = true
			return conn.call(ctx, api.RunTurn.Name, in, &outcome, t.relay)
		})
		_, answered := errors.AsType[*protocol.Error](err)
		switch {
		case err == nil || ctx.Err() != nil:
			return outcome, err
		case sent && errors.Is(err, errLost):
			t.interrupted()
		case !again, sent && !errors.Is(err, runner.ErrDraining):
			return outcome, err
		case !sent && answered: // A wrong token stays wrong, and more tries would get this address locked out.
			return outcome, t.abandoned(err)
		}
		if time.Since(t.lostAt) > c.reconnectTimeout {
			return outcome, t.abandoned(err)
		}
		if !clock.Sleep(ctx, pause) {
			return outcome, ctx.Err()
		}
	}
}

func (t *turn) abandoned(cause error) error {
	return fmt.Errorf("the connection broke during the turn and could not be made again: %w. "+
		"If the gateway had stored the message it will still answer it, so look at the session before you send it again", cause)
}

func (t *turn) interrupted() {
	if !t.lostAt.IsZero() {
		return
	}
	t.lostAt, t.gap = time.Now(), true
	if t.shown {
		t.shown = false
		t.emit(event.Reset, "")
	}
	t.emit(event.Notice, "The connection to the gateway was lost; connecting again.")
}

func (t *turn) emit(kind event.Kind, text string) {
	t.onEvent(event.Event{Kind: kind, RunID: t.in.ID, SessionKey: t.in.SessionKey, Time: time.Now(), Text: text})
}

// relay passes events to the caller. It drops the rest of a message whose start was missed.
func (t *turn) relay(frame protocol.Frame) {
	t.lostAt = time.Time{}
	var payload protocol.TurnEvent
	if frame.Event != "chela.event" || json.Unmarshal(frame.Payload, &payload) != nil {
		return
	}
	e := payload.Event
	switch e.Kind {
	case event.Text, event.Thinking:
		if t.gap {
			return
		}
		t.shown = t.shown || e.RunID == t.in.ID
	case event.Start, event.Reset, event.Block, event.ToolResult:
		t.gap, t.shown = false, false
	}
	t.onEvent(e)
}
