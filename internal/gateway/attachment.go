package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"strings"

	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/core/picture"
)

// maxAttachments limits how many pictures are decoded for one message, since later messages on the connection wait for
// that.
const maxAttachments = 100

// attachment is a picture, a document, or a text file if its media type says so.
type attachment struct {
	FileName string `json:"fileName"`
	MimeType string `json:"mimeType"`
	Content  string `json:"content"`
	Source   struct {
		Data string `json:"data"`
	} `json:"source"`
}

func (a attachment) block(ctx context.Context) (llm.Block, error) {
	encoded := cmp.Or(a.Content, a.Source.Data)
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ",")
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	switch {
	case err != nil:
		return llm.Block{}, errors.New("its content is not base64")
	case document.Is(a.FileName, data):
		return document.Attach(a.FileName, data), nil
	case !strings.HasPrefix(a.MimeType, "text/") || picture.MediaType(data) != "":
		return picture.Convert(ctx, data)
	}
	return document.AttachText(a.FileName, data)
}
