package document

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/picture"
	"chela/internal/core/reply"
)

// These are the types of a block that holds a whole file, and of one that names an upload. They exist only between a
// surface and the app, which replaces them with the file's text before the message is stored.
const (
	attachmentBlock llm.BlockType = "file"
	uploadBlock     llm.BlockType = "upload"
)

// Attach returns the block in which a surface passes on a file that came with a message.
func Attach(name string, data []byte) llm.Block {
	return llm.Block{Type: attachmentBlock, Text: name, Data: base64.StdEncoding.EncodeToString(data)}
}

// AttachUpload is Attach for a file that was uploaded before the message.
func AttachUpload(name, id string) llm.Block { return llm.Block{Type: uploadBlock, Text: name, ID: id} }

// UploadOf returns the id that AttachUpload was given, if it made a block.
func UploadOf(b llm.Block) (id string, ok bool) { return b.ID, b.Type == uploadBlock }

// MaxTextBytes is about 64,000 tokens. A text file goes to the model whole, in every later request.
const MaxTextBytes = 256 << 10

// AttachText returns the block for a text file that came with a message.
func AttachText(name string, data []byte) (llm.Block, error) {
	text, err := texts.Decode(data[:min(len(data), MaxTextBytes)])
	switch {
	case err != nil && bytes.IndexByte(data, 0) >= 0:
		return llm.Block{}, errors.New("it is neither text, a picture nor a document")
	case len(data) > MaxTextBytes:
		return llm.Block{}, fmt.Errorf("it is text of over %d KiB", MaxTextBytes>>10)
	}
	return Quote(name, text), err
}

// Quote returns a file's text as the model and the web page get it.
func Quote(name, text string) llm.Block {
	return llm.Text(quoteStart + texts.Line(name, 255) + "]\n" + texts.Fenced(text))
}

const quoteStart = "[Attached file: "

// IsQuote reports whether Quote made a block.
func IsQuote(b llm.Block) bool { return strings.HasPrefix(b.Text, quoteStart) }

// Unquote returns the name and the text that Quote was given, if it made the block that has this text.
func Unquote(quoted string) (name, text string, ok bool) {
	rest, ok := strings.CutPrefix(quoted, quoteStart)
	name, fenced, closed := strings.Cut(rest, "]\n")
	if !ok || !closed {
		return "", "", false
	}
	fence, text, _ := strings.Cut(fenced, "\n")
	return name, strings.TrimSuffix(text, "\n"+fence), true
}

// Caption returns a message as a title or a list shows it: its words, and then the names of its files in place of
// their text.
func Caption(content []llm.Block) string {
	var words []llm.Block
	var names []string
	for _, b := range content {
		if name, _, ok := Unquote(b.Text); ok {
			names = append(names, name)
		} else {
			words = append(words, b)
		}
	}
	text, files := reply.Unwrapped(llm.JoinText(words)), strings.Join(names, ", ")
	if text == "" || files == "" {
		return text + files
	}
	return text + " (" + files + ")"
}

// AttachAny returns the block for a file of any kind.
func AttachAny(ctx context.Context, name string, data []byte) (llm.Block, error) {
	if picture.MediaType(data) != "" {
		return picture.Convert(ctx, data)
	}
	if text, err := AttachText(name, data); err == nil && !Is(name, data) {
		return text, nil
	}
	return Attach(name, data), nil
}

// IsAttachment reports whether Attach or AttachUpload made a block.
func IsAttachment(b llm.Block) bool { return b.Type == attachmentBlock || b.Type == uploadBlock }

// Detach returns what Attach was given.
func Detach(b llm.Block) (name string, data []byte, err error) {
	data, err = base64.StdEncoding.DecodeString(b.Data)
	return b.Text, data, err
}
