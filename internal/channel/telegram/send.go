package telegram

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/channel"
	"chela/internal/channel/markup"
	"chela/internal/work"
)

const (
	generalTopic  = 1 // which Telegram wants left out
	maxPhoto      = 10 << 20
	uploadTimeout = 10 * time.Minute
)

type sent struct {
	ID int64 `json:"message_id"`
}

// Split implements channel.Sender.
func (b *bot) Split(markdown string) []channel.Part {
	return markup.Split(markdown, markup.TelegramHTML, b.limit)
}

// Send implements channel.Sender.
func (b *bot) Send(ctx context.Context, to work.Route, part channel.Part) (string, error) {
	p := b.address(to)
	addButtons(p, part.Buttons)
	if id, err := strconv.ParseInt(part.ReplyTo, 10, 32); err == nil {
		p["reply_parameters"] = params{"message_id": id, "allow_sending_without_reply": true}
	}
	if part.Silent {
		p["disable_notification"] = true
	}
	var result sent
	err := b.paced(ctx, p, func() error {
		if part.File != "" {
			return b.sendFile(ctx, p, part, &result)
		}
		return b.write(ctx, "sendMessage", p, part, &result)
	})
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(result.ID, 10), nil
}

// Edit implements channel.Editor.
func (b *bot) Edit(ctx context.Context, to work.Route, messageID string, part channel.Part) error {
	p := params{"chat_id": b.address(to)["chat_id"], "message_id": number(messageID)}
	addButtons(p, part.Buttons)
	if err := b.paced(ctx, p, func() error { return b.write(ctx, "editMessageText", p, part, nil) }); !says(err, "message is not modified") {
		return err
	}
	return nil
}

// Delete implements channel.Editor.
func (b *bot) Delete(ctx context.Context, to work.Route, messageID string) error {
	if err := b.call(ctx, "deleteMessage", params{"chat_id": b.address(to)["chat_id"], "message_id": number(messageID)}, nil); !says(err, "message to delete not found") {
		return err
	}
	return nil
}

// Typing implements channel.Typist.
func (b *bot) Typing(ctx context.Context, to work.Route) error {
	p := b.address(to)
	p["action"] = "typing"
	return b.call(ctx, "sendChatAction", p, nil)
}

// address also reads "CHAT:topic:N", as people write a topic.
func (b *bot) address(to work.Route) params {
	chat, topic, _ := strings.Cut(strings.TrimPrefix(to.To, "user:"), ":topic:")
	p := params{"chat_id": number(chat)}
	if id, ok := b.moved.Load(p["chat_id"]); ok {
		p["chat_id"] = id
	}
	if thread := number(cmp.Or(to.Thread, topic)); thread != "" && thread != int64(generalTopic) {
		p["message_thread_id"] = thread
	}
	return p
}

// number leaves what is none, such as @name, for Telegram to judge.
func number(id string) any {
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
	if len(keys) > 0 {
		p["reply_markup"] = params{"inline_keyboard": slices.Collect(slices.Chunk(keys, 3))}
	}
}

// paced waits for the chat's turn and sends. Where Telegram says that the place has changed, it
// corrects p and sends again: nothing was posted, and the same attempt would never work.
func (b *bot) paced(ctx context.Context, p params, send func() error) error {
	if err := b.pace.wait(ctx, fmt.Sprint(p["chat_id"])); err != nil {
		return err
	}
	for followed := false; ; {
		err := send()
		switch moved := refusalOf(err).Parameters.MigrateTo; {
		case moved != 0 && !followed && p["message_id"] == nil: // a message's id means another in the new chat
			b.moved.Store(p["chat_id"], moved)
			p["chat_id"], followed = moved, true
			delete(p, "reply_parameters")
		case p["message_thread_id"] != nil && says(err, "thread not found", "topic_deleted"):
			delete(p, "message_thread_id")
		case p["reply_parameters"] != nil && says(err, "replied not found", "reply message not found"):
			delete(p, "reply_parameters")
		default:
			return err
		}
	}
}

func (b *bot) write(ctx context.Context, method string, p params, part channel.Part, result any) error {
	// For a preview Telegram would fetch any address that the model has been talked into writing.
	p["text"], p["parse_mode"], p["link_preview_options"] = part.Text, "HTML", params{"is_disabled": true}
	err := b.call(ctx, method, p, result)
	if says(err, "entities", "entity", "text is empty", "must be non-empty", "url") && refusalOf(err).Code == http.StatusBadRequest {
		p["text"] = cmp.Or(part.Plain, part.Text)
		delete(p, "parse_mode")
		return b.call(ctx, method, p, result)
	}
	return err
}

// sendFile falls back on a document, which may be anything: Telegram is choosy about photos, and people can bar voice notes.
func (b *bot) sendFile(ctx context.Context, p params, part channel.Part, result *sent) error {
	file, err := os.Open(part.File)
	if err != nil {
		return &channel.Error{Err: err, Permanent: errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return permanent(fmt.Errorf("%s is not a file that can be sent", part.File))
	}
	upload := func(kind string) error {
		return b.upload(ctx, kind, p, info.Name(), io.NewSectionReader(file, 0, info.Size()), result)
	}
	switch extension := strings.ToLower(filepath.Ext(part.File)); {
	case part.Voice:
		err = upload("Voice")
	case slices.Contains([]string{".jpg", ".jpeg", ".png", ".webp"}, extension) && info.Size() <= maxPhoto:
		err = upload("Photo")
	default:
		return upload("Document")
	}
	if refusalOf(err).Code == http.StatusBadRequest {
		return upload("Document")
	}
	return err
}

// upload streams the file between the head and the tail of a form, so that its length is known.
func (b *bot) upload(ctx context.Context, kind string, p params, name string, file *io.SectionReader, result *sent) error {
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame) // writes to a buffer cannot fail
	for key, value := range p {
		text, ok := value.(string)
		if !ok {
			data, err := json.Marshal(value)
			if err != nil {
				return err
			}
			text = string(data)
		}
		_ = form.WriteField(key, text)
	}
	_, _ = form.CreateFormFile(strings.ToLower(kind), name)
	head := frame.Len()
	_ = form.Close()
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	body := io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), file, bytes.NewReader(frame.Bytes()[head:]))
	return b.post(ctx, "send"+kind, form.FormDataContentType(), body, int64(frame.Len())+file.Size(), result)
}
