package telegram

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/chat/channeltest"
	"chela/internal/chat/link/linktest"
	"chela/internal/chat/telegram/telegramtest"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

func TestContract(t *testing.T) {
	channeltest.Run(t, New, func(t *testing.T) channeltest.Fake { return telegramtest.New(t, 42, 1000) })
}

func adapterFor(t *testing.T, account config.ChannelAccount) *adapter {
	t.Helper()
	a, err := New(account, &http.Client{})
	check.Must(t, err)
	return a.(*adapter)
}

func TestLowerUpdateIDsAreNotSkipped(t *testing.T) {
	old, fresh := telegramtest.New(t, 42, 900_000), telegramtest.New(t, 43, 5)
	before := channeltest.Connect(t, New, old)
	old.Post(channeltest.Incoming{Text: "one"})
	fresh.Post(channeltest.Incoming{Text: "one"})
	if a, b := before.Next(), channeltest.Connect(t, New, fresh).Next(); a.ID != b.ID || a.Key == b.Key {
		t.Errorf("two bots' first messages are %+v and %+v", a, b)
	}
}

func TestAnOffsetIsNotKept(t *testing.T) {
	fake := telegramtest.New(t, 42, 900_000)
	r := &receiver{adapter: adapterFor(t, fake.Account()), inbox: ignoresAlive{}}
	fake.Push("poll", nil)
	offset, err := r.poll(t.Context(), 0, 0)
	check.Must(t, err)
	offset, err = r.poll(t.Context(), offset, 0)
	check.Must(t, err)
	fake.Renumber(7)
	fake.Push("poll", nil)
	if offset, err = r.poll(t.Context(), offset, 0); err != nil || offset != 8 {
		t.Errorf("the update after a quiet week was skipped: %d, %v", offset, err)
	}
}

type ignoresAlive struct{ channel.Inbox }

func (ignoresAlive) Alive() {}

func TestStartsDespiteAWebhookARefusedMenuAndOddUpdates(t *testing.T) {
	fake := telegramtest.New(t, 42, 1)
	fake.SetWebhook()
	fake.Refuse("setMyCommands", 400, "BOT_COMMANDS_TOO_MUCH", nil)
	fake.Push("message", json.RawMessage(`{"text": 5}`))
	fake.Push("channel_post", json.RawMessage(`{"message_id": 1, "from": {"id": 5}, "chat": {"id": 5}, "text": "edited"}`))
	fake.Post(channeltest.Incoming{Text: "waiting"})
	if m := channeltest.Connect(t, New, fake).Next(); m.Text != "waiting" {
		t.Errorf("got %+v", m)
	}
}

func TestAConflictPassesAndARefusedTokenDoesNot(t *testing.T) {
	fake := telegramtest.New(t, 42, 1)
	fake.Refuse("getUpdates", 409, "Conflict: terminated by other getUpdates request", nil)
	account := fake.Account()
	if err := adapterFor(t, account).Receive(t.Context(), ignoresAlive{}); channel.IsPermanent(err) || !strings.Contains(err.Error(), "another program") {
		t.Errorf("got %v", err)
	}
	account.Credentials["botToken"] = "42:revoked"
	if err := adapterFor(t, account).Receive(t.Context(), ignoresAlive{}); !channel.IsPermanent(err) || !strings.Contains(err.Error(), "@BotFather") {
		t.Errorf("got %v", err)
	}
	fake.Post(channeltest.Incoming{Text: "afterwards"})
	channeltest.Connect(t, New, fake).Next()
}

func TestAProxysAnswersPassAndShowNoToken(t *testing.T) {
	for _, page := range []string{"<h1>no %s</h1>", `{"ok": false, "error_code": 500, "description": "no %s"}`} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, fmt.Sprintf(page, r.URL))
		}))
		err := adapterFor(t, config.ChannelAccount{Credentials: map[string]string{"botToken": "1:hush"}, ChannelSettings: config.ChannelSettings{APIRoot: proxy.URL}}).Receive(t.Context(), ignoresAlive{})
		if proxy.Close(); channel.IsPermanent(err) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, c := range [][3]string{{"1:a b", "http://bot.invalid", "token"}, {"1:a/b", "http://bot.invalid", "token"}, {"1:a", "bot.invalid", "apiRoot"}} {
		_, err := New(config.ChannelAccount{Credentials: map[string]string{"botToken": c[0]}, ChannelSettings: config.ChannelSettings{APIRoot: c[1]}}, &http.Client{})
		check.ErrorContains(t, err, c[2], c)
	}
}

