package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/picture"
)

// maxTextFileBytes is about 64,000 tokens. A text file goes to the model whole, in every later request.
const maxTextFileBytes = 256 << 10

// maxAttachments limits how many pictures are decoded for one message, since later messages on the connection wait for
// that.
const maxAttachments = 100

// attachment is a picture, or a text file if its media type says so.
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
	case !strings.HasPrefix(a.MimeType, "text/") || picture.MediaType(data) != "":
		return picture.Convert(ctx, data)
	case len(data) > maxTextFileBytes:
		return llm.Block{}, fmt.Errorf("a text file may have at most %d KiB; put it in the workspace and ask the agent to read it", maxTextFileBytes>>10)
	}
	text, err := texts.Decode(data)
	switch {
	case bytes.HasPrefix(data, []byte("%PDF-")), err != nil && bytes.IndexByte(data, 0) >= 0:
		return llm.Block{}, errors.New("it is neither text nor a picture; save text as UTF-8, or put the file in the workspace and ask the agent to look at it")
	case err != nil:
		return llm.Block{}, err
	}
	return llm.Text("[Attached file: " + texts.Line(a.FileName, 255) + "]\n" + texts.Fenced(text)), nil
}
