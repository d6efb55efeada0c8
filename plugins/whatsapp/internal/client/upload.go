package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"image"
	_ "image/jpeg" // for a picture's size
	_ "image/png"
	"io"
	"mime"
	"net/http"
	"path/filepath"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"

	"chela/internal/chat/link"
)

const (
	// maxPlayedBytes is the largest picture, video or sound that WhatsApp shows in the chat. A larger one goes as a document.
	maxPlayedBytes = 16 << 20
	opusType       = "audio/ogg; codecs=opus"
)

// upload encrypts and uploads a file, and returns the message that shows it. The content decides the kind of message, since
// a phone shows nothing for a picture or a voice note in a format that it does not expect.
func (c *connection) upload(ctx context.Context, file *link.Upload, voice bool, info *waE2E.ContextInfo) (*waE2E.Message, error) {
	content := file.Section()
	head := make([]byte, 512)
	n, _ := content.ReadAt(head, 0) // an error comes again below
	mimeType := http.DetectContentType(head[:n])
	if mimeType == "application/ogg" && bytes.Contains(head, []byte("OpusHead")) {
		mimeType = opusType
	}
	size, _, notPicture := image.DecodeConfig(file.Section())

	kind := whatsmeow.MediaDocument
	switch {
	case file.Size > maxPlayedBytes:
	case notPicture == nil && (mimeType == "image/jpeg" || mimeType == "image/png"):
		kind = whatsmeow.MediaImage
	case mimeType == opusType, mimeType == "audio/mpeg":
		kind = whatsmeow.MediaAudio
	case mimeType == "video/mp4" && filepath.Ext(file.Name) == ".mp4":
		kind = whatsmeow.MediaVideo
	}
	u, err := c.wa.UploadReader(ctx, content, nil, kind)
	if err != nil {
		return nil, link.WithoutAddress(err)
	}

	now := new(time.Now().Unix())
	switch kind {
	case whatsmeow.MediaImage:
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{
			URL: &u.URL, DirectPath: &u.DirectPath, MediaKey: u.MediaKey, FileSHA256: u.FileSHA256, FileEncSHA256: u.FileEncSHA256, FileLength: &u.FileLength,
			MediaKeyTimestamp: now, ContextInfo: info, Mimetype: &mimeType, Width: new(uint32(size.Width)), Height: new(uint32(size.Height)),
		}}, nil
	case whatsmeow.MediaAudio:
		audio := &waE2E.AudioMessage{
			URL: &u.URL, DirectPath: &u.DirectPath, MediaKey: u.MediaKey, FileSHA256: u.FileSHA256, FileEncSHA256: u.FileEncSHA256, FileLength: &u.FileLength,
			MediaKeyTimestamp: now, ContextInfo: info, Mimetype: &mimeType,
		}
		if mimeType == opusType {
			audio.PTT, audio.Seconds = &voice, new(opusSeconds(content))
		}
		return &waE2E.Message{AudioMessage: audio}, nil
	case whatsmeow.MediaVideo:
		return &waE2E.Message{VideoMessage: &waE2E.VideoMessage{
			URL: &u.URL, DirectPath: &u.DirectPath, MediaKey: u.MediaKey, FileSHA256: u.FileSHA256, FileEncSHA256: u.FileEncSHA256, FileLength: &u.FileLength,
			MediaKeyTimestamp: now, ContextInfo: info, Mimetype: &mimeType,
		}}, nil
	default:
		return &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
			URL: &u.URL, DirectPath: &u.DirectPath, MediaKey: u.MediaKey, FileSHA256: u.FileSHA256, FileEncSHA256: u.FileEncSHA256, FileLength: &u.FileLength,
			MediaKeyTimestamp: now, ContextInfo: info, Mimetype: new(cmp.Or(mime.TypeByExtension(filepath.Ext(file.Name)), mimeType)),
			FileName: &file.Name, Title: &file.Name,
		}}, nil
	}
}

// opusSeconds returns the length of an Ogg Opus file, whose last page counts the samples, or 0 if it cannot tell.
func opusSeconds(file *io.SectionReader) uint32 {
	const maxPage, samplesPerSecond = 1 << 16, 48000
	tail := make([]byte, min(file.Size(), maxPage))
	_, _ = file.ReadAt(tail, file.Size()-int64(len(tail))) // after an error there is no page in it
	page := bytes.LastIndex(tail, []byte("OggS\x00"))
	if page < 0 || len(tail) < page+14 {
		return 0
	}
	seconds := (binary.LittleEndian.Uint64(tail[page+6:]) + samplesPerSecond - 1) / samplesPerSecond
	if seconds > 24*60*60 { // a stream that was cut off
		return 0
	}
	return uint32(seconds)
}
