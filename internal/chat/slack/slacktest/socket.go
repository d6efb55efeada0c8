// Package slacktest is a fake Slack that holds an app to the documented handshakes and limits.
package slacktest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"chela/internal/chat/channeltest"
	"chela/internal/chat/link/linktest"
	"chela/internal/config"
	"chela/internal/core/work"
)

// The ids of what exists.
const (
	Bot        = "UBOT"
	Person     = "UADA"
	Team       = "T1"
	Direct     = "D1"
	Channel    = "C1"
	Group      = "G1"
	Elsewhere  = "C2" // a channel that the app is not in
	Thread     = "1.1"
	OldThread  = "1.2" // the bot wrote in it long ago
	FileThread = "1.3" // it began with a file

	botToken, appToken = "xoxb-fake-bot-token", "xapp-fake-app-token"
)

// Object is a JSON object.
type Object = map[string]any

// State is what a test may read and set.
type State struct {
	Calls      []string            // the methods
	Acks       map[string]string   // the text that came with each, by envelope
	Refuse     map[string]string   // the error of the next call, by method
	History    map[string][]Object // by chat, oldest first, with the replies among them
	Deaf, Mute bool                // no pongs; no hello
}

// Fake implements channeltest.Fake.
type Fake struct {
	linktest.Host
	t testing.TB

	state     State
	tickets   map[string]bool
	envelopes []Object
	lastID    int
	messages  []*shown
	files     map[string]*stored
	allowance map[string]time.Time
	nextSend  channeltest.Fault
}

// New starts a fake.
func New(t testing.TB, network linktest.Network) *Fake {
	f := &Fake{
		t: t, state: State{Acks: map[string]string{}, Refuse: map[string]string{}},
		tickets: map[string]bool{}, files: map[string]*stored{}, allowance: map[string]time.Time{},
	}
	f.Start(t, network, f.routes())
	return f
}

// With calls use with the state, which it may read or change.
func (f *Fake) With(use func(*State)) { f.Locked(func() { use(&f.state) }) }

// Account implements channeltest.Fake.
func (f *Fake) Account() config.ChannelAccount {
	return config.ChannelAccount{Channel: "slack", Credentials: map[string]string{"botToken": botToken, "appToken": appToken}, ChannelSettings: config.ChannelSettings{APIRoot: f.URL}}
}

func (f *Fake) newID() string {
	f.lastID++
	return fmt.Sprintf("1700000000.%05d0", f.lastID) // as a number it would lose its last digit
}

func (f *Fake) socket(w http.ResponseWriter, r *http.Request) {
	var fresh bool
	f.Locked(func() { fresh, f.tickets[r.FormValue("ticket")] = f.tickets[r.FormValue("ticket")], false })
	if !fresh {
		http.Error(w, "the ticket has been used", http.StatusUnauthorized)
		return
	}
	f.Accept(w, r, &websocket.AcceptOptions{OnPingReceived: func(context.Context, []byte) (answer bool) {
		f.Locked(func() { answer = !f.state.Deaf })
		return answer
	}}, func(p *linktest.Peer) {
		f.Locked(func() { f.greet(p) })
		for {
			_, data, err := p.Read(context.Background())
			if err != nil {
				return
			}
			var ack struct {
				ID      string `json:"envelope_id"`
				Payload struct{ Text string }
			}
			if json.Unmarshal(data, &ack) != nil || ack.ID == "" {
				f.t.Errorf("%s is no acknowledgement", data)
			}
			f.Locked(func() { f.state.Acks[ack.ID] = ack.Payload.Text })
		}
	})
}

func (f *Fake) greet(p *linktest.Peer) {
	f.Peers[p] = true
	if len(f.Peers) > 10 {
		p.Send(Object{"type": "disconnect", "reason": "too_many_websockets"})
	} else if !f.state.Mute {
		p.Send(Object{"type": "hello", "num_connections": len(f.Peers)})
	}
	for _, e := range f.envelopes {
		if _, acked := f.state.Acks[fmt.Sprint(e["envelope_id"])]; !acked {
			p.Send(e)
		}
	}
}

