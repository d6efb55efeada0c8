package hub

import (
	"errors"
	"strings"
	"testing"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/core/work"
)

func (r *rig) edit(m channel.Message, text string) {
	m.Change, m.Text = channel.Edited, text
	r.take(m)
}

func (r *rig) remove(m channel.Message) {
	r.take(channel.Message{Key: m.Key, ID: m.ID, Change: channel.Deleted})
}

func (r *rig) sayIn(chat, from, text string, addressed bool) channel.Message {
	m := r.direct(from, text)
	m.Chat, m.Addressed = channel.Chat{ID: chat, Kind: channel.Group}, addressed
	r.take(m)
	r.pass(time.Second)
	return m
}

func (r *rig) expectRead(counts map[string]int) {
	r.Helper()
	for text, want := range counts {
		if all := r.allRead(); strings.Count(all, text) != want {
			r.Errorf("%q is not %d times in %q", text, want, all)
		}
	}
}

func TestTheNextTurnLearnsOfAnEditOrADeletion(t *testing.T) {
	for _, from := range []string{owner, guest} {
		test(t, telegram(``), func(r *rig) {
			command, edited, deleted := r.direct(from, "/help"), r.direct(from, "on Tuesday"), r.direct(from, "oops")
			for _, m := range []channel.Message{command, edited, deleted} {
				r.take(m)
				r.pass(time.Second)
			}
			r.edit(command, "/new")
			r.edit(edited, "on Wednesday")
			r.edit(edited, "on Thursday")
			r.remove(deleted)
			if r.pass(time.Minute); len(r.requests()) != 2 {
				t.Error("a change started a turn")
			}
			r.write(from, "which day?")
			r.edit(edited, "on Thursday")
			r.write(from, "sure?")
			r.expectRead(map[string]int{"Tuesday": 1, "Wednesday": 0, "Thursday": 1, "message 3 has been deleted": 1, "/new": 0})
		})
	}
}

func TestAMessageThatWaitsIsChangedOrWithdrawn(t *testing.T) {
	for _, forFiles := range []bool{true, false} {
		test(t, telegram(``)+`, messages: {queue: {mode: "followup"}}`, func(r *rig) {
			if forFiles {
				r.slowFile(owner, "busy")
			} else {
				r.script(true, says(strings.Repeat("word ", 20)))
				r.write(owner, "busy")
			}
			edited, deleted := r.direct(owner, "on Tuesday"), r.direct(owner, "oops")
			r.take(edited)
			r.take(deleted)
			r.edit(edited, "on Thursday")
			r.remove(deleted)
			r.pass(5 * time.Minute)
			r.expectRead(map[string]int{"Thursday": 1, "oops": 0, "deleted": 0})
		})
	}
}

func TestEditsInAGroup(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		r.edit(r.sayIn("-5", guest, "on Tuesday", false), "on Thursday")
		r.remove(r.sayIn("-5", guest, "oops", false))
		r.edit(r.sayIn("-5", stranger, "hello", true), "let me in")
		forgot := r.sayIn("-5", owner, "which day?", false)
		forgot.Addressed = true
		r.edit(forgot, "which day?")
		r.pass(time.Second)
		r.shows("-5", "pong")
		r.expectRead(map[string]int{"Tuesday": 0, "Thursday": 1, "oops": 0, "let me in": 0, "which day?": 1})
	})
}

func TestAGuestInTheOwnersSessionDoesNotSeeTheOwnersEdit(t *testing.T) {
	test(t, telegram(``)+`, session: {dmScope: "main"}`, func(r *rig) {
		m := r.direct(owner, "hello")
		r.take(m)
		r.pass(time.Second)
		r.edit(m, "my private words")
		r.write(guest, "hello")
		r.expectRead(map[string]int{"my private words": 0})
	})
}

func TestAChatWithANewIDKeepsItsSettingsAgentSessionAndReplies(t *testing.T) {
	members := telegram(`groups: {"-5": {requireMention: false}}`) +
		`, agents: {entries: {main: {}, work: {}}}, bindings: [{agentId: "work", match: {channel: "telegram", peer: {kind: "group", id: "-5"}}}]`
	for _, announced := range []bool{true, false} {
		test(t, members, func(r *rig) {
			r.failAll(errors.New("502"))
			r.sayIn("-5", guest, "before", false)
			if r.locked(func() { r.moved = map[string]string{"-5": "-1005"} }); announced {
				r.Must(r.inboxes["telegram"].ChatMoved(r.Context(), "-5", "-1005"))
			}
			r.failAll(nil)
			r.restart(time.Minute)
			r.sayIn("-1005", guest, "after", false)
			_, err := r.App.Chats.SendMessage(r.Context(), work.Outgoing{Route: work.Route{To: "-5"}, Text: "to the old id"})
			r.Must(err)
			r.shows("-1005", "pong|pong|to the old id")
			r.expectRead(map[string]int{"before": 1, "after": 1})
		})
	}
}
