package adapter

import (
	"context"
	"fmt"
	"strings"

	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/chat/markup"
)

// Matrix has no buttons. The bot reacts to its own message with a number for each, and a tap on one is a press.

const emojiStyle = "\ufe0f" // apps differ in whether they send it

func keycap(index int) string { return fmt.Sprint(index+1) + emojiStyle + "\u20e3" }

// withLegend adds the line that says what each number stands for.
func withLegend(part channel.Part) channel.Part {
	var legend []string
	for i, button := range part.Buttons {
		legend = append(legend, keycap(i)+" "+button.Label)
	}
	if legend != nil {
		line := "\n\nOr react: " + strings.Join(legend, " · ")
		part.Text, part.Plain = part.Text+markup.Escape(line), part.Plain+line
	}
	return part
}

// addButtons gives up at the first failure, since a person can still react, or write the command.
func (c *connection) addButtons(ctx context.Context, room *room, message id.EventID, part channel.Part) {
	for i := range part.Buttons {
		reaction := &event.ReactionEventContent{RelatesTo: *(&event.RelatesTo{}).SetAnnotation(message, keycap(i))}
		if _, err := c.post(ctx, room, event.EventReaction, reaction, transactionID(part.Key, fmt.Sprint(i))); err != nil {
			return
		}
	}
}

func (r *receiver) handlePress(ctx context.Context, e *event.Event) error {
	relation := &e.Content.AsReaction().RelatesTo
	buttons, err := r.store.buttons(ctx, e.RoomID, relation.GetAnnotationID())
	for i, button := range buttons {
		if strings.ReplaceAll(relation.Key, emojiStyle, "") != strings.ReplaceAll(keycap(i), emojiStyle, "") {
			continue
		}
		room, err := r.room(ctx, e.RoomID)
		if err != nil {
			return err
		}
		request, err := r.fetchEvent(ctx, e.RoomID, relation.EventID)
		if request == nil {
			return err
		}
		m := r.envelope(room, e, request.Content.AsMessage().RelatesTo.GetThreadParent())
		m.ID, m.Text, m.Addressed = "", button.Command, true
		return r.accept(ctx, room, m)
	}
	return err
}
