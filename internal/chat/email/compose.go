package email

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"mime"
	netmail "net/mail"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-message/mail"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/chat/markup"
	"chela/internal/core/work"
)

// dialect is HTML with no pictures, so that opening a mail fetches nothing.
func dialect() markup.Dialect {
	d := markup.HTML()
	inline := d.Inline
	d.Inline = func(spans []markup.Span) string { return strings.ReplaceAll(inline(spans), "\n", "<br>\n") }
	return d
}

// draft is a mail that is about to be sent.
type draft struct {
	header      mail.Header
	id          string
	plain, html string
	files       []*link.Upload
}

// newDraft addresses a part. A reply goes to the authenticated sender alone, and never to a Reply-To or Cc.
func (a *Adapter) newDraft(to string, route work.Route, part channel.Part) (*draft, error) {
	d := &draft{plain: part.Plain, html: part.Text, id: ownIDPrefix + cmp.Or(part.Key, rand.Text())}
	firstLine, _, _ := strings.Cut(part.Plain, "\n")
	subject, kind := texts.Line(cmp.Or(firstLine, filepath.Base(cmp.Or(part.File, "A message from your assistant"))), 100), "auto-generated"
	if isThreadID(route.Thread) {
		sent := digest(letters(part.Plain))
		t, err := a.files.changeThread(to, route.Thread, func(t *thread) {
			t.Sent = keepLast(append(slices.DeleteFunc(t.Sent, func(other string) bool { return other == sent }), sent), maxThreadIDs)
		})
		if err != nil {
			return nil, err
		}
		if d.id, kind = d.id+"."+route.Thread, "auto-replied"; t.SubjectKey != "" {
			subject = "Re: " + topic(t.Subject)
		}
		parent := route.Message
		if !isMessageID(parent) && len(t.Read) > 0 {
			parent = t.Read[len(t.Read)-1]
		}
		if isMessageID(parent) {
			d.header.SetMsgIDList("In-Reply-To", []string{parent})
			d.header.SetMsgIDList("References", append(slices.DeleteFunc(t.References, func(id string) bool { return id == parent }), parent))
		}
	}
	d.id += "@" + domainOf(a.self.Address)
	d.html += a.buttons(part.Buttons, subject, d.id)
	d.header.Set("Auto-Submitted", kind)
	d.header.Set("X-Auto-Response-Suppress", "All")
	d.header.SetMessageID(d.id)
	d.header.SetDate(time.Now())
	d.header.SetSubject(strings.TrimSpace(subject))
	d.header.SetAddressList("To", []*netmail.Address{{Address: to}})
	d.header.SetAddressList("From", []*netmail.Address{&a.self})
	return d, nil
}

// buttons returns links that each open an answer with a command in it, which the reader then has only to send.
func (a *Adapter) buttons(buttons []work.Button, subject, id string) (links string) {
	for _, b := range buttons {
		query := url.Values{"subject": {"Re: " + topic(subject)}, "body": {b.Command}, "In-Reply-To": {"<" + id + ">"}}
		href := "mailto:" + url.PathEscape(a.self.Address) + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
		links += `<p><a href="` + markup.Escape(href) + `">[ ` + markup.Escape(b.Label) + " ]</a></p>\n"
	}
	return links
}

// leaveOut says in the text that a file is not attached.
func (d *draft) leaveOut(name, why string) {
	note := "(" + name + " could not be sent: " + why + ")"
	d.plain += "\n\n" + note
	if d.html != "" {
		d.html += "<p>" + markup.Escape(note) + "</p>"
	}
}

// render returns the mail as it is sent. It is made whole first, so that a file that cannot be read sends nothing.
func (d *draft) render() ([]byte, error) {
	var out bytes.Buffer
	if len(d.files) == 0 {
		text, err := mail.CreateInlineWriter(&out, d.header)
		if err == nil {
			err = d.writeText(text)
		}
		return out.Bytes(), err
	}
	whole, err := mail.CreateWriter(&out, d.header)
	if err != nil {
		return nil, err
	}
	text, err := whole.CreateInline()
	if err != nil {
		return nil, err
	}
	err = d.writeText(text)
	for _, f := range d.files {
		var header mail.AttachmentHeader
		mediaType, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(f.Name)), ";")
		if mediaType == "" || strings.HasPrefix(mediaType, "message/") { // which may not be in base64
			mediaType = "application/octet-stream"
		}
		header.Set("Content-Type", mediaType)
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.Name}))
		part, failure := whole.CreateAttachment(header)
		if failure != nil {
			return nil, failure
		}
		err = errors.Join(err, fill(part, f.Raw().Reader))
	}
	err = errors.Join(err, whole.Close())
	return out.Bytes(), err
}

func (d *draft) writeText(alternatives *mail.InlineWriter) error {
	for _, form := range [][2]string{{"text/plain", d.plain}, {"text/html", d.html}} {
		if form[1] == "" && form[0] == "text/html" {
			continue
		}
		var header mail.InlineHeader
		header.SetContentType(form[0], map[string]string{"charset": "utf-8"})
		part, err := alternatives.CreatePart(header)
		if err == nil {
			err = fill(part, strings.NewReader(form[1]))
		}
		if err != nil {
			return err
		}
	}
	return alternatives.Close()
}

func fill(part io.WriteCloser, content io.Reader) error {
	_, err := io.Copy(part, content)
	return errors.Join(err, part.Close())
}
