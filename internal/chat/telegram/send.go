package telegram

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/core/work"
)

const (
	generalTopic = 1 // a message must leave this topic out, but a typing indicator must name it
	maxPhoto     = 10 << 20
)

// Telegram allows about 30 messages a second in all, one a second in a chat, and 20 a minute in a group. The overall gap
// and the group gap are wide enough that a burst stays within those limits too.
const (
	burst      = 5
	overallGap = time.Second / (30 - burst)
	directGap  = time.Second
	groupGap   = time.Minute / (20 - burst)

	everyChat = "" // the limiter's key for the overall limit
)

type sent struct {
	ID int64 `json:"message_id"`
}

// Send implements channel.Sender.
func (a *adapter) Send(ctx context.Context, to work.Route, part channel.Part) (string, error) {
	p := targetParams(to)
	addButtons(p, part.Buttons)
	if id, err := strconv.ParseInt(part.ReplyTo, 10, 32); err == nil {
		p["reply_parameters"] = params{"message_id": id, "allow_sending_without_reply": true}
	}
	if part.Silent {
		p["disable_notification"] = true
	}
	var result sent
	err := a.sendLimited(ctx, p, func() error {
		if part.File != "" {
			return a.sendFile(ctx, p, part, &result)
		}
		return a.write(ctx, "sendMessage", p, part, &result)
	})
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(result.ID, 10), nil
}

// Edit implements channel.Editor.
func (a *adapter) Edit(ctx context.Context, to work.Route, messageID string, part channel.Part) error {
	p := params{"chat_id": targetParams(to)["chat_id"], "message_id": numericID(messageID)}
	addButtons(p, part.Buttons)
	if err := a.sendLimited(ctx, p, func() error { return a.write(ctx, "editMessageText", p, part, nil) }); !errorMentions(err, "message is not modified") {
		return err
	}
	return nil
}

// Delete implements channel.Editor.
func (a *adapter) Delete(ctx context.Context, to work.Route, messageID string) error {
	if err := a.call(ctx, "deleteMessage", params{"chat_id": targetParams(to)["chat_id"], "message_id": numericID(messageID)}, nil); !errorMentions(err, "message to delete not found") {
		return err
	}
	return nil
}

// Typing implements channel.TypingIndicator.
func (a *adapter) Typing(ctx context.Context, to work.Route) error {
	p := targetParams(to)
	p["action"] = "typing"
	if forum, _ := a.forums.Get(fmt.Sprint(p["chat_id"])); forum && p["message_thread_id"] == nil {
		p["message_thread_id"] = generalTopic
	}
	return a.call(ctx, "sendChatAction", p, nil)
}

// targetParams returns the parameters that name a chat and a topic. It also reads a target of the form "CHAT:topic:N".
func targetParams(to work.Route) params {
	chat, topic, _ := strings.Cut(strings.TrimPrefix(to.To, "user:"), ":topic:")
	p := params{"chat_id": numericID(chat)}
	if thread := numericID(cmp.Or(to.Thread, topic)); thread != "" && thread != int64(generalTopic) {
		p["message_thread_id"] = thread
	}
	return p
}

// numericID returns an id as a number. Anything else, such as @name, is passed on for Telegram to judge.
func numericID(id string) any {
	if n, err := strconv.ParseInt(id, 10, 64); err == nil {
		return n
	}
	return id
}

func addButtons(p params, buttons []work.Button) {
	var keys []params
	for _, button := range buttons {
		keys = append(keys, params{"text": button.Label, "callback_data": button.Command})
	}
	inRow := 3
	if len(keys) == 4 { // two rows of two leave room for longer labels
		inRow = 2
	}
	if len(keys) > 0 {
		p["reply_markup"] = params{"inline_keyboard": slices.Collect(slices.Chunk(keys, inRow))}
	}
}

func (a *adapter) waitForRateLimit(ctx context.Context, chat string) error {
	gap := directGap
	if strings.HasPrefix(chat, "-") || strings.HasPrefix(chat, "@") {
		gap = groupGap
	}
	if err := a.limiter.Wait(ctx, chat, gap, burst); err != nil {
		return err
	}
	return a.limiter.Wait(ctx, everyChat, overallGap, burst)
}

// sendLimited waits for the rate limit and calls send. If Telegram says that the topic or the quoted message is gone, it
// removes that from p and sends again. That is safe because nothing was posted, and needed because the same request
// would never work.
func (a *adapter) sendLimited(ctx context.Context, p params, send func() error) error {
	if err := a.waitForRateLimit(ctx, fmt.Sprint(p["chat_id"])); err != nil {
		return err
	}
	for {
		switch err := send(); {
		case p["message_thread_id"] != nil && errorMentions(err, "thread not found", "topic_deleted"):
			delete(p, "message_thread_id")
		case p["reply_parameters"] != nil && errorMentions(err, "replied not found", "reply message not found"):
			delete(p, "reply_parameters")
		default:
			if wait := channel.RetryAfter(err); wait > 0 { // otherwise the edits of a preview would keep hitting the limit
				a.limiter.Pause(fmt.Sprint(p["chat_id"]), wait)
			}
			return err
		}
	}
}

func (a *adapter) write(ctx context.Context, method string, p params, part channel.Part, result any) error {
	// Link previews are off, because Telegram would fetch any address that the model has been talked into writing.
	p["text"], p["parse_mode"], p["link_preview_options"] = part.Text, "HTML", params{"is_disabled": true}
	err := a.call(ctx, method, p, result)
	if errorMentions(err, "entities", "entity", "text is empty", "must be non-empty", "url") && apiErrorOf(err).Code == http.StatusBadRequest {
		p["text"] = cmp.Or(part.Plain, part.Text)
		delete(p, "parse_mode")
		return a.call(ctx, method, p, result)
	}
	return err
}

// sendFile sends a voice note, a photo or a document. If Telegram refuses one of the first two, the file goes as a
// document: Telegram has strict rules for photos, and people can block voice notes.
func (a *adapter) sendFile(ctx context.Context, p params, part channel.Part, result *sent) error {
	file, err := link.OpenUpload(part.File)
	if err != nil {
		return err
	}
	defer file.Close()
	upload := func(kind string) error {
		form, err := file.Form(strings.ToLower(kind), p)
		if err != nil {
			return err
		}
		return a.post(ctx, "send"+kind, form, result)
	}
	switch extension := strings.ToLower(filepath.Ext(part.File)); {
	case part.Voice:
		err = upload("Voice")
	case slices.Contains([]string{".jpg", ".jpeg", ".png", ".webp"}, extension) && file.Size <= maxPhoto:
		err = upload("Photo")
	default:
		return upload("Document")
	}
	if apiErrorOf(err).Code == http.StatusBadRequest {
		return upload("Document")
	}
	return err
}
