// Package whatsapptest is a WhatsApp server on loopback, with the phones of an account's holder and of their contacts. The real
// whatsmeow client connects to it: it speaks the Noise handshake, binary nodes, both ways of linking, Signal sessions, sender
// keys and encrypted media. It is written from what whatsmeow's source expects, and fails the test at a request that it does not know.
package whatsapptest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	waBinary "go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/socket"
	"go.mau.fi/whatsmeow/types"

	"chela/internal/chat/channeltest"
	"chela/internal/chat/whatsapp"
	"chela/internal/config"
)

type (
	node  = waBinary.Node
	attrs = waBinary.Attrs
)

func element(tag string, a attrs, children ...node) node {
	if len(children) == 0 {
		return node{Tag: tag, Attrs: a}
	}
	return node{Tag: tag, Attrs: a, Content: children}
}

func leaf(tag string, data []byte) node { return node{Tag: tag, Content: data} }

func bytesOf(n *node, tags ...string) []byte {
	data, _ := n.GetChildByTag(tags...).Content.([]byte)
	return data
}

// Group is the id of the one group, which all three people are in.
const Group = "120363000000000001@g.us"

// Server is WhatsApp for one account.
type Server struct {
	// Holder has the number that is linked. WhatsApp never reveals Hidden's number.
	Holder, Contact, Hidden *Person
	// Options and Dir are what Account returns.
	Options whatsapp.Options
	Dir     string

	t    testing.TB
	http *httptest.Server
	open sync.WaitGroup

	mu          sync.Mutex
	conns       []*conn
	pairing     *pairing
	device      *device // nil while none is linked
	refusal     attrs   // of the next sign-ins
	signIns     int
	queue       []*queued
	fault       channeltest.Fault
	unconfirmed bool                // for the next message
	screens     map[string][]*Shown // by chat, as chela names it
	signals     []string
	files       map[string][]byte // encrypted, by path
	sequence    int
}

// New starts a server that ends with the test. No device is linked yet.
func New(t testing.TB) *Server {
	s := &Server{
		Holder: newPerson("Hana", "15550000001", "90000000000001"), Contact: newPerson("Carl", "15551234567", "90000000000002"),
		Hidden: newPerson("Hugo", "", "90000000000003"),
		Dir:    t.TempDir(), t: t, screens: map[string][]*Shown{}, files: map[string][]byte{},
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /ws/chat", s.serveSocket)
	routes.HandleFunc("POST /mms/{kind}/{hash}", s.serveUpload)
	routes.HandleFunc("GET /v/{name}", s.serveFile)
	s.http = httptest.NewServer(routes)
	t.Cleanup(s.Close)
	return s
}

// Account implements channeltest.Fake.
func (s *Server) Account() config.ChannelAccount {
	return config.ChannelAccount{
		Channel: "whatsapp", ID: config.DefaultAccount, Platform: whatsapp.Platform().Platform, DataDir: s.Dir, Options: s.Options,
		ChannelSettings: config.ChannelSettings{APIRoot: s.http.URL, MediaMaxMb: config.DefaultMediaMaxMb},
	}
}

// Close implements channeltest.Fake.
func (s *Server) Close() {
	s.http.Close()
	s.Drop()
	s.open.Wait()
}

// Drop implements channeltest.Fake.
func (s *Server) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		_ = c.ws.CloseNow()
	}
}

// Connections implements channeltest.Fake.
func (s *Server) Connections() int { return locked(s, func() int { return len(s.conns) }) }

// SignIns counts the attempts to sign in.
func (s *Server) SignIns() int { return locked(s, func() int { return s.signIns }) }

// Linked reports whether the phone lists a device.
func (s *Server) Linked() bool { return locked(s, func() bool { return s.device != nil }) }

// Signals lists what people have been shown besides messages: "online", "typing CHAT" and "read CHAT".
func (s *Server) Signals() []string {
	return locked(s, func() []string { return slices.Clone(s.signals) })
}