func TestReadingMessages(t *testing.T) {
	r := &receiver{me: user{ID: 42, Username: "test_bot"}}
	entity := func(text, kind string, offset, length int) string {
		return fmt.Sprintf(`"text": %q, "entities": [{"type": %q, "offset": %d, "length": %d, "url": "https://e.example"}]`, text, kind, offset, length)
	}
	paragraph := func(text string) string { return `{"type": "paragraph", "text": ` + text + `}` }
	rich := func(blocks ...string) string {
		return `"rich_message": {"blocks": [` + strings.Join(blocks, ",") + `]}`
	}
	for i, c := range [][2]string{ // in order: the last ones continue each other
		{entity("🦀🦀 @Test_Bot hi", "mention", 5, 9), "5 addressed: 🦀🦀 hi"},
		{entity("@test_bot2 hi", "mention", 0, 10), "5: @test_bot2 hi"},
		{entity("@test_bot", "code", 0, 9), "5: `@test_bot`"},
		{entity("hi", "mention", 1, 99), "5: hi"},
		{entity("see this", "text_link", 4, 4), "5: see [this](https://e.example)"},
		{entity("/new@other_bot", "bot_command", 0, 14), "ignored"},
		{entity("/start abc", "bot_command", 0, 6), "5 addressed: /help"},
		{entity("try /new", "bot_command", 4, 4), "5: try /new"},
		{entity("/new", "bot_command", 0, 4) + `, "forward_origin": {"sender_user_name": "Eve"}`, "5: [Forwarded from \"Eve\"]\n/new"},
		{`"text": "a", "from": {"id": 1087968824, "is_bot": true}, "sender_chat": {"id": -9}`, "-9: a"},
		{`"text": "a", "message_thread_id": 3, "reply_to_message": {"from": {"id": 42}, "text": "q"}`, "5 addressed quoting q: a"},
		{`"text": "a", "message_thread_id": 3, "is_topic_message": true, "reply_to_message": {"from": {"id": 42}, "forum_topic_created": {}}`, "5 in 3: a"},
		{`"text": "a", "reply_to_message": {"photo": [{"file_id": "p"}], "caption": "q"}`, "5 quoting q about photo.jpg: a"},
		{`"text": "a", "external_reply": {"document": {"file_name": "b.pdf"}}`, "5 about b.pdf: a"},
		{`"sticker": {"emoji": "👍"}`, "5: [Sticker 👍]"},
		{`"location": {"latitude": 1.5, "longitude": -2}`, "5: [Location: 1.500000, -2.000000]"},
		{`"contact": {"first_name": "Bo", "phone_number": "+1"}`, "5: [Contact: Bo, +1]"},
		{`"dice": {"emoji": "🎲", "value": 4}`, "5: [Dice 🎲: 4]"},
		{`"checklist": {"title": "Trip", "tasks": [{"text": "pack", "completion_date": 9}, {"text": "go"}]}`, "5: [Checklist] Trip\n- [x] pack\n- [ ] go"},
		{rich(paragraph(`["🦀 ", {"type": "bold", "text": {"type": "mention", "text": "@test_bot"}}, " hi"]`)), "5 addressed: 🦀 hi"},
		{rich(paragraph(`[{"type": "text_mention", "text": "Bot", "user": {"id": 42}}, " hi"]`)), "5 addressed: hi"},
		{rich(paragraph(`{"type": "bot_command", "text": "/new"}`)) + `, "forward_origin": {"sender_user_name": "Eve"}`, "5: [Forwarded from \"Eve\"]\n/new"},
		{rich(`{"type": "heading", "text": "T", "size": 1}, {"type": "divider"}`, paragraph(`[{"type": "url", "text": "a", "url": "https://e.example"}, {"type": "custom_emoji", "alternative_text": "👍"}]`),
			`{"type": "pre", "language": "go", "text": "x"}`), "5: T\n[a](https://e.example)👍\n\n```go\nx\n```"},
		{rich(`{"type": "list", "items": [{"label": "1.", "blocks": [` + paragraph(`"a"`) + `, {"type": "list", "items": [{"label": "•", "has_checkbox": true, "blocks": [` +
			paragraph(`{"type": "code", "text": "b"}`) + `]}]}]}, {"label": "2.", "blocks": [` + paragraph(`"c"`) + `]}]}`), "5: 1. a\n  • [ ] `b`\n2. c"},
		{rich(`{"type": "blockquote", "blocks": [`+paragraph(`"q"`)+`], "credit": "Bo"}`, `{"type": "table", "cells": [[{"text": "a"}, {}], [{"text": "1"}, {"text": "2"}]]}`,
			`{"type": "not_yet_known", "text": "z"}`), "5: > q\n> Bo\n| a |  |\n| 1 | 2 |\nz"},
		{rich(`{"type": "collage", "blocks": [{"type": "photo", "photo": [{"file_size": 3}]}, {"type": "voice_note", "voice_note": {"file_size": 2}}], "caption": {"text": "trip"}}`),
			"5 photo.jpg 3 voice.ogg 2: trip"},
		{`"text": "a", "reply_to_message": {` + rich(paragraph(`"q"`)) + `}`, "5 quoting q: a"},
		{`"text": "a", "chat": {"is_direct_messages": true}`, "ignored"},
		{`"new_chat_members": [{"id": 42}]`, "ignored"},
		{`"media_group_id": "g", "photo": [{"file_size": 1}, {"file_size": 9}], ` + entity("@test_bot", "mention", 0, 9), "5 addressed more photo.jpg 9: "},
		{`"media_group_id": "g", "photo": [{"file_size": 8}]`, "5 addressed more photo.jpg 8: "},
		{entity("@test_bot"+strings.Repeat(" ", 4000)+"a", "mention", 0, 9), "5 addressed more: a"},
		{`"text": "b", "from": {"id": 6}`, "6: b"},
		{`"text": "rest"`, "5 addressed: rest"},
		{`"text": "later"`, "5: later"},
	} {
		m := message{ID: int64(i), From: user{ID: 5}, Chat: user{ID: -9}}
		check.Must(t, json.Unmarshal([]byte("{"+c[0]+"}"), &m))
		out, ok := r.toMessage(&m)
		when := func(is bool, word string) string { return map[bool]string{true: word}[is] }
		got := out.From.ID + when(out.From.Bot, " bot") + when(out.Addressed, " addressed") + when(out.More, " more") +
			when(out.Quoted != "", " quoting "+out.Quoted) + when(out.Chat.Thread != "", " in "+out.Chat.Thread)
		for _, f := range out.Files {
			got += fmt.Sprint(" ", f.Name, " ", f.Size)
		}
		for _, f := range out.QuotedFiles {
			got += " about " + f.Name
		}
		if got += ": " + out.Text; !ok {
			got = "ignored"
		}
		if got != c[1] {
			t.Errorf("%.100s: got %q, want %q", c[0], got, c[1])
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"from": {"id": 5}, "text": "@b 🦀", "entities": [{"type": "mention", "offset": 0, "length": 2}, {"type": "pre", "offset": 3, "length": 1}]}`))
	f.Add([]byte(`{"from": {"id": 5}, "rich_message": {"blocks": [{"items": [{"blocks": [{"type": "pre", "text": ["a", {"type": "url", "text": "🦀"}]}]}]}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m message
		if json.Unmarshal(data, &m) == nil {
			if out, ok := (&receiver{me: user{ID: 42, Username: "b"}}).toMessage(&m); ok && m.Origin != nil && strings.HasPrefix(out.Text, "/") {
				t.Errorf("a forward became the command %q", out.Text)
			}
		}
	})
}

func TestARefusedSendIsCorrected(t *testing.T) {
	photo := filepath.Join(t.TempDir(), "tall.png")
	check.WriteFile(t, photo, "x")
	group := fmt.Sprint(int64(telegramtest.Group))
	for name, c := range map[string]struct {
		to              work.Route
		part            channel.Part
		method, refusal string
		parameters      telegramtest.Object
	}{
		"bad markup":    {to: work.Route{To: group}, part: channel.Part{Text: "<b>x", Plain: "x"}},
		"General":       {to: work.Route{To: group + ":topic:1"}, part: channel.Part{Text: "x"}},
		"deleted topic": {to: work.Route{To: group, Thread: "9"}, part: channel.Part{Text: "x"}},
		"deleted quote": {work.Route{To: group}, channel.Part{Text: "x", ReplyTo: "3"}, "sendMessage", "message to be replied not found", nil},
		"odd photo":     {work.Route{To: group}, channel.Part{File: photo}, "sendPhoto", "PHOTO_INVALID_DIMENSIONS", nil},
	} {
		fake := telegramtest.New(t, 42, 1)
		fake.Refuse(c.method, 400, c.refusal, c.parameters)
		a := adapterFor(t, fake.Account())
		for n := 1; n <= 2; n++ {
			_, err := a.Send(t.Context(), c.to, c.part)
			if screen := fake.Screen(work.Route{To: group}); err != nil || len(screen) != n || screen[0].Text+string(screen[0].File) != "x" {
				t.Errorf("%s: %v, and the chat shows %+v", name, err, screen)
			}
		}
	}
}

func TestEditsAndANewIDArePassedOn(t *testing.T) {
	fake, inbox := telegramtest.New(t, 42, 1), linktest.NewInbox()
	r := &receiver{adapter: adapterFor(t, fake.Account()), inbox: inbox}
	fake.Push("message", json.RawMessage(`{"message_id": 1, "from": {"id": 5}, "chat": {"id": 5}, "text": "old"}`))
	fake.Push("edited_message", json.RawMessage(`{"message_id": 1, "from": {"id": 5}, "chat": {"id": 5}, "text": "new"}`))
	fake.Push("message", json.RawMessage(`{"chat": {"id": -5}, "migrate_to_chat_id": -1005}`))
	fake.Push("message", json.RawMessage(`{"chat": {"id": -1005}, "migrate_from_chat_id": -5}`))
	_, err := r.poll(t.Context(), 0, 0)
	if check.Must(t, err); len(inbox.Taken) != 2 || len(inbox.Moves) != 2 || !strings.Contains(fmt.Sprint(fake.Calls("getUpdates")), "edited_message") {
		t.Fatalf("%d messages and %d moves, after %v", len(inbox.Taken), len(inbox.Moves), fake.Calls("getUpdates"))
	}
	if first, edit := <-inbox.Taken, <-inbox.Taken; edit.Key != first.Key || edit.Change != channel.Edited || edit.Text != "new" {
		t.Errorf("%+v, and then %+v", first, edit)
	}
	if a, b := <-inbox.Moves, <-inbox.Moves; a != [2]string{"-5", "-1005"} || a != b {
		t.Errorf("%v and %v", a, b)
	}
	fake.Refuse("sendMessage", 400, "upgraded", telegramtest.Object{"migrate_to_chat_id": -1005})
	_, err = r.Send(t.Context(), work.Route{To: "-5"}, channel.Part{Text: "x"})
	check.Equal(t, channel.MovedTo(err), "-1005", err)
}

func TestAnUnreadableUpdateIsLoggedAndBlocksNothing(t *testing.T) {
	fake, inbox := telegramtest.New(t, 42, 7), linktest.NewInbox()
	fake.Push("message", json.RawMessage(`{"text": 5}`))
	next, err := (&receiver{adapter: adapterFor(t, fake.Account()), inbox: inbox}).poll(t.Context(), 0, 0)
	if err != nil || next != 8 || len(inbox.Logs) != 1 || !strings.Contains(<-inbox.Logs, "update 7") {
		t.Errorf("got %d, %v", next, err)
	}
}

func TestTypingNamesTheGeneralTopicOfAForum(t *testing.T) {
	fake := telegramtest.New(t, 42, 1)
	r := channeltest.Connect(t, New, fake)
	var topics []any
	for _, where := range []channeltest.Where{channeltest.InDirect, channeltest.InGroup, channeltest.InThread} {
		posted := fake.Post(channeltest.Incoming{Where: where, Text: "hi"})
		r.Next()
		check.Must(t, r.Adapter.(channel.TypingIndicator).Typing(t.Context(), posted.Route))
		topics = append(topics, fake.Calls("sendChatAction")[where]["message_thread_id"])
	}
	check.Equal(t, fmt.Sprint(topics), "[<nil> 1 77]")
}

func TestAFloodWaitHoldsThatChatAlone(t *testing.T) {
	fake := telegramtest.New(t, 42, 1)
	a, to, part := adapterFor(t, fake.Account()), work.Route{To: "501"}, channel.Part{Text: "x"}
	fake.Refuse("editMessageText", 429, "Too Many Requests: retry after 600", telegramtest.Object{"retry_after": 600})
	for range 2 {
		if err := a.Edit(t.Context(), to, "1", part); channel.RetryAfter(err) < time.Minute || len(fake.Calls("editMessageText")) > 0 {
			t.Fatalf("got %v", err)
		}
	}
	_, err := a.Send(t.Context(), work.Route{To: "502"}, part)
	check.Must(t, err)
}

func TestTheMenuKeepsWithinItsLimits(t *testing.T) {
	fake, inbox := telegramtest.New(t, 42, 1), linktest.NewInbox()
	inbox.Menu = linktest.OversizedMenu()
	(&receiver{adapter: adapterFor(t, fake.Account()), inbox: inbox}).setMenu(t.Context())
	if len(inbox.Logs) > 0 || len(fake.Calls("setMyCommands")[0]["commands"].([]any)) != 100 {
		t.Errorf("%d complaints about %v", len(inbox.Logs), fake.Calls("setMyCommands"))
	}
}

func TestPacing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took := func(n int, chat func(int) string) time.Duration {
			a, began := &adapter{}, time.Now()
			for i := range n {
				check.Must(t, a.waitForRateLimit(t.Context(), chat(i)))
			}
			return time.Since(began)
		}
		direct, group, each := func(int) string { return "5" }, func(int) string { return "-5" }, func(i int) string { return fmt.Sprint(i) }
		check.Equal(t, fmt.Sprint(took(5, group), took(15, direct), took(21, group), took(31, each)), "0s 10s 1m4s 1.04s", "took")
	})
}
