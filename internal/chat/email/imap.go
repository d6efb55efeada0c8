package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"chela/internal/base/clock"
	"chela/internal/chat/channel"
)

const (
	// An IDLE is ended and begun again this often, since only an answer shows that the connection is still there.
	idleFor   = channel.MaxSilence / 2
	pollEvery = 20 * time.Second
)

// mailbox is a connection with one folder open for reading only.
type mailbox struct {
	client  *imapclient.Client
	folder  string
	status  *imap.SelectData
	arrived chan struct{}
}

// openMailbox connects and signs in. The connection lasts until ctx ends.
func (a *Adapter) openMailbox(ctx context.Context) (_ *mailbox, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the IMAP server %s: %w", a.imap, err)
		}
	}()
	conn, err := a.imap.dial(ctx)
	if err != nil {
		return nil, err
	}
	box := &mailbox{folder: a.folder, arrived: make(chan struct{}, 1)}
	options := &imapclient.Options{TLSConfig: a.imap.tls, UnilateralDataHandler: &imapclient.UnilateralDataHandler{
		Mailbox: func(*imapclient.UnilateralDataMailbox) {
			select {
			case box.arrived <- struct{}{}:
			default:
			}
		},
	}}
	if a.imap.security != startTLS {
		box.client = imapclient.New(conn, options)
	} else if box.client, err = imapclient.NewStartTLS(conn, options); err != nil {
		return nil, fmt.Errorf("TLS is required, and could not be started: %w", err)
	}
	if err := box.client.Login(a.user, a.password).Wait(); isRefusal(err) {
		return nil, channel.Permanent("it refused the password of %s (%w); many providers want an app password, and IMAP switched on", a.user, err)
	} else if err != nil {
		return nil, err
	}
	if box.client.Caps().Has(imap.CapID) { // NetEase opens no folder for a client that has not named itself
		_, _ = box.client.ID(&imap.IDData{Name: "chela"}).Wait()
	}
	if err = box.refresh(); isRefusal(err) {
		err = channel.Permanent("the folder %q cannot be opened: %w", a.folder, err)
	}
	return box, err
}

// isRefusal reports whether the server said no, and not just "not now".
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*imap.Error](err)
	passing := []imap.ResponseCode{imap.ResponseCodeUnavailable, imap.ResponseCodeInUse, imap.ResponseCodeLimit, imap.ResponseCodeServerBug}
	return ok && refusal.Type == imap.StatusResponseTypeNo && !slices.Contains(passing, refusal.Code)
}

// refresh opens the folder anew, which is how a client learns that its UIDs have changed.
func (b *mailbox) refresh() (err error) {
	b.status, err = b.client.Select(b.folder, &imap.SelectOptions{ReadOnly: true}).Wait()
	return err
}

// wait returns when mail may have come, and after a minute at the latest.
func (b *mailbox) wait(ctx context.Context, poll time.Duration) error {
	if !b.client.Caps().Has(imap.CapIdle) {
		clock.Sleep(ctx, poll)
		return ctx.Err()
	}
	idle, err := b.client.Idle()
	if err != nil {
		return err
	}
	select {
	case <-b.arrived:
	case <-b.client.Closed():
	case <-time.After(idleFor):
	}
	return cmp.Or(idle.Close(), idle.Wait())
}

// search returns UIDs in ascending order.
func (b *mailbox) search(criteria imap.SearchCriteria) ([]imap.UID, error) {
	found, err := b.client.UIDSearch(&criteria, nil).Wait()
	if err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(found.AllUIDs())), nil
}

// headers fetches the headers of some mails, in the order of their UIDs.
func (b *mailbox) headers(set imap.NumSet) (mails []envelope, err error) {
	section := &imap.FetchItemBodySection{Specifier: imap.PartSpecifierHeader, Peek: true, Partial: &imap.SectionPartial{Size: maxHeaderBytes}}
	fetched, err := b.client.Fetch(set, &imap.FetchOptions{
		UID: true, InternalDate: true, RFC822Size: true, BodySection: []*imap.FetchItemBodySection{section},
	}).Collect()
	for _, f := range fetched {
		if len(f.BodySection) > 0 { // the others only report a flag that another client has set
			m := parseEnvelope(f.BodySection[0].Bytes)
			m.uid, m.arrived, m.size = f.UID, f.InternalDate, f.RFC822Size
			mails = append(mails, m)
		}
	}
	slices.SortFunc(mails, func(x, y envelope) int { return cmp.Compare(x.uid, y.uid) })
	return mails, err
}

var errGone = errors.New("the mail is no longer in the mailbox")

// read hands a section of a mail to use, as it comes from the server. If the transfer breaks, read fails, whatever use made of it.
func (b *mailbox) read(uid imap.UID, section imap.FetchItemBodySection, use func(io.Reader)) error {
	section.Peek = true
	fetch := b.client.Fetch(imap.UIDSetNum(uid), &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{&section}})
	outcome := errGone
	for m := fetch.Next(); m != nil; m = fetch.Next() {
		for item := m.Next(); item != nil; item = m.Next() {
			if body, ok := item.(imapclient.FetchItemDataBodySection); ok && body.Literal != nil {
				use(body.Literal)
				outcome = nil
			}
		}
	}
	return cmp.Or(fetch.Close(), outcome)
}
