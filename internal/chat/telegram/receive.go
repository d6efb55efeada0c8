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
	// minIdle keeps a server that holds no poll from being asked in a tight loop.
	minIdle = 250 * time.Millisecond
	// courtesyTimeout bounds the calls that nothing depends on.
	courtesyTimeout = 5 * time.Second
)

// receiver is one call of Receive.
type receiver struct {
	*adapter
	inbox channel.Inbox
	me    user
	// unfinished is the last message to the bot whose rest may follow, which will not repeat the mention.
	unfinished *message
}

// Receive implements channel.Adapter.
//
// A poll's offset confirms every update below it, for good, and Telegram's numbering may start again
// anywhere. So an offset is sent once, for the batch that has just been taken, and never kept.
func (a *adapter) Receive(ctx context.Context, inbox channel.Inbox) error {
	r := &receiver{adapter: a, inbox: inbox}
	if err := a.call(ctx, "getMe", params{}, &r.me); err != nil {
		return err
	}
	offset, err := r.first(ctx)
	for err == nil {
		offset, err = r.poll(ctx, offset, pollSeconds)
	}
	return err
}

// first does not wait for a message, so that the status says at once whether the bot can be polled.
func (r *receiver) first(ctx context.Context) (offset int64, err error) {
	if offset, err = r.poll(ctx, 0, 0); says(err, "webhook") {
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
		if err := json.Unmarshal(raw, &u); err != nil { // the id is read all the same, so it blocks nothing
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
		return r.inbox.Moved(ctx, m.place().ID, strconv.FormatInt(m.MigrateTo, 10))
	case m != nil && m.MigrateFrom != 0:
		return r.inbox.Moved(ctx, strconv.FormatInt(m.MigrateFrom, 10), m.place().ID)
	case u.Edited != nil:
		alone := &receiver{adapter: r.adapter, me: r.me} // an edit neither continues a paste nor starts one
		if edit, ok := alone.read(u.Edited); ok {
			edit.Change = channel.Edited
			return r.inbox.Take(ctx, edit)
		}
	case m != nil:
		r.forums.Put(m.place().ID, m.Chat.Forum)
		if taken, ok := r.read(m); ok {
			return r.inbox.Take(ctx, taken)
		}
	case press != nil:
		if press.Message != nil && press.Data != "" {
			if err := r.inbox.Take(ctx, channel.Message{
				Key: fmt.Sprintf("%d:press:%s", r.me.ID, press.ID), Chat: press.Message.place(), From: press.From.person(), Text: press.Data, Addressed: true,
			}); err != nil {
				return err
			}
		}
		_ = r.courtesy(ctx, "answerCallbackQuery", params{"callback_query_id": press.ID}) // only stops a spinner, and fails for an old press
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
	if err := r.courtesy(ctx, method, p); err != nil && ctx.Err() == nil {
		r.inbox.Log("the command menu could not be set; commands still work when typed", "error", err)
	}
}

func (a *adapter) courtesy(ctx context.Context, method string, p params) error {
	ctx, cancel := context.WithTimeout(ctx, courtesyTimeout)
	defer cancel()
	return a.call(ctx, method, p, nil)
}
