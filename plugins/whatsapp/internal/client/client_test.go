package client

import (
	"net/http"
	"os"
	"testing"

	"chela/internal/chat/channel"
	"chela/internal/chat/channeltest"
	"chela/internal/testkit/check"
	fake "chela/plugins/whatsapp/internal/whatsapptest"
)

func TestMain(m *testing.M) {
	fake.Trust()
	os.Exit(m.Run())
}

// Whose number an account has.
const personal, spare = true, false

func newAdapter(t *testing.T, s *fake.Server) *adapter {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	a, err := New(s.Account(), client)
	check.Must(t, err)
	return a.(*adapter)
}

// linked starts a server, and links a device to it by QR code. A personal number has no settings at all.
func linked(t *testing.T, own bool) *fake.Server {
	t.Helper()
	s := fake.New(t)
	if !own {
		s.Options.SelfChatMode = new(false)
	}
	account, err := newAdapter(t, s).Link(t.Context(), "", s.Accept)
	check.Must(t, err)
	check.Equal(t, account, channel.Linked{ID: s.Holder.ID()})
	check.Eventually(t, "the connection to close", func() bool { return s.Connections() == 0 })
	return s
}

func receiving(t *testing.T, own bool) (*fake.Server, *channeltest.Rig) {
	t.Helper()
	t.Parallel()
	s := linked(t, own)
	return s, channeltest.Connect(t, New, s)
}

func TestContract(t *testing.T) {
	t.Parallel()
	channeltest.Run(t, New, func(t *testing.T) channeltest.Fake { return linked(t, spare) }, channeltest.Threads, channeltest.Buttons)
}
