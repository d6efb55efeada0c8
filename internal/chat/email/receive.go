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

	"chela/internal/chat/channel"
	"chela/internal/core/work"
)

const (
	headersAtOnce = 50
	// Of a mail that is larger than maxMailBytes, only the opening is fetched, which is where its text is.
	maxMailBytes = 40 << 20
	openingBytes = 1 << 20
)

// receiver is one connection's work.
type receiver struct {
	*Adapter
	box    *mailbox
	inbox  channel.Inbox
	cursor *cursor
}

// Receive implements channel.Adapter.
func (a *Adapter) Receive(ctx context.Context, inbox channel.Inbox) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	box, err := a.openMailbox(ctx)
	if err != nil {
		return err
	}
	defer box.client.Close()
	r := &receiver{Adapter: a, box: box, inbox: inbox}
	if err := r.loadCursor(); err != nil {
		return err
	}
	for {
		inbox.Alive()
		if err := r.readNew(ctx); err != nil {
			return err
		}
		if err = box.wait(ctx, a.pollEvery); err == nil {
			err = box.refresh()
		}
		if err != nil {
			return fmt.Errorf("the IMAP server %s: %w", a.imap, err)
		}
	}
}

// loadCursor reads the cursor. For a mailbox that is new to chela it makes one that is past all the mail that is there.
func (r *receiver) loadCursor() error {
	name := r.user + "/" + r.folder
	r.cursor = newCursor("", time.Now())
	if err := r.files.load(cursorFile, r.cursor); err != nil || r.cursor.Mailbox == name {
		return err
	}
	r.cursor = newCursor(name, time.Now())
	next := r.box.status.UIDNext
	err := r.eachNew(func(mails []envelope) error {
		for _, m := range mails {
			if next == 0 || m.uid < next {
				r.cursor.Seen[m.key()], r.cursor.LastUID = m.date, m.uid
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.files.save(cursorFile, r.cursor)
}

// eachNew hands over the headers of the mails past the cursor, a batch at a time.
func (r *receiver) eachNew(use func([]envelope) error) error {
	c, status := r.cursor, r.box.status
	if c.UIDValidity != status.UIDValidity {
		c.UIDValidity, c.LastUID = status.UIDValidity, 0
	}
	if status.NumMessages == 0 || status.UIDNext == c.LastUID+1 {
		return nil
	}
	// SINCE goes by whole days, in the server's time zone.
	uids, err := r.box.search(imap.SearchCriteria{UID: []imap.UIDSet{{{Start: c.LastUID + 1}}}, Since: c.Horizon.Add(-maxClockError - 24*time.Hour)})
	if err != nil {
		return err
	}
	// A range that ends in * always has the newest mail, even if that is before its start.
	for batch := range slices.Chunk(slices.DeleteFunc(uids, func(uid imap.UID) bool { return uid <= c.LastUID }), headersAtOnce) {
		mails, err := r.box.headers(imap.UIDSetNum(batch...))
		if err == nil {
			err = use(mails)
		}
		if err != nil {
			return err
		}
		r.inbox.Alive()
	}
	return nil
}

// readNew deals with the mails past the cursor, and moves it on.
func (r *receiver) readNew(ctx context.Context) error {
	began := time.Now()
	err := r.eachNew(func(mails []envelope) error {
		for _, m := range mails {
			if err := r.handle(ctx, m); err != nil && !errors.Is(err, errGone) {
				return err
			}
			r.cursor.LastUID = m.uid
		}
		return r.files.save(cursorFile, r.cursor)
	})
	if err != nil || !r.cursor.advance(began) {
		return err
	}
	return r.files.save(cursorFile, r.cursor)
}

// handle hands a mail to the inbox, unless it must not be answered. Nothing but the header of a stranger's mail is fetched.
func (r *receiver) handle(ctx context.Context, m envelope) error {
	if _, seen := r.cursor.Seen[m.key()]; seen {
		return nil
	}
	message := m.message()
	admitted, err := r.admits(ctx, message)
	if err != nil {
		return err
	}
	if why := r.judge(m, r.cursor.Horizon); why != nil {
		if admitted {
			r.refuse(m, why)
		}
		return nil
	}
	if !admitted { // The inbox logs it, or sends a pairing code if the owner has asked for that.
		if err = r.inbox.Accept(ctx, message); err == nil {
			r.cursor.Seen[m.key()] = m.date
		}
		return err
	}
	if err := r.readBody(m, &message); err != nil {
		return err
	}
	if err := r.acceptUnlessLooping(ctx, m, message); err != nil {
		return err
	}
	r.cursor.Seen[m.key()] = m.date
	return r.files.save(cursorFile, r.cursor)
}

// message returns what the header says of a mail, which is enough to decide whether its sender is admitted.
func (m envelope) message() channel.Message {
	return channel.Message{
		Key: m.key(), ID: m.id, Addressed: true, Chat: channel.Chat{ID: m.from.Address, Kind: channel.Direct, Thread: threadOf(m)},
		// With its domain as the username, a sender is matched by @example.com in allowFrom, which never makes an owner.
		From: channel.Person{ID: m.from.Address, Name: cmp.Or(m.from.Name, m.from.Address), Username: domainOf(m.from.Address)},
	}
}

func (r *receiver) admits(ctx context.Context, message channel.Message) (bool, error) {
	if screener, ok := r.inbox.(channel.Screener); ok {
		return screener.Admits(ctx, message)
	}
	return true, nil
}

func (r *receiver) refuse(m envelope, why error) {
	r.inbox.Log("a mail was not answered", "sender", m.from.Address, "why", why.Error())
	r.cursor.noteOutcome(m, why)
}

// acceptUnlessLooping holds a mail back if it looks like part of a loop, and tells its sender once, who may be a person after all.
// What was held goes in with the sender's next mail after the stop. If time alone let it in, the loop would begin again.
func (r *receiver) acceptUnlessLooping(ctx context.Context, m envelope, message channel.Message) error {
	e := r.cursor.Exchanges[m.from.Address]
	answered, _ := r.answered.Get(m.from.Address)
	r.answered.Put(m.from.Address, false)
	if why := e.admit(m.arrived, message, answered); why != nil {
		if r.refuse(m, why); len(e.Held) == 0 {
			notice := channel.Part{Plain: "This mail has not been read yet: " + why.Error() + ". It will be read then, with any that follow it.", Key: m.key()}
			if _, err := r.Send(ctx, work.Route{To: m.from.Address, Thread: message.Chat.Thread, Message: m.id}, notice); err != nil {
				r.inbox.Log("the notice of a mail loop could not be sent", "error", err.Error())
			}
		}
		e.Held = append(e.Held, m.location())
	} else {
		for _, at := range e.Held { // after a failure they are handed over again, and the inbox drops the repeats
			if err := r.acceptHeld(ctx, at); err != nil && !errors.Is(err, errGone) {
				return err
			}
		}
		if err := r.inbox.Accept(ctx, message); err != nil {
			return err
		}
		e.Held = nil
		r.cursor.noteOutcome(m, nil)
	}
	r.cursor.Exchanges[m.from.Address] = e
	return nil
}

func (r *receiver) acceptHeld(ctx context.Context, at location) error {
	m, err := r.box.find(at, r.authenticate)
	if err != nil {
		return err
	}
	message := m.message()
	if err := r.readBody(m, &message); err != nil {
		return err
	}
	return r.inbox.Accept(ctx, message)
}

// readBody fetches a mail, and fills in the message's text and files.
func (r *receiver) readBody(m envelope, message *channel.Message) error {
	section := imap.FetchItemBodySection{Partial: &imap.SectionPartial{Size: maxMailBytes}}
	if m.size > maxMailBytes {
		section.Partial.Size = openingBytes
	}
	var b body
	if err := r.box.read(m.uid, section, func(raw io.Reader) { b = parseBody(progress{raw, r.inbox.Alive}) }); err != nil {
		return err
	}
	if m.size > maxMailBytes {
		b.files, b.note = nil, fmt.Sprintf("[This mail is larger than %d MB, so only its opening was read, and none of its files.]", maxMailBytes>>20)
	}
	t, err := r.files.changeThread(m.from.Address, message.Chat.Thread, func(t *thread) { t.add(m) })
	if err != nil {
		return err
	}
	if message.Text = commandIn(m.subject, b.text, r.inbox.Commands()); message.Text != "" {
		return nil
	}
	message.Text, message.Forwarded = present(m, b, t)
	for _, file := range b.files {
		message.Files = append(message.Files, file.attachment(m))
	}
	return nil
}

// progress reports a sign of life for each read, since a large mail may take longer than the inbox waits.
type progress struct {
	io.Reader
	alive func()
}

func (p progress) Read(buffer []byte) (int, error) {
	p.alive()
	return p.Reader.Read(buffer)
}
