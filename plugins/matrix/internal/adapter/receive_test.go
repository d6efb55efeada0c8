package adapter

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/chat/matrix"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

func TestHistoryIsSkippedAndAGapIsFilled(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.say(f.direct, ann, text("before the first start"))
	first := start(t, f.Account())
	f.say(f.direct, ann, text("live"))
	first.expect("live")
	f.settle()
	first.stop()

	var missed []string
	for n := range timelineLimit + 2*pageLimit + 1 {
		missed = append(missed, fmt.Sprint("missed ", n))
		f.say(f.direct, ann, text(missed[n]))
	}
	f.fail("/messages", refusal{http.StatusBadGateway, ""})
	second := start(t, f.Account())
	check.ErrorContains(t, <-second.ended, "missed messages cannot be read")
	second.receive()
	second.expect(missed...)
	f.settle()
	check.Equal(t, len(second.Taken), 0)
}

func TestOnJoiningOnlyWhatFollowsTheInvitationIsRead(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	p := start(t, f.Account())
	var room string
	var want []string
	f.locked(func() {
		room = f.newRoom(object{}, bob)
		f.add(room, bob, "m.room.message", text("before the invitation"))
		f.invite(room, bob, bot, true)
		f.add(room, bob, "m.room.message", text("stale"), "origin_server_ts", time.Now().Add(-48*time.Hour).UnixMilli())
		for n := range timelineLimit + pageLimit {
			want = append(want, fmt.Sprint("hello ", n))
			f.add(room, bob, "m.room.message", text(want[n]))
		}
	})
	p.expect(want...)
	f.locked(func() { f.member(room, bot, "join") }) // a new display name
	f.say(room, bob, text("last"))
	p.expect("last")
}

func TestInvitations(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		configure     func(o *matrix.Options, room string)
		direct, crowd bool
		want          string
	}{
		"a stranger's group":        {want: "invite"},
		"a stranger's direct chat":  {direct: true, want: "join"},
		"a group that claims to be": {direct: true, crowd: true, want: "leave"},
		"without pairing":           {configure: func(o *matrix.Options, _ string) { o.DMPolicy = "allowlist" }, direct: true, want: "invite"},
		"from an allowed sender":    {configure: func(o *matrix.Options, _ string) { o.AllowFrom = []string{"matrix:" + bob} }, crowd: true, want: "join"},
		"with * in allowFrom":       {configure: func(o *matrix.Options, _ string) { o.AllowFrom = []string{"*"} }, want: "invite"},
		"to a listed room":          {configure: func(o *matrix.Options, room string) { o.Rooms = []string{room} }, want: "join"},
		"switched off":              {configure: func(o *matrix.Options, _ string) { o.AutoJoin, o.AllowFrom = "off", []string{bob} }, direct: true, want: "invite"},
		"by alias": {configure: func(o *matrix.Options, _ string) {
			o.AutoJoin, o.AutoJoinAllowlist = "allowlist", []string{"#gone:example.org", "#team:example.org"}
		}, want: "join"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			f.options.Encryption = new(false)
			room := f.newRoom(object{}, bob)
			if f.aliases["#team:example.org"] = room; c.crowd {
				f.member(room, ann, "join")
			}
			f.invite(room, bob, bot, c.direct)
			if c.configure != nil {
				c.configure(&f.options, room)
			}
			start(t, f.Account())
			f.settle()
			check.Equal(t, f.botIs(room), c.want)
		})
	}
}

func TestAnInvitationWaitsForTheConfigToAllowIt(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	room := f.newRoom(object{}, bob, ann)
	f.invite(room, bob, bot, false)
	p := start(t, f.Account())
	f.settle()
	p.stop()
	check.Contains(t, <-p.Logs, "an invitation is not accepted", room)
	f.options.GroupAllowFrom = []string{bob}
	start(t, f.Account())
	check.Eventually(t, "the bot to join", func() bool { return f.botIs(room) == "join" })
}