// Refuse answers the next sign-ins with a failure, whose ban lasts for expire. The reason 0 ends that.
func (s *Server) Refuse(reason int, expire time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal = nil; reason != 0 {
		s.refusal = attrs{"reason": reason, "code": 101, "expire": int(expire.Seconds())}
	}
}

// RemoveDevice has the holder log the device out on their phone.
func (s *Server) RemoveDevice() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.device = nil
	s.endStreams(attrs{"code": "401"}, "device_removed")
}

// Replace does what another connection with the device's keys does.
func (s *Server) Replace() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStreams(nil, "replaced")
}

func (s *Server) endStreams(a attrs, conflict string) {
	for _, c := range s.conns {
		c.active = false
		c.write(element("stream:error", a, element("conflict", attrs{"type": conflict})))
	}
}

func locked[T any](s *Server, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

func (s *Server) nextID() string {
	s.sequence++
	return fmt.Sprintf("AC%030X", s.sequence)
}

func now() string { return strconv.FormatInt(time.Now().Unix(), 10) }

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	s.open.Add(1)
	defer s.open.Done()
	defer func() {
		if broken := recover(); broken != nil {
			s.t.Errorf("the client broke the protocol: %v\n%s", broken, debug.Stack())
		}
	}()
	require(r.Header.Get("Origin") == socket.Origin, "the origin is WhatsApp Web")
	ws := must(websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}))
	defer func() { _ = ws.CloseNow() }()
	c, err := acceptConn(r.Context(), ws)
	if err != nil {
		return
	}
	defer s.update(func() { s.conns = slices.DeleteFunc(s.conns, func(other *conn) bool { return other == c }) })
	s.update(func() { s.greet(c) })
	for {
		n, err := c.read()
		if err != nil {
			return
		}
		s.update(func() { s.handle(c, n) })
	}
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *Server) greet(c *conn) {
	defer func() { s.conns = append(s.conns, c) }()
	if c.login.DevicePairingData == nil {
		s.signIns++
	}
	switch {
	case s.refusal != nil:
		c.write(element("failure", s.refusal))
	case c.login.DevicePairingData != nil:
		s.offerPairing(c)
	case s.device == nil || !bytes.Equal(c.noiseKey, s.device.noiseKey) || c.login.GetDevice() != uint32(s.device.lid.Device):
		c.write(element("failure", attrs{"reason": 401}))
	default:
		s.endStreams(nil, "replaced")
		c.write(element("success", attrs{"lid": s.device.lid, "t": now()}))
	}
}

func (s *Server) handle(c *conn, n *node) {
	switch kind, _ := n.Attrs["type"].(string); n.Tag {
	case "iq":
		if kind == "result" || kind == "error" {
			s.finishPairing(c, n)
		} else {
			s.answer(c, n)
		}
	case "message":
		s.take(c, n)
	case "receipt", "ack":
		require(kind != "retry" && n.Attrs["error"] == nil, "the client can read every message")
		if kind == "read" {
			s.signals = append(s.signals, "read "+s.chatName(n.AttrGetter().JID("to")))
		}
		for _, q := range s.queue {
			q.acknowledged = q.acknowledged || q.node.Attrs["id"] == n.Attrs["id"] && q.node.Attrs["from"] == n.Attrs["to"]
		}
	case "chatstate":
		s.signals = append(s.signals, "typing "+s.chatName(n.AttrGetter().JID("to")))
	case "presence":
		s.signals = append(s.signals, "online")
	case "ib":
	default:
		panic("an unknown node: " + n.String())
	}
}

func (s *Server) people() []*Person { return []*Person{s.Holder, s.Contact, s.Hidden} }

// personAt returns nil for an address that is not on WhatsApp.
func (s *Server) personAt(address types.JID) *Person {
	for _, p := range s.people() {
		if address.ToNonAD() == p.LID || address.ToNonAD() == p.Number {
			return p
		}
	}
	return nil
}

func (s *Server) chatName(address types.JID) string {
	if p := s.personAt(address); p != nil {
		return p.ID()
	}
	return address.String()
}
