package hub

import (
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/core/work"
	"chela/internal/store"
)

func (r *rig) lastHeard(limit int, want ...channel.Cursor) {
	r.Helper()
	var inbox channel.Inbox
	r.locked(func() { inbox = r.inboxes["telegram"] })
	if got, err := inbox.Cursors(r.Context(), limit); err != nil || !slices.Equal(got, want) {
		r.Errorf("last heard %v (%v), want %v", got, err, want)
	}
}

func (r *rig) inGroup(text string, addressed bool) channel.Message {
	m := r.direct(owner, text)
	m.Chat, m.Addressed = channel.Chat{ID: "-5", Kind: channel.Group}, addressed
	return m
}

func (r *rig) takeFromHistory(m channel.Message, written time.Time) {
	r.Helper()
	m.Written = written
	r.take(m)
	r.pass(time.Second)
}

func TestLastHeardKnowsEachChatsLastAcceptedMessage(t *testing.T) {
	test(t, telegram(""), func(r *rig) {
		r.lastHeard(9)
		r.write(guest, "/help")
		r.write(stranger, "hello")
		topic := r.inGroup("hello", true)
		topic.Chat.Thread = "7"
		r.take(topic)
		r.pass(time.Minute)

		r.script(true, says("one two three four five six"))
		for range 3 {
			r.take(r.direct(owner, "hello"))
		}
		want := []channel.Cursor{{Chat: owner, Key: "6"}, {Chat: "-5", Thread: "7", Key: "3"}, {Chat: guest, Key: "1"}}
		r.lastHeard(9, want...) // while it waits
		r.pass(time.Minute)
		r.restart(time.Hour)
		r.lastHeard(9, want...) // once it has joined another's run
		r.lastHeard(1, want[0])
	})
}

func TestHistoryIsNotOverheardTwice(t *testing.T) {
	test(t, telegram("historyLimit: 1"), func(r *rig) {
		first, second := r.inGroup("first", false), r.inGroup("second", false)
		r.take(first)
		r.takeFromHistory(second, time.Now())
		r.takeFromHistory(first, time.Now())
		r.takeFromHistory(r.inGroup("well?", true), time.Now())
		r.shows("-5", "pong")
		asked := r.requests()[0].Messages[0]
		if text := asked.Preamble + asked.Text(); !strings.Contains(text, "second") || strings.Contains(text, "first") {
			t.Errorf("the model was told %q", text)
		}
	})
}

func TestHistoryDoesNotUndoARefusal(t *testing.T) {
	test(t, telegram(""), func(r *rig) {
		refused := r.direct(owner, "hello")
		_, err := r.DB.Enqueue(r.Context(), refusalPrefix+"telegram:default:"+refused.Key, "", work.Outgoing{Route: work.Route{Channel: "telegram", To: owner}, Text: "no"})
		r.Must(err)
		r.takeFromHistory(refused, time.Now())
		r.shows(owner, "no")

		unread, written := r.direct(stranger, "hello"), time.Now()
		r.takeFromHistory(unread, written)
		r.shows(stranger, "")
		r.Must(r.DB.AddPairing(r.Context(), store.Pairing{Channel: "telegram", Account: "default", Sender: stranger}))
		r.takeFromHistory(unread, written)
		r.shows(stranger, "")
		r.takeFromHistory(r.direct(stranger, "again"), time.Now())
		r.shows(stranger, "pong")
	})
}

func TestLastHeardKnowsKeysThatBeginWithTheirChat(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		for _, key := range []string{"1:1700000000.000100", "1:om_9f", "press:1:1700000002.5"} {
			m := r.direct(owner, "hello")
			m.Key = key
			r.take(m)
		}
		want := []channel.Cursor{{Chat: owner, Key: "1:om_9f"}}
		if got, err := r.inboxes["telegram"].Cursors(r.Context(), 5); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}
