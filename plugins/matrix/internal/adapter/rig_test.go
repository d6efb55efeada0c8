package adapter

import (
	"context"
	"net/http"
	"testing"

	"chela/internal/chat/channel"
	"chela/internal/chat/link/linktest"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

// process is one run of the plugin. Another with the same account continues from what this one stored.
type process struct {
	*adapter
	*linktest.Inbox
	t     *testing.T
	ended chan error
	stop  func()
}

func open(t *testing.T, account config.ChannelAccount) *process {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{}}
	a, err := New(account, client)
	check.Must(t, err)
	p := &process{adapter: a.(*adapter), Inbox: linktest.NewInbox(), t: t}
	p.stop = func() { check.Must(t, p.Close()) }
	t.Cleanup(func() { p.stop(); client.CloseIdleConnections() })
	return p
}

// start opens an account and receives.
func start(t *testing.T, account config.ChannelAccount) *process {
	t.Helper()
	p := open(t, account)
	p.receive()
	return p
}

func (p *process) receive() {
	p.t.Helper()
	ctx, cancel := context.WithCancel(p.t.Context())
	ended, done := make(chan error, 1), make(chan struct{})
	p.Signs.Store(0)
	go func() {
		defer close(done)
		ended <- p.Receive(ctx, p.Inbox)
	}()
	p.ended, p.stop = ended, func() { cancel(); <-done; check.Must(p.t, p.Close()) }
	check.Eventually(p.t, "a sign of life", func() bool { return p.Signs.Load() > 0 || len(ended) > 0 })
}

func (p *process) next() channel.Message {
	p.t.Helper()
	check.Eventually(p.t, "a message", func() bool { return len(p.Taken) > 0 || len(p.ended) > 0 })
	if len(p.Taken) == 0 {
		p.t.Fatalf("Receive ended: %v", <-p.ended)
	}
	return <-p.Taken
}

func (p *process) expect(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		check.Equal(p.t, p.next().Text, text)
	}
}

func (p *process) send(to, markdown string) string {
	p.t.Helper()
	sent, err := p.Send(p.t.Context(), work.Route{To: to}, p.Split(markdown)[0])
	check.Must(p.t, err)
	return sent
}

func (f *fake) say(room, sender string, content object) (eventID string) {
	f.locked(func() { eventID = f.add(room, sender, "m.room.message", content) })
	return eventID
}

// settle waits until the bot has handled everything, and is waiting for more.
func (f *fake) settle() {
	f.t.Helper()
	check.Eventually(f.t, "the bot to catch up", func() (done bool) {
		f.locked(func() { done = f.acknowledged == len(f.log) })
		return done
	})
}

func (f *fake) botIs(room string) (membership string) {
	f.locked(func() { membership = f.membership(room, bot) })
	return membership
}

func (f *fake) texts(room string) (texts []string) {
	for _, shown := range f.Screen(work.Route{To: room}) {
		texts = append(texts, shown.Text)
	}
	return texts
}
