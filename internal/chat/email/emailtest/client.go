package emailtest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"chela/internal/testkit/check"
)

// Mail is a mail as a person sees it.
type Mail struct {
	From, To, Subject, ID string // the id has its angle brackets
	Text, HTML            string
	Name                  string // of its last file
	File                  []byte
	Header                mail.Header // further fields when it is written, and all when it is read
	Seen                  bool
}

// Raw returns the mail as a client sends it. It goes from Owner to Assistant unless it says otherwise.
func (m Mail) Raw() string {
	raw := fmt.Sprintf("From: %s\nTo: %s\nMessage-ID: %s\nSubject: %s\nMIME-Version: 1.0\n",
		cmp.Or(m.From, Owner), cmp.Or(m.To, Assistant), cmp.Or(m.ID, "<"+rand.Text()+"@home.test>"), mime.QEncoding.Encode("utf-8", m.Subject))
	if m.Header["Date"] == nil {
		raw += "Date: " + time.Now().Format(time.RFC1123Z) + "\n"
	}
	for field, values := range m.Header {
		raw += field + ": " + strings.Join(values, " ") + "\n"
	}
	text := "Content-Type: text/plain; charset=utf-8\n\n" + m.Text + "\n"
	if m.File != nil {
		text = "Content-Type: multipart/mixed; boundary=cut\n\n--cut\n" + text + "--cut\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n" +
			"Content-Disposition: " + mime.FormatMediaType("attachment", map[string]string{"filename": m.Name}) + "\n\n" + base64.StdEncoding.EncodeToString(m.File) + "\n--cut--\n"
	}
	return strings.ReplaceAll(raw+text, "\n", "\r\n")
}

// Reply returns an answer to m, with the quote that Gmail puts below it.
func (m Mail) Reply(text string) Mail {
	return Mail{
		Subject: m.Subject, Header: mail.Header{"In-Reply-To": {m.ID}, "References": {m.Header.Get("References"), m.ID}},
		Text: text + "\n\nOn Mon, 5 Jan 2026 at 10:12, <" + m.From + "> wrote:\n> " + strings.ReplaceAll(m.Text, "\n", "\n> "),
	}
}

// Parse reads a mail with the standard library, and so not with the code that is under test.
func Parse(raw []byte) (m Mail, err error) {
	parsed, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return m, err
	}
	from, fromErr := mail.ParseAddress(parsed.Header.Get("From"))
	to, toErr := mail.ParseAddress(parsed.Header.Get("To"))
	subject, err := new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject"))
	if err = errors.Join(fromErr, toErr, err); err != nil {
		return m, err
	}
	m = Mail{From: from.Address, To: to.Address, Subject: subject, ID: parsed.Header.Get("Message-Id"), Header: parsed.Header}
	err = m.readPart(parsed.Header.Get, "", parsed.Body)
	return m, err
}

func (m *Mail) readPart(header func(string) string, name string, content io.Reader) error {
	mediaType, params, err := mime.ParseMediaType(header("Content-Type"))
	for parts := multipart.NewReader(content, params["boundary"]); err == nil && strings.HasPrefix(mediaType, "multipart/"); {
		var part *multipart.Part
		if part, err = parts.NextPart(); err == io.EOF { //nolint:errorlint // a wrapped io.EOF means that the mail is cut short
			return nil
		} else if err == nil {
			err = m.readPart(part.Header.Get, part.FileName(), part)
		}
	}
	if err != nil {
		return err
	}
	if header("Content-Transfer-Encoding") == "base64" {
		content = base64.NewDecoder(base64.StdEncoding, content)
	}
	data, err := io.ReadAll(content)
	switch text := strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n")); {
	case name != "":
		m.Name, m.File = name, data
	case mediaType == "text/html":
		m.HTML = text
	default:
		m.Text = text
	}
	return err
}

// Client is the mail program of one of a service's users.
type Client struct {
	testing.TB
	Service
	User string
	TLS  *tls.Config // from the start for IMAP, and by STARTTLS for SMTP; nil for none
}

// Send sends a mail to the assistant.
func (c Client) Send(m Mail) {
	c.Helper()
	m.From = cmp.Or(m.From, c.User)
	dial := smtp.Dial
	if c.TLS != nil {
		dial = func(address string) (*smtp.Client, error) { return smtp.DialStartTLS(address, c.TLS) }
	}
	client, err := dial(c.SMTP)
	check.Must(c, err)
	defer client.Close()
	check.Must(c, client.Auth(sasl.NewPlainClient("", c.User, Password)))
	check.Must(c, client.SendMail(c.User, []string{Assistant}, strings.NewReader(m.Raw())))
}

// Inbox returns the user's mail, and marks none of it as read.
func (c Client) Inbox() (mails []Mail) {
	c.Helper()
	dial := imapclient.DialInsecure
	if c.TLS != nil {
		dial = imapclient.DialTLS
	}
	client, err := dial(c.IMAP, &imapclient.Options{TLSConfig: c.TLS})
	check.Must(c, err)
	defer client.Close()
	check.Must(c, client.Login(c.User, Password).Wait())
	status, err := client.Select("INBOX", &imap.SelectOptions{ReadOnly: true}).Wait()
	if check.Must(c, err); status.NumMessages == 0 {
		return nil
	}
	fetched, err := client.Fetch(imap.SeqSet{{Start: 1, Stop: status.NumMessages}}, &imap.FetchOptions{Flags: true, BodySection: []*imap.FetchItemBodySection{{Peek: true}}}).Collect()
	check.Must(c, err)
	for _, f := range fetched {
		m, err := Parse(f.BodySection[0].Bytes)
		check.Must(c, err)
		m.Seen = strings.Contains(fmt.Sprint(f.Flags), string(imap.FlagSeen))
		mails = append(mails, m)
	}
	return mails
}
