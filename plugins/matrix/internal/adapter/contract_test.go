package adapter

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"

	"chela/internal/chat/channeltest"
	"chela/internal/chat/matrix"
	"chela/internal/config"
	"chela/internal/core/work"
)

func TestContract(t *testing.T) {
	t.Parallel()
	channeltest.Run(t, New, func(t *testing.T) channeltest.Fake { return newFake(t) })
}

// fake is a homeserver on which Ann has a direct room and a group with the bot.
type fake struct {
	*homeserver
	direct, group, thread string
	dir                   string
	options               matrix.Options
}

func newFake(t *testing.T) *fake {
	f := &fake{homeserver: newHomeserver(t), dir: t.TempDir()}
	f.direct, f.group = f.newRoom(object{}, ann, bot), f.newRoom(object{}, ann, bob, bot)
	f.thread = f.add(f.group, bob, "m.room.message", text("the root"))
	f.options.Homeserver, f.options.UserID = f.URL, bot
	return f
}

func text(body string) object { return object{"msgtype": "m.text", "body": body} }

func with(content object, key string, value any) object {
	content[key] = value
	return content
}

func (f *fake) Account() config.ChannelAccount {
	return config.ChannelAccount{Credentials: map[string]string{matrix.Password: password}, Options: f.options, DataDir: f.dir}
}

func (f *fake) Post(in channeltest.Incoming) channeltest.Posted {
	f.Lock()
	defer f.Unlock()
	room, sender, kind, content, route := f.group, ann, "m.room.message", text(in.Text), work.Route{To: f.group}
	switch in.Where {
	case channeltest.InDirect:
		room, route.To = f.direct, ann
	case channeltest.InThread:
		route.Thread, content["m.relates_to"] = f.thread, object{"rel_type": "m.thread", "event_id": f.thread}
	case channeltest.InGroup:
	}
	if in.Own {
		sender = bot
	}
	if in.Mention {
		content["body"], content["m.mentions"] = "Name of bot: "+in.Text, object{"user_ids": []string{bot}}
	}
	if in.File != nil {
		content = object{"msgtype": "m.file", "body": cmp.Or(in.Text, in.Name), "filename": in.Name, "url": f.addFile(in.File)}
	}
	if in.Voice {
		content["msgtype"], content["org.matrix.msc3245.voice"] = "m.audio", object{}
	}
	if screen := f.screen(room, route.Thread); in.Press != "" {
		last := screen[len(screen)-1]
		key := string(rune('1'+slices.Index(last.Buttons, in.Press))) + "\u20e3"
		kind, content = "m.reaction", object{"m.relates_to": object{"rel_type": "m.annotation", "event_id": last.ID, "key": key}}
	}
	return channeltest.Posted{Ref: f.add(room, sender, kind, content), Route: route, Sender: sender}
}

func positionOf(p channeltest.Posted) int { return position(strings.TrimPrefix(p.Ref, "$Event")) }

func (f *fake) Redeliver(p channeltest.Posted) { f.locked(func() { f.append(f.log[positionOf(p)]) }) }

func (f *fake) Acknowledged(p channeltest.Posted) (yes bool) {
	f.locked(func() { yes = f.acknowledged > positionOf(p) })
	return yes
}

func (f *fake) FailSend(fault channeltest.Fault) {
	f.fail("/send/", map[channeltest.Fault]refusal{
		channeltest.Outage: {http.StatusBadGateway, ""}, channeltest.Forbidden: forbidden, channeltest.RateLimited: {http.StatusTooManyRequests, "M_LIMIT_EXCEEDED"},
	}[fault])
}

func (f *fake) fail(path string, fault refusal) { f.locked(func() { f.faults[path] = fault }) }

func (f *fake) Drop() {
	f.locked(func() { f.drops++ })
	f.changed.Notify()
}

func (f *fake) Connections() (n int) {
	f.locked(func() { n = f.polls })
	return n
}

func (f *fake) Screen(to work.Route) (shown []channeltest.Shown) {
	f.locked(func() { shown = f.screen(strings.Replace(to.To, ann, f.direct, 1), to.Thread) })
	return shown
}

func (f *fake) screen(room, thread string) (shown []channeltest.Shown) {
	for _, e := range f.log {
		if e.room != room || e.event["sender"] != bot {
			continue
		}
		content := e.get("content")
		relation := content.Get(`m\.relates_to`)
		i := slices.IndexFunc(shown, func(s channeltest.Shown) bool { return s.ID == relation.Get("event_id").Str+content.Get("redacts").Str })
		switch kind := relation.Get("rel_type").Str; {
		case i >= 0 && e.event["type"] == "m.room.redaction":
			shown = slices.Delete(shown, i, i+1)
		case i >= 0 && kind == "m.replace":
			shown[i] = f.show(shown[i].ID, content.Get(`m\.new_content`))
		case i >= 0 && kind == "m.annotation":
			_, label, _ := strings.Cut(shown[i].Text, relation.Get("key").Str+" ")
			label, _, _ = strings.Cut(label, " · ")
			shown[i].Buttons = append(shown[i].Buttons, label)
		case e.event["type"] == "m.room.message" && relation.Get("event_id").Str == thread:
			shown = append(shown, f.show(e.get("event_id").Str, content))
		}
	}
	return shown
}

// show renders a message as Element does, which previews every address that is not inside code.
func (f *fake) show(eventID string, content gjson.Result) channeltest.Shown {
	s := channeltest.Shown{ID: eventID, Name: content.Get("filename").Str, File: f.media[content.Get("url").Str]}
	page, err := html.Parse(strings.NewReader(cmp.Or(content.Get("formatted_body").Str, html.EscapeString(content.Get("body").Str))))
	if err != nil {
		f.t.Error(err)
	}
	for node := range page.Descendants() {
		if node.Type == html.TextNode {
			s.Text += node.Data
			s.FetchesLinks = s.FetchesLinks || strings.Contains(node.Data, "://") && node.Parent.Data != "code" && node.Parent.Data != "pre"
		} else if node.Data == "br" {
			s.Text += "\n"
		}
		s.FetchesLinks = s.FetchesLinks || node.Type == html.ElementNode && node.Data == "a"
	}
	return s
}
