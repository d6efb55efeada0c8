package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"chela/internal/base/clock"
	"chela/internal/base/texts"
	"chela/internal/chat/channel"
)

const (
	pollSeconds = 30
	// minIdle prevents a tight loop with a server that answers a long poll at once.
	minIdle = 250 * time.Millisecond
	// optionalCallTimeout limits the calls that nothing depends on.
	optionalCallTimeout = 5 * time.Second
)

// receiver holds the state of one call of Receive.
type receiver struct {
	*adapter
	inbox channel.Inbox
	me    user
	// unfinished is the last message to the bot that may have a continuation. The continuation will not repeat the
	// mention.
	unfinished *message
}

// Receive implements channel.Adapter.
//
// A poll's offset permanently confirms every update below it, and Telegram's numbering may start again at any value. So
// an offset is sent only once, for the batch that has just been accepted, and is never stored.
func (a *adapter) Receive(ctx context.Context, inbox channel.Inbox) error {
	r := &receiver{adapter: a, inbox: inbox}
	if err := a.call(ctx, "getMe", params{}, &r.me); err != nil {
		return err
	}
	offset, err := r.firstPoll(ctx)
	for err == nil {
		offset, err = r.poll(ctx, offset, pollSeconds)
	}
	return err
}

// firstPoll does not wait for a message, so that the status shows at once whether the bot can be polled.
func (r *receiver) firstPoll(ctx context.Context) (offset int64, err error) {
	if offset, err = r.poll(ctx, 0, 0); errorMentions(err, "webhook") {
		r.inbox.Log("the bot has a webhook, which is being removed since it rules out polling")
		if err = r.call(ctx, "deleteWebhook", params{"drop_pending_updates": false}, nil); err == nil {
			offset, err = r.poll(ctx, 0, 0)
		}
	}
	if err == nil {
		r.setMenu(ctx)
	}
	return offset, err
}

func (r *receiver) poll(ctx context.Context, offset int64, seconds int) (next int64, err error) {
	p := params{"timeout": seconds, "allowed_updates": []string{"message", "edited_message", "callback_query"}}
	if offset != 0 {
		p["offset"] = offset
	}
	var batch []json.RawMessage
	began := time.Now()
	if err := r.call(ctx, "getUpdates", p, &batch); err != nil {
		return 0, err
	}
	r.inbox.Alive()
	for _, raw := range batch {
		var u update
		if err := json.Unmarshal(raw, &u); err != nil { // the id has been read even so, and the update does not block later ones
			r.inbox.Log("an update could not be read, and was skipped", "update", u.ID, "error", err)
		} else if err := r.handle(ctx, u); err != nil {
			return 0, err
		}
		next = u.ID + 1
	}
	if len(batch) == 0 && seconds > 0 {
		clock.Sleep(ctx, minIdle-time.Since(began))
		return 0, ctx.Err()
	}
	return next, nil
}

func (r *receiver) handle(ctx context.Context, u update) error {
	switch m, press := u.Message, u.Press; {
	case m != nil && m.MigrateTo != 0: // a group has become a supergroup, which both chats announce
		return r.inbox.ChatMoved(ctx, m.chat().ID, strconv.FormatInt(m.MigrateTo, 10))
	case m != nil && m.MigrateFrom != 0:
		return r.inbox.ChatMoved(ctx, strconv.FormatInt(m.MigrateFrom, 10), m.chat().ID)
	case u.Edited != nil:
		alone := &receiver{adapter: r.adapter, me: r.me} // an edit neither continues a paste nor starts one
		if edit, ok := alone.toMessage(u.Edited); ok {
			edit.Change = channel.Edited
			return r.inbox.Accept(ctx, edit)
		}
	case m != nil:
		r.forums.Put(m.chat().ID, m.Chat.Forum)
		if taken, ok := r.toMessage(m); ok {
			return r.inbox.Accept(ctx, taken)
		}
	case press != nil:
		if press.Message != nil && press.Data != "" {
			if err := r.inbox.Accept(ctx, channel.Message{
				Key: fmt.Sprintf("%d:press:%s", r.me.ID, press.ID), Chat: press.Message.chat(), From: press.From.person(), Text: press.Data, Addressed: true,
			}); err != nil {
				return err
			}
		}
		_ = r.callOptional(ctx, "answerCallbackQuery", params{"callback_query_id": press.ID}) // this only stops the button's spinner, and fails for an old press
	}
	return nil
}

func (r *receiver) setMenu(ctx context.Context) {
	const maxCommands, maxName, maxDescription = 100, 32, 250
	menu := []params{}
	for _, c := range r.inbox.Commands() {
		if len(menu) < maxCommands && len(c.Name) <= maxName {
			menu = append(menu, params{"command": c.Name, "description": texts.Line(cmp.Or(c.Description, c.Name), maxDescription)})
		}
	}
	method, p := "setMyCommands", params{"commands": menu}
	if len(menu) == 0 {
		method, p = "deleteMyCommands", params{}
	}
	if err := r.callOptional(ctx, method, p); err != nil && ctx.Err() == nil {
		r.inbox.Log("the command menu could not be set; commands still work when typed", "error", err)
	}
}

func (a *adapter) callOptional(ctx context.Context, method string, p params) error {
	ctx, cancel := context.WithTimeout(ctx, optionalCallTimeout)
	defer cancel()
	return a.call(ctx, method, p, nil)
}
