package link

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"os"
	"path/filepath"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
)

// Upload is a file that is to be sent. It is read only as it goes out.
type Upload struct {
	Name string
	Size int64
	file *os.File
}

// OpenUpload opens a file. The caller closes it.
func OpenUpload(path string) (*Upload, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, channel.Permanent("%s cannot be sent: it is gone, or is not a file", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil, channel.Permanent("a file cannot be sent: %w", err)
	} else if err != nil {
		return nil, err
	}
	return &Upload{Name: texts.Line(info.Name(), 255), Size: info.Size(), file: file}, nil
}

// Close closes the file.
func (u *Upload) Close() error { return u.file.Close() }

// Section returns a new reader of the whole file.
func (u *Upload) Section() *io.SectionReader { return io.NewSectionReader(u.file, 0, u.Size) }

// Raw returns the file, from its start, as a body.
func (u *Upload) Raw() Body {
	return Body{u.Section(), "application/octet-stream", u.Size}
}

// Form returns a multipart form with the file as field. Other fields that are not strings go as JSON.
func (u *Upload) Form(field string, others map[string]any) (Body, error) {
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame) // writes to a buffer cannot fail
	for name, value := range others {
		text, ok := value.(string)
		if !ok {
			data, err := json.Marshal(value)
			if err != nil {
				return Body{}, err
			}
			text = string(data)
		}
		_ = form.WriteField(name, text)
	}
	content := u.Raw()
	_, _ = form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(field, u.Name)},
		"Content-Type":        {cmp.Or(mime.TypeByExtension(filepath.Ext(u.Name)), content.ContentType)},
	})
	split := frame.Len()
	_ = form.Close()
	head, tail := bytes.NewReader(frame.Bytes()[:split]), bytes.NewReader(frame.Bytes()[split:])
	return Body{io.MultiReader(head, content, tail), form.FormDataContentType(), int64(frame.Len()) + u.Size}, nil
}
