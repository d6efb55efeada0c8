// Package document reads PDF, Word, Excel and PowerPoint files as compact text. All parsing happens in a confined
// child process.
package document

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"chela/internal/base/isolate"
	"chela/internal/core/document/excerpt"
	"chela/internal/core/document/office"
	"chela/internal/core/llm"
)

// MaxFileBytes is the size of the largest file that Read takes.
const MaxFileBytes = 100 << 20

// ErrTooLarge refuses a file over MaxFileBytes.
var ErrTooLarge = fmt.Errorf("it is over the limit of %d MiB for a document; split it, or use a program that reads it", MaxFileBytes>>20)

// SchemaProperties are the JSON Schema properties of an excerpt.Selection, for the tools that read documents.
const SchemaProperties = `"pages":{"type":"string","description":"Or slides: 2-5,9"},"sheet":{"type":"string"},"range":{"type":"string","description":"A1:D50"}`

const (
	pdfMagic      = "%PDF-"
	zipMagic      = "PK\x03\x04"
	compoundMagic = "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1" // the container of old Office files, and of new ones with a password
	// HeadBytes is how much of a file's start Is needs.
	HeadBytes = 1024
)

// Is reports whether a file is meant as a document, so that Read gives its text or says what is wrong with it. It goes
// by the first bytes, and by the name only where those are not text.
func Is(name string, head []byte) bool {
	head = head[:min(len(head), HeadBytes)]
	extension := strings.ToLower(path.Ext(name))
	named := slices.Contains(strings.Fields(".pdf .docx .docm .dotx .xlsx .xlsm .xltx .pptx .pptm .ppsx .potx"), extension)
	switch {
	case bytes.HasPrefix(head, []byte(pdfMagic)), bytes.HasPrefix(head, []byte(compoundMagic)), extension == ".pdf" && isPDF(head):
		return true
	case bytes.HasPrefix(head, []byte(zipMagic)):
		firstEntry := string(head[min(len(head), 30):])
		return named || slices.ContainsFunc(strings.Fields("[Content_Types].xml _rels/ docProps/ word/ xl/ ppt/ mimetypeapplication/vnd.oasis.opendocument"),
			func(start string) bool { return strings.HasPrefix(firstEntry, start) })
	}
	return named && bytes.Contains(head, []byte{0, 0})
}

// isPDF allows bytes before the header, as PDF viewers do.
func isPDF(data []byte) bool {
	return bytes.Contains(data[:min(len(data), HeadBytes)], []byte(pdfMagic))
}

// Reader reads documents.
type Reader struct {
	// CacheDir is where the compiled PDF library is kept. It holds machine code, so commands must not be able to write
	// there. If it is empty, PDFs are slower.
	CacheDir string
}

// Part is what was read of a document.
type Part struct {
	Text     string
	Pictures []llm.Block // of the pages that Text says are shown
	Next     string      // the arguments that read on, or "" at the end
}

// Read converts a part of a document. An error is worded to follow the file's name and a colon.
func (r Reader) Read(ctx context.Context, data []byte, request excerpt.Request) (part Part, err error) {
	args, _ := json.Marshal(request) // it has only strings and numbers
	var output []byte
	switch {
	case len(data) > MaxFileBytes:
		err = ErrTooLarge
	case bytes.HasPrefix(data, []byte(compoundMagic)):
		err = compoundError(data)
	case bytes.HasPrefix(data, []byte(zipMagic)):
		output, err = officeJob.Run(ctx, queue, limits, data, string(args))
	case isPDF(data) && bytes.Contains(data, []byte("obj")):
		output, err = r.readPDF(ctx, data, string(args))
	default:
		err = errors.New("it is damaged, or not the document that its name says; get a new copy")
	}
	if errors.Is(err, isolate.ErrLimit) {
		err = fmt.Errorf("%w; ask for other or fewer pages, or use a program that reads it", err)
	}
	var e excerpt.Excerpt
	if err == nil {
		err = json.Unmarshal(output, &e)
	}
	part = Part{Text: e.Text, Next: e.Next}
	for _, jpeg := range e.Pictures {
		part.Pictures = append(part.Pictures, llm.Block{Type: llm.ImageBlock, MimeType: "image/jpeg", Data: base64.StdEncoding.EncodeToString(jpeg)})
	}
	return part, err
}

func compoundError(data []byte) error {
	encryptedStream := strings.Join(strings.Split("EncryptedPackage", ""), "\x00") // its name is stored in UTF-16
	if bytes.Contains(data, []byte(encryptedStream)) {
		return errors.New("it is locked with a password; save a copy without one")
	}
	return errors.New("it is in an old Office format such as .doc, .xls or .ppt; save it as .docx, .xlsx, .pptx or PDF, " +
		"for example with soffice --convert-to")
}

var (
	limits = isolate.Limits{CPU: time.Minute, Memory: 1 << 30, Output: 32 << 20}
	queue  = make(isolate.Queue, 2)

	officeJob = isolate.Job{Name: "chela-convert-document", Convert: func(data []byte, args []string) ([]byte, error) {
		return convert(args[0], func(w *excerpt.Writer) error { return office.Read(w, data) })
	}}
)

//nolint:gochecknoinits // Serve returns at once unless this process is the child
func init() {
	officeJob.Serve()
	pdfJob.Serve()
	compileJob.Serve()
}

// convert runs a reader in the child, and encodes what it wrote for the parent.
func convert(encodedRequest string, read func(*excerpt.Writer) error) ([]byte, error) {
	var request excerpt.Request
	if err := json.Unmarshal([]byte(encodedRequest), &request); err != nil {
		return nil, err
	}
	w := excerpt.NewWriter(request)
	if err := read(w); err != nil {
		return nil, err
	}
	e, err := w.Finish()
	if err != nil {
		return nil, err
	}
	return json.Marshal(e)
}
