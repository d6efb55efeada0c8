package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"path/filepath"
	"strings"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/crypto/attachment"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

const anyBytes = "application/octet-stream"

// attachments returns a message's file, if it has one. An encrypted file has its key in ID.
func attachments(content *event.MessageEventContent) []channel.Attachment {
	info := content.GetInfo()
	file := channel.Attachment{
		Name: content.GetFileName(), MimeType: info.MimeType, Size: int64(max(info.Size, 0)), Voice: content.MSC3245Voice != nil, URL: string(content.URL),
	}
	if content.File != nil {
		key, _ := json.Marshal(&content.File.EncryptedFile) // it was just read from JSON
		file.URL, file.ID = string(content.File.URL), string(key)
	}
	if file.URL == "" {
		return nil
	}
	return []channel.Attachment{file}
}

// Download implements channel.Adapter. It asks only the homeserver, whatever address a message gives.
func (a *adapter) Download(ctx context.Context, file channel.Attachment) (body io.ReadCloser, err error) {
	uri, err := id.ParseContentURI(file.URL)
	if err != nil || uri.IsEmpty() || strings.Contains(uri.String(), "..") {
		return nil, channel.Permanent("its address is not a Matrix one")
	}
	var key attachment.EncryptedFile
	if file.ID != "" {
		if err := json.Unmarshal([]byte(file.ID), &key); err != nil || key.Version != attachment.VersionAES256CTR || key.PrepareForDecryption() != nil {
			return nil, channel.Permanent("its key is malformed")
		}
	}
	err = a.use(ctx, func(c *connection) error {
		response, err := c.media.Download(ctx, uri) //nolint:bodyclose // the caller closes it
		if err == nil {
			body = response.Body
		}
		return err
	})
	if err == nil && file.ID != "" {
		body = checkedFile{key.DecryptStream(body), body}
	}
	return body, err
}

// checkedFile fails its last read if the file is not the one that was sent. mautrix reports that only from Close, when a
// reader has used the bytes already.
type checkedFile struct {
	decrypted io.ReadCloser
	io.Closer
}

func (f checkedFile) Read(p []byte) (int, error) {
	n, err := f.decrypted.Read(p)
	if errors.Is(err, io.EOF) && errors.Is(f.decrypted.Close(), attachment.ErrHashMismatch) {
		return 0, channel.Permanent("it was changed after it was sent")
	}
	return n, err
}

// upload stores a part's file on the homeserver. For an encrypted room, the homeserver learns neither its name nor its type.
func (c *connection) upload(ctx context.Context, part channel.Part, room *room) (*event.MessageEventContent, error) {
	if room.encryption != nil && c.keys == nil {
		return nil, &channel.Error{Err: errEncryptionOff, Permanent: true}
	}
	file, err := link.OpenUpload(part.File)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := describeFile(file, part.Voice)
	request := mautrix.ReqUploadMedia{Content: file.Raw(), ContentLength: file.Size, ContentType: content.Info.MimeType, FileName: file.Name}
	var encrypting io.ReadCloser
	if room.encryption != nil {
		content.File = &event.EncryptedFileInfo{EncryptedFile: *attachment.NewEncryptedFile()}
		encrypting = content.File.EncryptStream(file.Raw())
		request.Content, request.ContentType, request.FileName = io.LimitReader(encrypting, file.Size), anyBytes, "" // the limit keeps a late read from meeting Close
	}
	if file.Size == 0 { // a stream of no bytes would go out without the length that Synapse requires
		request.Content, request.ContentBytes = nil, []byte{}
	}
	stored, err := c.media.UploadMedia(ctx, request)
	if err != nil {
		return nil, err
	}
	if content.File == nil {
		content.URL = stored.ContentURI.CUString()
		return content, nil
	}
	content.File.URL = stored.ContentURI.CUString()
	return content, encrypting.Close() // this fills in the hash
}

func describeFile(file *link.Upload, voice bool) *event.MessageEventContent {
	extension := strings.ToLower(filepath.Ext(file.Name))
	// Go knows these only from a table that the system may lack.
	common := map[string]string{".ogg": "audio/ogg", ".oga": "audio/ogg", ".opus": "audio/ogg", ".mp3": "audio/mpeg", ".m4a": "audio/mp4", ".mp4": "video/mp4"}
	mimeType, _, _ := strings.Cut(cmp.Or(common[extension], mime.TypeByExtension(extension), anyBytes), ";")
	content := &event.MessageEventContent{
		MsgType: event.MsgFile, Body: file.Name, FileName: file.Name, Mentions: &event.Mentions{},
		Info: &event.FileInfo{MimeType: mimeType, Size: int(file.Size)},
	}
	if family, _, _ := strings.Cut(mimeType, "/"); family == "image" && extension != ".svg" || family == "audio" || family == "video" {
		content.MsgType = event.MessageType("m." + family)
	}
	if voice {
		content.MSC3245Voice, content.MSC1767Audio = &event.MSC3245Voice{}, &event.MSC1767Audio{Waveform: []int{}}
	}
	return content
}
