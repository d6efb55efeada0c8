package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

// encryptionOverhead is the most by which the padding and the MAC lengthen a file.
const encryptionOverhead = 16 + 10

// media is a picture, video, sticker, document or sound in a message.
type media interface {
	whatsmeow.DownloadableMessage
	GetMimetype() string
	GetFileLength() uint64
	GetContextInfo() *waE2E.ContextInfo
}

// fileRef is all that a download needs. As JSON it is an Attachment's ID, which chela stores until it has the file.
type fileRef struct {
	Path          string              `json:"path"`
	Type          whatsmeow.MediaType `json:"type"`
	Key           []byte              `json:"key"`
	Hash          []byte              `json:"hash"`
	EncryptedHash []byte              `json:"encryptedHash"`
}

func fileContent(m media, name, caption string) content {
	ref, _ := json.Marshal(fileRef{m.GetDirectPath(), whatsmeow.GetMediaType(m), m.GetMediaKey(), m.GetFileSHA256(), m.GetFileEncSHA256()}) // cannot fail
	file := channel.Attachment{Name: name, MimeType: m.GetMimetype(), Size: int64(min(m.GetFileLength(), math.MaxInt32)), ID: string(ref)}
	return content{text: caption, files: []channel.Attachment{file}, context: m.GetContextInfo()}
}

// Download implements channel.Adapter. A file's MAC is at its end, so none of it is handed over before all has arrived.
func (a *adapter) Download(ctx context.Context, file channel.Attachment) (io.ReadCloser, error) {
	var ref fileRef
	if err := json.Unmarshal([]byte(file.ID), &ref); err != nil {
		return nil, channel.Permanent("it is not a file from WhatsApp: %w", err)
	}
	var data []byte
	err := a.request(ctx, func(c *connection) (err error) {
		// chela has checked the size that the sender states.
		limited := withBodyLimit(ctx, cmp.Or(file.Size, a.maxBytes)+encryptionOverhead)
		data, err = c.wa.DownloadMediaWithPath(limited, ref.Path, ref.EncryptedHash, ref.Hash, ref.Key, ref.Type, "", false)
		return err
	})
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, channel.Permanent("it is larger than its sender has stated")
	case errors.Is(err, whatsmeow.ErrMediaDownloadFailedWith403), errors.Is(err, whatsmeow.ErrMediaDownloadFailedWith404),
		errors.Is(err, whatsmeow.ErrMediaDownloadFailedWith410):
		return nil, channel.Permanent("WhatsApp no longer has it, so it has to be sent again")
	case err != nil:
		return nil, link.WithoutAddress(err)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}
