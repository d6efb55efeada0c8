package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"strings"

	"chela/internal/api"
	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/core/picture"
	"chela/internal/store"
)

// maxAttachments limits how many pictures are decoded for one message, since later messages on the connection wait for
// that.
const maxAttachments = 100

// attachment is a file of any kind. If its media type says that it is a picture, it must be one.
type attachment struct {
	FileName string `json:"fileName"`
	MimeType string `json:"mimeType"`
	Content  string `json:"content"`
	Source   struct {
		Data string `json:"data"`
	} `json:"source"`
	// Upload takes the place of the content, for a file that was uploaded in parts. It is the upload's id.
	Upload string `json:"upload"`
	// Stored takes the place of the content, for a file that an earlier message holds.
	Stored *struct {
		SessionID string `json:"sessionId"`
		Seq       int64  `json:"seq"`
		Block     int    `json:"block"` // the index in the message's content
	} `json:"stored"`
}

// resolve returns an attachment's block. For a stored one it also returns the mark of the message that held it.
func (a attachment) resolve(r *request) (block llm.Block, untrusted string, err error) {
	at := a.Stored
	if at == nil {
		block, err = a.block(r.serverCtx)
		return block, "", err
	}
	entries, err := r.app.Sessions.Entries(r.serverCtx, api.EntriesRequest{SessionID: at.SessionID, From: at.Seq, To: at.Seq + 1})
	if store.IgnoreNotFound(err) != nil {
		return block, "", err
	}
	if len(entries) == 0 || !entries[0].Is(llm.User) || at.Block < 0 || at.Block >= len(entries[0].Message.Content) {
		return block, "", errors.New("the message that held it is gone; attach it again")
	}
	return entries[0].Message.Content[at.Block], entries[0].Message.Untrusted, nil
}

func (a attachment) block(ctx context.Context) (llm.Block, error) {
	if a.Upload != "" {
		return document.AttachUpload(a.FileName, a.Upload), nil
	}
	encoded := cmp.Or(a.Content, a.Source.Data)
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ",")
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	switch {
	case err != nil:
		return llm.Block{}, errors.New("its content is not base64")
	case len(data) == 0 && a.FileName == "":
		return llm.Block{}, errors.New("it has no content")
	case strings.HasPrefix(a.MimeType, "image/") && !document.Is(a.FileName, data):
		return picture.Convert(ctx, data)
	}
	return document.AttachAny(ctx, a.FileName, data)
}
