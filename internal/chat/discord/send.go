package discord

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/core/work"
)

const (
	noEmbedsFlag, silentFlag = 1 << 2, 1 << 12

	actionRow, buttonComponent = 1, 2
	greyButton                 = 2
	buttonsInRow, buttonRows   = 5, 5
	labelLimit                 = 80
)

type object = map[string]any

// Send implements channel.Sender.
func (a *adapter) Send(ctx context.Context, to work.Route, part channel.Part) (string, error) {
	path, err := a.pathTo(ctx, to)
	if err != nil {
		return "", err
	}
	body := contentOf(part)
	if part.Key != "" {
		body["nonce"], body["enforce_nonce"] = part.Key, true
	}
	// Embeds are off, because Discord would fetch any address that the model has been talked into writing. An edit keeps
	// the flags.
	body["flags"] = noEmbedsFlag
	if part.Silent {
		body["flags"] = noEmbedsFlag | silentFlag
	}
	if isID(part.ReplyTo) {
		body["message_reference"] = object{"message_id": part.ReplyTo, "fail_if_not_exists": false}
		id, err := a.post(ctx, path, body, part.File)
		if !slices.Contains([]int{cannotReply, cannotReference, invalidForm}, codeOf(err)) {
			return id, err
		}
		delete(body, "message_reference") // the answer matters more than the quotation
	}
	return a.post(ctx, path, body, part.File)
}

func (a *adapter) post(ctx context.Context, path string, message object, filePath string) (string, error) {
	var body any = message
	if filePath != "" {
		file, err := link.OpenUpload(filePath)
		if err != nil {
			return "", err
		}
		defer file.Close()
		message["attachments"] = []object{{"id": 0, "filename": file.Name}}
		if body, err = file.Form("files[0]", object{"payload_json": message}); err != nil {
			return "", err
		}
	}
	var sent struct{ ID string }
	err := a.rest.call(ctx, http.MethodPost, path+"/messages", body, &sent)
	return sent.ID, err
}

// contentOf allows no mentions, so that nothing that a model writes can ping anybody.
func contentOf(part channel.Part) object {
	rows := []object{}
	for buttons := range slices.Chunk(part.Buttons[:min(len(part.Buttons), buttonsInRow*buttonRows)], buttonsInRow) {
		var row []object
		for _, b := range buttons {
			row = append(row, object{"type": buttonComponent, "style": greyButton, "label": texts.Head(cmp.Or(b.Label, b.Command), labelLimit), "custom_id": b.Command})
		}
		rows = append(rows, object{"type": actionRow, "components": row})
	}
	return object{"content": cmp.Or(part.Text, part.Plain), "components": rows, "allowed_mentions": object{"parse": []string{}}}
}

// Edit implements channel.Editor.
func (a *adapter) Edit(ctx context.Context, to work.Route, messageID string, part channel.Part) error {
	return a.change(ctx, http.MethodPatch, to, messageID, contentOf(part))
}

// Delete implements channel.Editor.
func (a *adapter) Delete(ctx context.Context, to work.Route, messageID string) error {
	if err := a.change(ctx, http.MethodDelete, to, messageID, nil); codeOf(err) != unknownMessage {
		return err
	}
	return nil
}

func (a *adapter) change(ctx context.Context, method string, to work.Route, messageID string, body any) error {
	if !isID(messageID) {
		return channel.Permanent("%q is not the id of a Discord message", messageID)
	}
	path, err := a.pathTo(ctx, to)
	if err != nil {
		return err
	}
	return a.rest.call(ctx, method, path+"/messages/"+messageID, body, nil)
}

// Typing implements channel.TypingIndicator.
func (a *adapter) Typing(ctx context.Context, to work.Route) error {
	path, err := a.pathTo(ctx, to)
	if err != nil {
		return err
	}
	return a.rest.call(ctx, http.MethodPost, path+"/typing", nil, nil)
}

// pathTo finds a route's channel. To Discord a thread is a channel of its own.
func (a *adapter) pathTo(ctx context.Context, to work.Route) (string, error) {
	target := cmp.Or(to.Thread, to.To)
	id, isUser := strings.CutPrefix(strings.TrimPrefix(target, "channel:"), "user:")
	if !isID(id) {
		return "", channel.Permanent("%q is no Discord target; give a channel's id, or user:ID for a person", target)
	} else if !isUser {
		return "/channels/" + id, nil
	}
	chat, err := a.directChats.Fetch(id, func() (string, error) {
		var opened room
		err := a.rest.call(ctx, http.MethodPost, "/users/@me/channels", object{"recipient_id": id}, &opened)
		if err == nil && !isID(opened.ID) {
			err = errors.New("no direct chat was named in Discord's answer")
		}
		return opened.ID, err
	})
	return "/channels/" + chat, err
}
