package email

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/core/work"
)

// maxAttachedBytes makes a mail of 25 MB once it is encoded, which is the most that the large providers take.
const maxAttachedBytes = 18 << 20

// Send implements channel.Sender. Every attempt at a part has the same Message-ID, by which a recipient's server can drop a repeat.
func (a *Adapter) Send(ctx context.Context, route work.Route, part channel.Part) (string, error) {
	to, err := parseAddress(strings.TrimPrefix(route.To, "user:"))
	if err != nil {
		return "", channel.Permanent("%q is not one mail address such as ann@example.com", texts.Line(route.To, 80))
	}
	d, err := a.newDraft(to.Address, route, part)
	if err != nil {
		return "", err
	}
	paths, room := part.Files, int64(maxAttachedBytes)
	if part.File != "" {
		paths = []string{part.File}
	}
	for _, path := range paths {
		file, err := link.OpenUpload(path)
		if err != nil && (part.Plain == "" || !channel.IsPermanent(err)) {
			return "", err
		} else if err != nil {
			d.leaveOut(filepath.Base(path), "it is gone")
			continue
		}
		defer file.Close()
		if file.Size > room {
			d.leaveOut(file.Name, fmt.Sprintf("a mail holds at most %d MB of files", maxAttachedBytes>>20))
		} else {
			d.files, room = append(d.files, file), room-file.Size
		}
	}
	err = a.submit(ctx, to.Address, d)
	if errors.Is(err, errContent) && len(d.files) > 0 { // A file that is too large or of a banned type must not cost the text.
		for _, file := range d.files {
			d.leaveOut(file.Name, err.Error())
		}
		d.files = nil
		err = a.submit(ctx, to.Address, d)
	}
	if err != nil {
		return "", fmt.Errorf("the SMTP server %s: %w", a.smtp, err)
	}
	a.answered.Put(to.Address, true)
	return d.id, nil
}

var errContent = errors.New("the server refused the content")

// submit sends one mail over a connection of its own.
func (a *Adapter) submit(ctx context.Context, to string, d *draft) error {
	content, err := d.render()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // There is no QUIT: until the outbox hears that the mail was taken, a crash would repeat it.
	client, err := a.openSMTP(ctx)
	if channel.IsPermanent(err) { // The mail waits for a new password, and the old one is not tried so often that the account is locked.
		return &channel.Error{Err: err, RetryAfter: 5 * time.Minute}
	} else if err != nil {
		return err
	}
	if limit, _ := client.MaxMessageSize(); limit > 0 && len(content) > limit {
		return channel.Permanent("%w, since it takes no mail over %d KB", errContent, limit>>10)
	}
	if err = client.Mail(a.self.Address, nil); err == nil {
		err = client.Rcpt(to, nil)
	}
	if isFinal(err) {
		return channel.Permanent("%w", err)
	} else if err != nil {
		return err
	}
	data, err := client.Data()
	if err == nil {
		if _, err = data.Write(content); err == nil {
			err = data.Close()
		}
	}
	if isFinal(err) {
		return channel.Permanent("%w: %w", errContent, err)
	}
	return err
}

// isFinal reports whether the server's answer was in the 500s.
func isFinal(err error) bool {
	answer, ok := errors.AsType[*smtp.SMTPError](err)
	return ok && answer.Code >= 500
}

// openSMTP connects and signs in. The connection lasts until ctx ends.
func (a *Adapter) openSMTP(ctx context.Context) (*smtp.Client, error) {
	conn, err := a.smtp.dial(ctx)
	if err != nil {
		return nil, err
	}
	var client *smtp.Client
	if a.smtp.security != startTLS {
		client = smtp.NewClient(conn)
	} else if client, err = smtp.NewClientStartTLS(conn, a.smtp.tls); err != nil {
		return nil, fmt.Errorf("TLS is required, and could not be started: %w", err)
	}
	if err := client.Hello(domainOf(a.self.Address)); err != nil {
		return nil, err
	}
	switch offered, _ := client.Extension("AUTH"); {
	case !offered: // a relay that knows its clients by their address
	case client.SupportsAuth(sasl.Plain):
		err = client.Auth(sasl.NewPlainClient("", a.user, a.password))
	default:
		err = client.Auth(sasl.NewLoginClient(a.user, a.password))
	}
	if isFinal(err) {
		return nil, channel.Permanent("it refused the password of %s (%w)", a.user, err)
	}
	return client, err
}
