// Package faketelegram is a strict Bot API server for tests.
package faketelegram

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"chela/internal/channel/channeltest"
	"chela/internal/channel/markup"
	"chela/internal/config"
	"chela/internal/work"
)

// The chats that exist from the start. Every positive id is a person too.
const (
	Person = 501
	Group  = -1001234567890
	Topic  = 77 // of Group
)

// Object is a JSON object.
type Object = map[string]any

// Server is Telegram, for one bot, whose username is test_bot. It is a channeltest.Fake.
type Server struct {
	*httptest.Server
	botID int

	mu                 sync.Mutex
	lastUpdate, lastID int
	history            []Object     // every update
	confirmed          map[int]bool // by update id
	changed            chan struct{}
	polls              int
	screen             []*shown
	files              map[string][]byte
	refusals           map[string][]Object // by method
	calls              map[string][]Object
	webhook            bool
}

type shown struct {
	channeltest.Shown
	route    work.Route
	source   string
	commands []string // of its buttons
}

// New starts a server whose first update has the id firstUpdate.
func New(t testing.TB, botID, firstUpdate int) *Server {
	s := &Server{
		botID: botID, lastUpdate: firstUpdate - 1, confirmed: map[int]bool{}, changed: make(chan struct{}),
		files: map[string][]byte{}, refusals: map[string][]Object{}, calls: map[string][]Object{},
	}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

// Close stops the server, and does not wait for polls to run out.
func (s *Server) Close() {
	_ = s.Config.Close()
	s.Server.Close()
}

// Account implements channeltest.Fake.
func (s *Server) Account() config.ChannelAccount {
	return config.ChannelAccount{Token: fmt.Sprint(s.botID, ":AAFakeFakeFakeFakeFakeFakeFakeFake0"), ChannelSettings: config.ChannelSettings{APIRoot: s.URL}}
}

func (s *Server) locked() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// Push queues an update as it is, but for its id.
func (s *Server) Push(kind string, content any) channeltest.Posted {
	defer s.locked()()
	return channeltest.Posted{Ref: s.push(Object{kind: content})}
}

func (s *Server) push(update Object) (ref string) {
	s.lastUpdate++
	update["update_id"] = s.lastUpdate
	s.history = append(s.history, update)
	close(s.changed)
	s.changed = make(chan struct{})
	return strconv.Itoa(len(s.history) - 1)
}

// Renumber makes the next update's id this, as Telegram does after a quiet week.
func (s *Server) Renumber(next int) {
	defer s.locked()()
	s.lastUpdate = next - 1
}

// SetWebhook rules out polling until the webhook is deleted.
func (s *Server) SetWebhook() {
	defer s.locked()()
	s.webhook = true
}

// Refuse makes the next call of a method fail.
func (s *Server) Refuse(method string, code int, description string, parameters Object) {
	defer s.locked()()
	s.refusals[method] = append(s.refusals[method], Object{"ok": false, "error_code": code, "description": description, "parameters": parameters})
}

// Calls lists the parameters of each call of a method.
func (s *Server) Calls(method string) []Object {
	defer s.locked()()
	return slices.Clone(s.calls[method])
}

// Post implements channeltest.Fake.
func (s *Server) Post(in channeltest.Incoming) channeltest.Posted { return s.PostAs(Person, in) }

// PostAs is Post for any person.
func (s *Server) PostAs(person int, in channeltest.Incoming) channeltest.Posted {
	defer s.locked()()
	s.lastID++
	from := Object{"id": person, "first_name": "Ada"}
	m := Object{"message_id": s.lastID, "date": 1_800_000_000, "from": from, "chat": Object{"id": person, "type": "private"}}
	posted := channeltest.Posted{Sender: strconv.Itoa(person), Route: work.Route{To: strconv.Itoa(person)}}
	if in.Where != channeltest.InDirect {
		m["chat"], posted.Route.To = Object{"id": int64(Group), "type": "supergroup", "title": "Crew", "is_forum": true}, strconv.FormatInt(Group, 10)
	}
	if in.Where == channeltest.InThread {
		m["message_thread_id"], m["is_topic_message"], posted.Route.Thread = Topic, true, strconv.Itoa(Topic)
	}
	if in.Own {
		m["from"] = s.me()
	}
	if in.Press != "" {
		last := s.screen[len(s.screen)-1]
		posted.Ref = s.push(Object{"callback_query": Object{"id": fmt.Sprint("q", s.lastID), "from": from, "message": m, "data": last.commands[slices.Index(last.Buttons, in.Press)]}})
		return posted
	}
	text, entities := "text", "entities"
	if in.File != nil {
		id := fmt.Sprint("file", s.lastID)
		s.files[id], text, entities = in.File, "caption", "caption_entities"
		if in.Voice {
			m["voice"] = Object{"file_id": id, "file_size": len(in.File)}
		} else {
			m["document"] = Object{"file_id": id, "file_size": len(in.File), "file_name": in.Name}
		}
	}
	if m[text] = in.Text; in.Mention {
		m[text], m[entities] = "@test_bot "+in.Text, []Object{{"type": "mention", "offset": 0, "length": 9}}
	} else if name := strings.Split(in.Text, " ")[0]; in.Command {
		m[text], m[entities] = name+"@test_bot"+in.Text[len(name):], []Object{{"type": "bot_command", "offset": 0, "length": markup.Length(name) + 9}}
	}
	posted.Ref = s.push(Object{"message": m})
	return posted
}

func (s *Server) me() Object {
	return Object{"id": s.botID, "is_bot": true, "first_name": "Bot", "username": "test_bot"}
}

func (s *Server) updateOf(p channeltest.Posted) Object { return s.history[atoi(p.Ref)] }

// Redeliver implements channeltest.Fake.
func (s *Server) Redeliver(p channeltest.Posted) {
	defer s.locked()()
	s.push(Object{"message": s.updateOf(p)["message"]})
}

// Acknowledged implements channeltest.Fake. A press has to be answered as well.
func (s *Server) Acknowledged(p channeltest.Posted) bool {
	defer s.locked()()
	update := s.updateOf(p)
	press, pressed := update["callback_query"].(Object)
	return s.confirmed[atoi(update["update_id"])] &&
		(!pressed || slices.ContainsFunc(s.calls["answerCallbackQuery"], func(p Object) bool { return p["callback_query_id"] == press["id"] }))
}

// FailSend implements channeltest.Fake.
func (s *Server) FailSend(fault channeltest.Fault) {
	switch fault {
	case channeltest.Outage:
		s.Refuse("sendMessage", 502, "Bad Gateway", nil)
	case channeltest.RateLimited:
		s.Refuse("sendMessage", 429, "Too Many Requests", Object{"retry_after": channeltest.RetryAfter.Seconds()})
	case channeltest.Forbidden:
		s.Refuse("sendMessage", 403, "Forbidden: bot was blocked by the user", nil)
	}
}

// Drop implements channeltest.Fake.
func (s *Server) Drop() { s.CloseClientConnections() }

// Connections implements channeltest.Fake.
func (s *Server) Connections() int {
	defer s.locked()()
	return s.polls
}

// Screen implements channeltest.Fake.
func (s *Server) Screen(route work.Route) (screen []channeltest.Shown) {
	defer s.locked()()
	for _, m := range s.screen {
		if m.route.To == route.To && m.route.Thread == route.Thread {
			screen = append(screen, m.Shown)
		}
	}
	return screen
}

func atoi(value any) int {
	n, _ := strconv.Atoi(fmt.Sprint(value))
	return n
}