func TestARoomThatOthersCanReadIsNotPrivate(t *testing.T) {
	t.Parallel()
	for name, widen := range map[string]func(f *fake){
		"a third member": func(f *fake) { f.member(f.direct, bob, "join") },
		"an invitation":  func(f *fake) { f.invite(f.direct, ann, bob, false) },
		"an invitation by email": func(f *fake) {
			f.add(f.direct, ann, "m.room.third_party_invite", object{"display_name": "b...@other.example", "public_key": "key"}, "state_key", "token")
		},
		"a malformed member": func(f *fake) {
			f.add(f.direct, bob, "m.room.member", object{"membership": "join", "displayname": 7}, "state_key", bob)
		},
		"open to all": func(f *fake) { f.setState(f.direct, ann, "m.room.join_rules", object{"join_rule": "public"}) },
		"public history": func(f *fake) {
			f.setState(f.direct, ann, "m.room.history_visibility", object{"history_visibility": "world_readable"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			p := start(t, f.Account())
			f.say(f.direct, ann, text("what is my balance?"))
			m := p.next()
			check.Equal(t, m.Chat, channel.Chat{ID: ann, Kind: channel.Direct})
			preview, to := p.send(ann, "Your"), work.Route{To: ann, Message: m.ID}

			f.locked(func() { widen(f) })
			reply := channel.Part{Text: "Your balance is 5", ReplyTo: m.ID, Key: "reply"}
			check.Equal(t, channel.IsPermanent(p.Edit(t.Context(), to, preview, reply)), true)
			sent, err := p.Send(t.Context(), to, reply)
			check.Must(t, err)
			check.Equal(t, f.texts(f.direct), []string{"Your"})
			f.locked(func() {
				e, _ := f.find(f.roomsOf(ann, "invite")[0], sent)
				check.Equal(t, e.event["type"], any("m.room.encrypted"))
			})

			f.say(f.direct, ann, text("and now?"))
			check.Equal(t, p.next().Chat, channel.Chat{ID: f.direct, Kind: channel.Room})
		})
	}
}

func TestAListedRoomOfTwoIsAGroup(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.options.Rooms, f.aliases["#notes:example.org"] = []string{"#notes:example.org"}, f.direct
	p := start(t, f.Account())
	check.Equal(t, <-p.Moves, [2]string{"#notes:example.org", f.direct})
	f.say(f.direct, ann, text("hello"))
	check.Equal(t, p.next().Chat.Kind, channel.Room)
}

func TestAnUpgradeCountsOnlyIfBothRoomsAgree(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.options.AllowFrom = []string{ann}
	p := start(t, f.Account())
	var successor, impostor string
	f.locked(func() {
		impostor = f.newRoom(object{"predecessor": object{"room_id": f.group}}, ann, bob)
		f.invite(impostor, ann, bot, false)
		successor = f.newRoom(object{"predecessor": object{"room_id": f.group}}, bob, ann)
		f.setState(f.group, bob, "m.room.tombstone", object{"replacement_room": successor})
	})
	f.settle()
	check.Equal(t, []string{f.botIs(impostor), f.botIs(successor)}, []string{"join", ""})
	f.locked(func() { f.invite(successor, bob, bot, false) })
	f.settle()
	check.Equal(t, len(p.Moves), 1)
	check.Equal(t, <-p.Moves, [2]string{f.group, successor})

	_, err := p.Send(t.Context(), work.Route{To: successor, Thread: f.thread}, channel.Part{Text: "for the old thread", Key: "k"})
	check.Must(t, err)
	check.Equal(t, f.texts(successor), []string{"for the old thread"})
}

func TestEditsAndRedactions(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	p := start(t, f.Account())
	original := f.say(f.group, ann, with(text("first draft"), "m.relates_to", object{"rel_type": "m.thread", "event_id": f.thread}))
	first := p.next()
	edit := func(body string) object {
		return with(with(text("* "+body), "m.new_content", text(body)), "m.relates_to", object{"rel_type": "m.replace", "event_id": original})
	}
	f.say(f.group, bob, edit("forged"))
	f.say(f.direct, ann, edit("from another room"))
	f.say(f.group, ann, edit("the"))
	want := first
	want.Text, want.Change = "the", channel.Edited
	check.Equal(t, p.next(), want)

	f.locked(func() { f.redact(f.group, ann, original) })
	check.Equal(t, p.next(), channel.Message{Key: first.Key, ID: original, Change: channel.Deleted})
}

func TestRepliesAndThreads(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.options.ThreadReplies, f.options.DirectThreadReplies = "always", "off"
	p := start(t, f.Account())
	reply := p.send(f.group, "It is")
	check.Must(t, p.Edit(t.Context(), work.Route{To: f.group}, reply, p.Split("It is noon")[0]))
	f.say(f.group, ann, with(text("> <@bot:example.org> made up\n\nwhere?"), "m.relates_to", object{"m.in_reply_to": object{"event_id": reply}}))
	m := p.next()
	check.Equal(t, []any{m.Text, m.Quoted, m.QuotedOwn, m.Addressed, m.Chat.Thread}, []any{"where?", "It is noon", true, true, m.ID})

	inThread := func(after string) object {
		return with(text("more"), "m.relates_to", object{"rel_type": "m.thread", "event_id": f.thread, "is_falling_back": true, "m.in_reply_to": object{"event_id": after}})
	}
	f.say(f.group, ann, inThread(f.thread))
	m = p.next()
	check.Equal(t, []any{m.Quoted, m.QuotedOwn, m.Addressed, m.Chat.Thread}, []any{"the root", false, false, f.thread})
	f.say(f.group, ann, inThread(reply))
	m = p.next()
	check.Equal(t, []any{m.Quoted, m.Addressed}, []any{"", false})
	f.say(f.direct, ann, inThread(""))
	check.Equal(t, p.next().Chat.Thread, "")
}

func TestMalformedEventsHoldNothingUp(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	p := start(t, f.Account())
	f.locked(func() {
		for _, kind := range []string{"m.room.message", "m.room.encrypted", "m.reaction", "m.sticker", "org.example.other"} {
			for _, content := range []object{{}, {"body": 7, "ciphertext": 7}, {"algorithm": "m.megolm.v1.aes-sha2", "m.relates_to": object{"rel_type": "m.replace", "event_id": "$gone"}}} {
				f.add(f.group, bob, kind, content)
			}
		}
	})
	f.say(f.group, "@x) (owner, id ann:other.example", text("posing"))
	f.say(f.group, bob, object{"msgtype": "m.notice", "body": "from a bot"})
	m := p.next()
	check.Equal(t, []any{m.Text, m.From.Bot}, []any{"from a bot", true})
}

func TestAReplyGoesToTheDirectRoomOfItsMessage(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	other := f.newRoom(object{}, ann, bot)
	p := start(t, f.Account())
	asked := f.say(other, ann, text("one"))
	p.expect("one")
	f.say(f.direct, ann, text("two"))
	p.expect("two")
	for range 2 { // the second is a repeat after a crash
		_, err := p.Send(t.Context(), work.Route{To: ann, Message: asked}, channel.Part{Text: "answer", Key: "key"})
		check.Must(t, err)
	}
	p.send("user:"+ann, "reminder")
	check.Equal(t, [][]string{f.texts(other), f.texts(f.direct)}, [][]string{{"answer"}, {"reminder"}})

	for _, to := range []string{"@nobody:example.org", "@Ann:example.org", "ann", "#gone:example.org"} {
		_, err := p.Send(t.Context(), work.Route{To: to}, channel.Part{Text: "lost"})
		check.Equal(t, channel.IsPermanent(err), true, to, err)
	}
}

func TestAnIDInOtherLetterCaseIsAnotherPerson(t *testing.T) {
	t.Parallel()
	const twin = "@Ann:example.org"
	f := newFake(t)
	f.options.AllowFrom = []string{ann}
	theirs, group := f.newRoom(object{}, twin, bot), f.newRoom(object{}, twin, bob)
	f.invite(group, twin, bot, false)
	p := start(t, f.Account())
	f.say(f.direct, ann, text("one"))
	p.expect("one")
	f.say(theirs, twin, text("two"))
	p.expect("two")
	p.send(ann, "for Ann")
	check.Equal(t, [][]string{f.texts(f.direct), f.texts(theirs)}, [][]string{{"for Ann"}, nil})
	check.Equal(t, f.botIs(group), "invite")
}

func TestWhatIsMeantForAPersonNeverGoesToAGroupOfTwo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		wasDirect bool
		change    func(f *fake)
	}{
		"listed later": {true, func(f *fake) { f.options.Rooms = []string{f.direct} }},
		"listed by alias": {false, func(f *fake) {
			f.options.Rooms, f.aliases["#home:example.org"] = []string{"#home:example.org"}, f.direct
		}},
		"with a name": {false, func(f *fake) { f.setState(f.direct, ann, "m.room.name", object{"name": "Family"}) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			if c.wasDirect {
				p := start(t, f.Account())
				f.say(f.direct, ann, text("hello"))
				p.expect("hello")
				p.stop()
			}
			f.locked(func() { c.change(f) })
			open(t, f.Account()).send(ann, "a private reminder")
			check.Equal(t, f.texts(f.direct), nil)
			f.locked(func() { check.Equal(t, len(f.roomsOf(ann, "invite")), 1) })
		})
	}
}
