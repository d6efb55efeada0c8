package client

import (
	"context"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"chela/internal/base/fspath"
	"chela/internal/chat/channel"
	"chela/internal/chat/channeltest"
	"chela/internal/chat/link/linktest"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
	fake "chela/plugins/whatsapp/internal/whatsapptest"
)

func TestLinkingByCodeAndUnlinking(t *testing.T) {
	t.Parallel()
	s := fake.New(t)
	a := newAdapter(t, s)
	check.ErrorIs(t, a.Receive(t.Context(), linktest.NewInbox()), channel.ErrNotLinked)
	_, err := a.Link(t.Context(), "0555 000 0001", s.Accept)
	check.ErrorContains(t, err, "country code")
	_, err = a.Link(t.Context(), "+1 555 000 0002", s.Accept)
	check.ErrorContains(t, err, "no code for +15550000002")

	_, err = a.Link(t.Context(), "+1 (555) 000-0001", func(code channel.LinkCode) {
		check.Equal(t, len(code.Code), len("ABCD-EFGH"))
		s.Accept(code)
	})
	check.Must(t, err)
	name, err := a.Identify(t.Context())
	check.Must(t, err)
	check.Equal(t, name, "+15550000001")
	_, err = a.Link(t.Context(), "", func(channel.LinkCode) { t.Error("a linked account got a code") })
	check.Must(t, err)

	check.Must(t, a.Unlink(t.Context()), a.Unlink(t.Context()))
	check.Equal(t, s.Linked() || fspath.Exists(filepath.Join(s.Dir, keysFile)), false)
	_, err = a.Identify(t.Context())
	check.ErrorIs(t, err, channel.ErrNotLinked)
}

func TestALinkThatNoPhoneAccepts(t *testing.T) {
	t.Parallel()
	s := fake.New(t)
	a := newAdapter(t, s)
	_, err := a.Link(t.Context(), "", func(channel.LinkCode) { s.Drop() })
	check.ErrorContains(t, err, "no phone accepted")
	ctx, cancel := context.WithCancel(t.Context())
	_, err = a.Link(ctx, "", func(channel.LinkCode) { cancel() })
	check.ErrorIs(t, err, context.Canceled)
	s.Refuse(405, 0)
	_, err = a.Link(t.Context(), "", s.Accept)
	check.ErrorContains(t, err, "no longer accepts this version")

	s.Refuse(0, 0)
	_, err = a.Link(t.Context(), "", s.Accept)
	check.Must(t, err)
}

func TestADeviceThatWasRemovedWhileOffIsLinkedAgain(t *testing.T) {
	t.Parallel()
	s := linked(t, personal)
	s.RemoveDevice()
	a, sent := newAdapter(t, s), make(chan error)
	_, err := a.Link(t.Context(), "", func(code channel.LinkCode) {
		go func() { // the outbox goes on trying during a link
			_, err := a.Send(t.Context(), work.Route{To: s.Holder.ID()}, channel.Part{Text: "a reply that has waited"})
			sent <- err
		}()
		s.Accept(code)
	})
	check.Must(t, err, <-sent)
	r := channeltest.Connect(t, New, s)
	s.Write(fake.Message{From: s.Holder, Body: fake.Text("again")})
	check.Equal(t, r.Next().Text, "again")
}

func TestARefusalSaysWhyAndRepliesWaitWithoutKnocking(t *testing.T) {
	for why, c := range map[string]struct {
		reason   int                // at the sign-in
		act      func(*fake.Server) // or after it
		wait     time.Duration
		unlinked bool
	}{
		"logged out":                     {act: (*fake.Server).RemoveDevice, unlinked: true},
		"banned this number (":           {reason: 406, unlinked: true},
		"banned this number for a time":  {reason: 402, wait: 23 * time.Hour},
		"no longer accepts this version": {reason: 405, wait: refusedWait},
		"another program":                {act: (*fake.Server).Replace, wait: refusedWait / 2},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			s := linked(t, spare)
			a, inbox, ended := newAdapter(t, s), linktest.NewInbox(), make(chan error)
			if c.act == nil {
				s.Refuse(c.reason, 24*time.Hour)
			}
			go func() { ended <- a.Receive(t.Context(), inbox) }()
			if c.act != nil {
				check.Eventually(t, "the sign-in", func() bool { return inbox.Signs.Load() > 0 })
				c.act(s)
			}
			err := <-ended
			check.ErrorContains(t, err, why)
			check.Equal(t, channel.RetryAfter(err) >= c.wait, true, "the wait")
			check.Equal(t, fspath.Exists(filepath.Join(s.Dir, keysFile)), !c.unlinked, "the keys are kept")

			signIns := s.SignIns()
			_, err = a.Send(t.Context(), work.Route{To: s.Contact.ID()}, channel.Part{Text: "later"})
			check.ErrorContains(t, err, why)
			if channel.IsPermanent(err) || s.SignIns() != signIns {
				t.Errorf("a reply gave %v, after %d more sign-ins", err, s.SignIns()-signIns)
			}
		})
	}
}

func TestMessagesWaitForAReceiverAndKeepTheirOrder(t *testing.T) {
	t.Parallel()
	s := linked(t, spare)
	for _, text := range []string{"one", "two", "three"} {
		s.Write(fake.Message{From: s.Contact, Chat: fake.GroupChat(), Body: fake.Text(text)})
	}
	_, err := newAdapter(t, s).Send(t.Context(), work.Route{To: fake.Group}, channel.Part{Text: "with no receiver"})
	check.Must(t, err)
	check.Equal(t, s.Waiting(), 3)
	r := channeltest.Connect(t, New, s)
	check.Equal(t, []string{r.Next().Text, r.Next().Text, r.Next().Text}, []string{"one", "two", "three"})
}

func TestMessagesThatCrossShareASessionSafely(t *testing.T) {
	s, r := receiving(t, personal)
	for i := range sendBurst {
		s.Write(fake.Message{From: s.Holder, Body: fake.Text(strconv.Itoa(i))})
		send(r, s.Holder.ID(), channel.Part{Text: "reply"})
		check.Equal(t, r.Next().Text, strconv.Itoa(i))
	}
	check.Equal(t, len(s.Chat(s.Holder.ID())), sendBurst)
}

func TestTheReasonForASignOutLastsUntilTheNextLink(t *testing.T) {
	t.Parallel()
	s := linked(t, personal)
	s.Refuse(406, 0)
	for range 2 { // the second is after a restart
		err := newAdapter(t, s).Receive(t.Context(), linktest.NewInbox())
		check.ErrorIs(t, err, channel.ErrNotLinked)
		check.ErrorContains(t, err, "banned this number")
	}
	s.Refuse(0, 0)
	a := newAdapter(t, s)
	_, err := a.Link(t.Context(), "", func(channel.LinkCode) { s.Drop() })
	check.ErrorContains(t, err, "no phone accepted")
	for range 2 {
		check.ErrorContains(t, a.Receive(t.Context(), linktest.NewInbox()), "banned this number")
	}
	_, err = a.Link(t.Context(), "", s.Accept)
	check.Must(t, err, a.Unlink(t.Context()))
	check.Equal(t, a.Receive(t.Context(), linktest.NewInbox()).Error(), channel.ErrNotLinked.Error())
}
