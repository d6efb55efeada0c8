package email

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"slices"
	"strings"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"

	"chela/internal/base/texts"
)

const (
	maxParts     = 200
	maxDepth     = 10
	maxFiles     = 20
	maxPartBytes = 2 << 20 // of text or HTML
)

// body is the content of a mail.
type body struct {
	text     string
	enclosed string // the text of the mails that are attached to it
	files    []file
	note     string // says what was left out
}

// file is an attachment, which stays on the server until it is asked for.
type file struct {
	name, mediaType, encoding string
	section                   []int // its number in IMAP
	size                      int64
}

// bodyParser walks the parts of one mail.
type bodyParser struct {
	body
	parts int
}

// parseBody reads a whole mail. It keeps what it can of one that is cut short or malformed.
func parseBody(raw io.Reader) body {
	var p bodyParser
	if entity, err := message.Read(raw); p.usable(entity) {
		p.text = p.readMail(entity, err, nil)
	}
	return p.body
}

func (p *bodyParser) usable(entity *message.Entity) bool {
	if entity == nil {
		p.note = "[Part of this mail is malformed, and could not be read.]"
	}
	return entity != nil
}

// readMail returns the text of a mail, or of one that is attached at section.
func (p *bodyParser) readMail(entity *message.Entity, opening error, section []int) string {
	if mediaType, _, _ := entity.Header.ContentType(); !strings.HasPrefix(mediaType, "multipart/") {
		section = append(slices.Clip(section), 1)
	}
	return p.readPart(entity, opening, section)
}

// readPart returns the text of a part, and collects its files. opening is the error that came with the entity.
func (p *bodyParser) readPart(entity *message.Entity, opening error, section []int) string {
	if p.parts++; p.parts > maxParts || len(section) > maxDepth {
		p.note = "[This mail has too many parts, and some were left out.]"
		return ""
	}
	mediaType, params, _ := entity.Header.ContentType()
	mediaType, _, _ = strings.Cut(strings.ToLower(mediaType), ";") // a malformed header comes back whole
	disposition, dispositionParams, _ := entity.Header.ContentDisposition()
	name := decodeWords(cmp.Or(dispositionParams["filename"], params["name"]))
	switch parts := entity.MultipartReader(); {
	case parts != nil:
		return p.readParts(parts, mediaType == "multipart/alternative", section)
	case mediaType == "message/rfc822":
		p.readEnclosed(entity.Body, section)
	case (mediaType == "text/plain" || mediaType == "text/html") && name == "" && !strings.HasPrefix(strings.ToLower(disposition), "attachment"):
		return p.readText(entity.Body, opening, mediaType, params)
	case strings.HasSuffix(mediaType, "-signature"): // of S/MIME or PGP
	case len(p.files) == maxFiles:
		p.note = fmt.Sprintf("[This mail has more than %d files, and the rest were left out.]", maxFiles)
	default:
		if extensions, _ := mime.ExtensionsByType(mediaType); name == "" {
			name = "attachment" + append(extensions, "")[0]
		}
		size, _ := io.Copy(io.Discard, entity.Body) // a download reports what is wrong with it
		p.files = append(p.files, file{texts.Line(name, 255), mediaType, entity.Header.Get("Content-Transfer-Encoding"), section, size})
	}
	return ""
}

// readParts joins the texts of some parts. Of alternatives it takes the first that has any, which is the plainest.
func (p *bodyParser) readParts(parts message.MultipartReader, alternatives bool, section []int) string {
	var found []string
	for n := 1; p.parts <= maxParts; n++ {
		part, err := parts.NextPart()
		if err == io.EOF || !p.usable(part) { //nolint:errorlint // a wrapped io.EOF means that the mail is cut short
			break
		}
		if text := p.readPart(part, err, append(slices.Clip(section), n)); strings.TrimSpace(text) != "" && (!alternatives || found == nil) {
			found = append(found, text)
		}
	}
	return strings.Join(found, "\n\n")
}

func (p *bodyParser) readEnclosed(raw io.Reader, section []int) {
	entity, err := message.Read(raw)
	if !p.usable(entity) {
		return
	}
	text := "---------- Attached mail ----------\n"
	for _, field := range []string{"From", "To", "Date", "Subject"} {
		text += field + ": " + texts.Line(decodeWords(entity.Header.Get(field)), maxSubjectBytes) + "\n"
	}
	before := p.enclosed
	p.enclosed = ""
	text += "\n" + p.readMail(entity, err, section) + "\n\n"
	p.enclosed = texts.Head(before+text+p.enclosed, maxPartBytes)
}

func (p *bodyParser) readText(content io.Reader, opening error, mediaType string, params map[string]string) string {
	if message.IsUnknownCharset(opening) { // The library's own table of charsets would slow the start of every command.
		if decoded, err := charset.NewReaderLabel(params["charset"], content); err == nil {
			content = decoded
		}
	}
	data, err := io.ReadAll(io.LimitReader(content, maxPartBytes))
	if err != nil || len(data) == maxPartBytes {
		p.note = "[Part of this mail's text is malformed or too long, and was left out.]"
	}
	text := strings.ReplaceAll(texts.DecodeLossy(data), "\r\n", "\n")
	switch {
	case mediaType == "text/html":
		return htmlToText(text)
	case strings.EqualFold(params["format"], "flowed"):
		return unflow(text, strings.EqualFold(params["delsp"], "yes"))
	}
	return text
}

// unflow joins the lines that a client has wrapped (RFC 3676).
func unflow(text string, deleteSpace bool) string {
	var out strings.Builder
	open := -1 // the depth of quotation of a paragraph that goes on
	for line := range strings.SplitSeq(text, "\n") {
		content := strings.TrimLeft(line, ">")
		depth := len(line) - len(content)
		content = strings.TrimPrefix(content, " ")
		if depth != open {
			out.WriteString("\n" + quotePrefix(depth))
		}
		if open = -1; strings.HasSuffix(content, " ") && content != signatureLine {
			if open = depth; deleteSpace {
				content = content[:len(content)-1]
			}
		}
		out.WriteString(content)
	}
	return out.String()[1:]
}

func quotePrefix(depth int) string {
	if depth == 0 {
		return ""
	}
	return strings.Repeat(">", min(depth, maxDepth)) + " "
}
