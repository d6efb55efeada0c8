// Package telegramtest is a strict Bot API server for tests.
package telegramtest

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"chela/internal/chat/channeltest"
	"chela/internal/config"
	"chela/internal/core/work"
)

// The chats that exist from the start. Every positive id is a person too.
const (
	Person = 501
	Group  = -1001234567890
	Topic  = 77 // of Group
)

// Object is a JSON object.
type Object = map[string]any

// Fake is Telegram, for one bot, whose username is test_bot. It is a channeltest.Fake.
type Fake struct {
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
func New(t testing.TB, botID, firstUpdate int) *Fake {
	f := &Fake{
		botID: botID, lastUpdate: firstUpdate - 1, confirmed: map[int]bool{}, changed: make(chan struct{}),
		files: map[string][]byte{}, refusals: map[string][]Object{}, calls: map[string][]Object{},
	}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

// Close stops the server, and does not wait for polls to run out.
func (f *Fake) Close() {
	_ = f.Config.Close()
	f.Server.Close()
}

// Account implements channeltest.Fake.
func (f *Fake) Account() config.ChannelAccount {
	return config.ChannelAccount{Credentials: map[string]string{"botToken": fmt.Sprint(f.botID, ":AAFakeFakeFakeFakeFakeFakeFakeFake0")}, ChannelSettings: config.ChannelSettings{APIRoot: f.URL}}
}

func (f *Fake) locked() (unlock func()) {
	f.mu.Lock()
	return f.mu.Unlock
}

// Push queues an update as it is, but for its id.
func (f *Fake) Push(kind string, content any) channeltest.Posted {
	defer f.locked()()
	return channeltest.Posted{Ref: f.push(Object{kind: content})}
}

func (f *Fake) push(update Object) (ref string) {
	f.lastUpdate++
	update["update_id"] = f.lastUpdate
	f.history = append(f.history, update)
	close(f.changed)
	f.changed = make(chan struct{})
	return strconv.Itoa(len(f.history) - 1)
}

// Renumber makes the next update's id this, as Telegram does after a quiet week.
func (f *Fake) Renumber(next int) {
	defer f.locked()()
	f.lastUpdate = next - 1
}

// SetWebhook rules out polling until the webhook is deleted.
func (f *Fake) SetWebhook() {
	defer f.locked()()
	f.webhook = true
}

// Refuse makes the next call of a method fail.
func (f *Fake) Refuse(method string, code int, description string, parameters Object) {
	defer f.locked()()
	f.refusals[method] = append(f.refusals[method], Object{"ok": false, "error_code": code, "description": description, "parameters": parameters})
}

// Calls lists the parameters of each call of a method.
func (f *Fake) Calls(method string) []Object {
	defer f.locked()()
	return slices.Clone(f.calls[method])
}

// Post implements channeltest.Fake.
func (f *Fake) Post(in channeltest.Incoming) channeltest.Posted { return f.PostAs(Person, in) }

// PostAs is Post for any person.
func (f *Fake) PostAs(person int, in channeltest.Incoming) channeltest.Posted {
	defer f.locked()()
	f.lastID++
	from := Object{"id": person, "first_name": "Ada"}
	m := Object{"message_id": f.lastID, "date": 1_800_000_000, "from": from, "chat": Object{"id": person, "type": "private"}}
	posted := channeltest.Posted{Sender: strconv.Itoa(person), Route: work.Route{To: strconv.Itoa(person)}}
	if in.Where != channeltest.InDirect {
		m["chat"], posted.Route.To = Object{"id": int64(Group), "type": "supergroup", "title": "Crew", "is_forum": true}, strconv.FormatInt(Group, 10)
	}
	if in.Where == channeltest.InThread {
		m["message_thread_id"], m["is_topic_message"], posted.Route.Thread = Topic, true, strconv.Itoa(Topic)
	}
	if in.Own {
		m["from"] = f.me()
	}
	if in.Press != "" {
		last := f.screen[len(f.screen)-1]
		posted.Ref = f.push(Object{"callback_query": Object{"id": fmt.Sprint("q", f.lastID), "from": from, "message": m, "data": last.commands[slices.Index(last.Buttons, in.Press)]}})
		return posted
	}
	text, entities := "text", "entities"
	if in.File != nil {
		id := fmt.Sprint("file", f.lastID)
		f.files[id], text, entities = in.File, "caption", "caption_entities"
		if in.Voice {
			m["voice"] = Object{"file_id": id, "file_size": len(in.File)}
		} else {
			m["document"] = Object{"file_id": id, "file_size": len(in.File), "file_name": in.Name}
		}
	}
	m[text] = in.Text
	if in.Mention {
		m[text], m[entities] = "@test_bot "+in.Text, []Object{{"type": "mention", "offset": 0, "length": 9}}
	} else if name := strings.Split(in.Text, " ")[0]; in.Command {
		m[text], m[entities] = name+"@test_bot"+in.Text[len(name):], []Object{{"type": "bot_command", "offset": 0, "length": channeltest.Units(name) + 9}}
	}
	posted.Ref = f.push(Object{"message": m})
	return posted
}

func (f *Fake) me() Object {
	return Object{"id": f.botID, "is_bot": true, "first_name": "Bot", "username": "test_bot"}
}

func (f *Fake) updateOf(p channeltest.Posted) Object { return f.history[atoi(p.Ref)] }

// Redeliver implements channeltest.Fake.
func (f *Fake) Redeliver(p channeltest.Posted) {
	defer f.locked()()
	f.push(Object{"message": f.updateOf(p)["message"]})
}

// Acknowledged implements channeltest.Fake. A press has to be answered as well.
func (f *Fake) Acknowledged(p channeltest.Posted) bool {
	defer f.locked()()
	update := f.updateOf(p)
	press, pressed := update["callback_query"].(Object)
	return f.confirmed[atoi(update["update_id"])] &&
		(!pressed || slices.ContainsFunc(f.calls["answerCallbackQuery"], func(p Object) bool { return p["callback_query_id"] == press["id"] }))
}

// FailSend implements channeltest.Fake.
func (f *Fake) FailSend(fault channeltest.Fault) {
	switch fault {
	case channeltest.Outage:
		f.Refuse("sendMessage", 502, "Bad Gateway", nil)
	case channeltest.RateLimited:
		f.Refuse("sendMessage", 429, "Too Many Requests", Object{"retry_after": channeltest.RetryAfter.Seconds()})
	case channeltest.Forbidden:
		f.Refuse("sendMessage", 403, "Forbidden: bot was blocked by the user", nil)
	}
}

// Drop implements channeltest.Fake.
func (f *Fake) Drop() { f.CloseClientConnections() }

// Connections implements channeltest.Fake.
func (f *Fake) Connections() int {
	defer f.locked()()
	return f.polls
}

// Screen implements channeltest.Fake.
func (f *Fake) Screen(route work.Route) (screen []channeltest.Shown) {
	defer f.locked()()
	for _, m := range f.screen {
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