// send picks any one socket, as Slack does.
func (f *Fake) send(frame any) {
	for p, greeted := range f.Peers {
		if greeted {
			p.Send(frame)
			return
		}
	}
}

// Send sends any frame.
func (f *Fake) Send(frame any) { f.Locked(func() { f.send(frame) }) }

func (f *Fake) deliver(kind string, payload any) string {
	id := f.newID()
	e := Object{"type": kind, "envelope_id": id, "payload": payload}
	f.envelopes = append(f.envelopes, e)
	f.send(e)
	return id
}

// Deliver sends any payload, and returns the id of its envelope.
func (f *Fake) Deliver(kind string, payload any) (id string) {
	f.Locked(func() { id = f.deliver(kind, payload) })
	return id
}

// Post implements channeltest.Fake.
func (f *Fake) Post(in channeltest.Incoming) channeltest.Posted {
	f.Lock()
	defer f.Unlock()
	ts, to := f.newID(), []work.Route{{To: Direct}, {To: Channel}, {To: Channel, Thread: Thread}}[in.Where]
	posted := channeltest.Posted{Route: to, Sender: Person}
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(in.Text)
	if in.Command {
		posted.Ref = f.deliver("slash_commands", Object{
			"command": "/chela", "text": strings.TrimPrefix(text, "/"), "team_id": Team, "channel_id": to.To, "user_id": Person, "trigger_id": ts,
		})
		return posted
	} else if screen := f.screen(to); in.Press != "" {
		posted.Ref = f.deliver("interactive", Object{
			"type": "block_actions", "team": Object{"id": Team}, "user": Object{"id": Person}, "channel": Object{"id": to.To},
			"message": Object{"ts": screen[len(screen)-1].ID, "thread_ts": to.Thread},
			"actions": []Object{{"type": "button", "value": screen[len(screen)-1].commands[in.Press], "action_ts": ts}},
		})
		return posted
	}

	e := Object{"type": "message", "user": Person, "text": text, "ts": ts, "channel": to.To, "channel_type": []string{"im", "channel", "channel"}[in.Where]}
	if to.Thread != "" {
		e["thread_ts"] = to.Thread
	}
	if in.Own {
		e["user"], e["bot_id"] = Bot, "B1"
	}
	if in.File != nil {
		file := Object{"id": ts, "name": in.Name, "size": len(in.File), "url_private_download": f.URL + "/files/" + ts}
		if in.Voice {
			file["subtype"] = "slack_audio"
		}
		f.files[ts], e["subtype"], e["files"] = &stored{name: in.Name, data: in.File}, "file_share", []Object{file}
	}
	if in.Mention {
		e["text"] = "<@" + Bot + "> " + text
	}
	posted.Ref = f.deliver("events_api", Object{"team_id": Team, "event": e})
	if in.Mention && in.Where != channeltest.InDirect {
		twin := maps.Clone(e)
		twin["type"], twin["channel_type"] = "app_mention", nil
		f.deliver("events_api", Object{"team_id": Team, "event": twin})
		if to.Thread == "" {
			posted.Route.Thread = ts
		}
	}
	return posted
}

// Redeliver implements channeltest.Fake.
func (f *Fake) Redeliver(posted channeltest.Posted) {
	f.Locked(func() {
		i := slices.IndexFunc(f.envelopes, func(e Object) bool { return e["envelope_id"] == posted.Ref })
		f.deliver("events_api", f.envelopes[i]["payload"])
	})
}

// Acknowledged implements channeltest.Fake.
func (f *Fake) Acknowledged(posted channeltest.Posted) (acked bool) {
	f.Locked(func() { _, acked = f.state.Acks[posted.Ref] })
	return acked
}
