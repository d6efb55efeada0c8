package email

import (
	"context"
	"crypto/rand"
	"net/mail"
	"testing"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/chat/channeltest"
	"chela/internal/chat/email/emailtest"
	"chela/internal/chat/link/linktest"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

const vouched = "Authentication-Results: " + emailtest.AuthservID + "; dkim=pass header.d=home.test\r\n" + arrival + "\r\n"

// fake is a mail service with the assistant's mailbox in it. It implements channeltest.Fake.
type fake struct {
	*emailtest.Server
	t      *testing.T
	dir    string
	posted map[string]string // the mails, by their ids
}

func newFake(t *testing.T, o emailtest.Options) *fake {
	return &fake{Server: emailtest.Start(t, o), t: t, dir: t.TempDir(), posted: map[string]string{}}
}

func (f *fake) Account() config.ChannelAccount {
	return config.ChannelAccount{
		Platform: Platform().Platform, DataDir: f.dir, Credentials: map[string]string{"password": emailtest.Password},
		Options: Options{Address: "Chela <" + emailtest.Assistant + ">", IMAP: f.IMAP, SMTP: f.SMTP},
	}
}

func (f *fake) deliver(raw string) { check.Must(f.t, f.Deliver(emailtest.Assistant, raw)) }

func (f *fake) Post(in channeltest.Incoming) channeltest.Posted {
	m := emailtest.Mail{ID: "<" + rand.Text() + "@home.test>", Text: in.Text, Name: in.Name, File: in.File}
	if in.Own {
		m.From = emailtest.Assistant
	}
	f.posted[m.ID] = vouched + m.Raw()
	f.deliver(f.posted[m.ID])
	return channeltest.Posted{Ref: m.ID, Sender: emailtest.Owner, Route: work.Route{To: emailtest.Owner, Thread: threadOf(parseEnvelope([]byte(m.Raw())))}}
}

func (f *fake) Redeliver(p channeltest.Posted) { f.deliver(f.posted[p.Ref]) }

func (f *fake) Acknowledged(p channeltest.Posted) bool {
	var c cursor
	check.Must(f.t, (&files{dir: f.dir}).load(cursorFile, &c))
	_, seen := c.Seen[parseEnvelope([]byte(f.posted[p.Ref])).key()]
	return seen
}

func (f *fake) FailSend(fault channeltest.Fault) {
	f.RefuseNext(map[channeltest.Fault]int{channeltest.Outage: 451, channeltest.Forbidden: 554}[fault])
}

func (f *fake) inbox(user string) []emailtest.Mail {
	return emailtest.Client{TB: f.t, Service: f.Service, User: user}.Inbox()
}

func (f *fake) Screen(to work.Route) (shown []channeltest.Shown) {
	for _, m := range f.inbox(to.To) {
		shown = append(shown, channeltest.Shown{ID: m.ID, Text: m.Text, Name: m.Name, File: m.File})
	}
	return shown
}

func TestContract(t *testing.T) {
	channeltest.Run(t, New, func(t *testing.T) channeltest.Fake { return newFake(t, emailtest.Options{}) },
		channeltest.Groups, channeltest.Threads, channeltest.Voice, channeltest.Buttons, channeltest.Commands, channeltest.RateLimits, channeltest.SizeLimit)
}

// rig is an adapter whose inbox admits everybody but the stranger.
type rig struct {
	*fake
	*linktest.Inbox
	adapter *Adapter
	stop    func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{fake: newFake(t, emailtest.Options{}), Inbox: linktest.NewInbox()}
}

func (*rig) Admits(_ context.Context, m channel.Message) (bool, error) {
	return m.From.ID != emailtest.Stranger, nil
}

func newAdapter(t *testing.T, account config.ChannelAccount) *Adapter {
	t.Helper()
	adapter, err := New(account, nil)
	check.Must(t, err)
	return adapter.(*Adapter)
}

// start receives with a new adapter, as after a restart.
func (r *rig) start() *rig {
	r.adapter = newAdapter(r.t, r.Account())
	r.receive()
	return r
}

func (r *rig) receive() {
	ctx, cancel := context.WithCancel(r.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = r.adapter.Receive(ctx, r)
	}()
	r.stop = func() { cancel(); <-ended }
	r.t.Cleanup(r.stop)
	check.Eventually(r.t, "the cursor", func() bool { return check.ReadIfAny(r.dir+"/"+cursorFile) != "" })
}

func (r *rig) next() channel.Message {
	r.t.Helper()
	check.Eventually(r.t, "a message", func() bool { return len(r.Taken) > 0 })
	return <-r.Taken
}

// write delivers an authenticated mail, and returns it as the inbox got it.
func (r *rig) write(m emailtest.Mail) channel.Message {
	r.t.Helper()
	r.deliver(vouched + m.Raw())
	return r.next()
}

// expectNothing fails if a message is handed over before one that is written now.
func (r *rig) expectNothing() {
	r.t.Helper()
	check.Equal(r.t, r.write(emailtest.Mail{From: "marker@home.test", Text: "the marker"}).Text, "the marker")
}

// answer replies to a message, and returns the mail that its sender gets.
func (r *rig) answer(m channel.Message, markdown string, files ...string) emailtest.Mail {
	r.t.Helper()
	part := r.adapter.Split(markdown)[0]
	part.Files = files
	_, err := r.adapter.Send(r.t.Context(), work.Route{To: m.Chat.ID, Thread: m.Chat.Thread, Message: m.ID}, part)
	check.Must(r.t, err)
	return keepLast(r.inbox(m.Chat.ID), 1)[0]
}

func dated(ago time.Duration) mail.Header {
	return mail.Header{"Date": {time.Now().Add(-ago).Format(time.RFC1123Z)}}
}
