package app_test

import (
	"fmt"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const (
	groupKey = "agent:main:telegram:group:-1"
	guestKey = "agent:main:telegram:direct:7"
)

func guestSays(text string) work.Input {
	return work.Input{
		SessionKey: guestKey, Message: llm.UserText(text),
		From: work.Sender{Channel: "telegram", ID: "7"}, Route: work.Route{Channel: "telegram", To: "7"},
	}
}

func inGroup(owner bool, text string) work.Input {
	in := guestSays(text)
	in.SessionKey, in.Route.To = groupKey, "-1"
	if owner {
		in.From.ID, in.From.Owner = "1", true
	}
	return in
}

// ownerReadsNotes has the owner's turn in the group read a private file.
func ownerReadsNotes(r *apptest.Rig) {
	r.Write("MEMORY.md", "the safe's code is 4711\n")
	read := use("read", `{"path":"MEMORY.md"}`)
	read.Text, read.Thinking = "narration", "private reasoning"
	r.Model.Play(read, reply{Text: "Noted."})
	replied(r, r.Wait(r.Send(inGroup(true, "add sushi to my notes"))), "Noted.")
	check.Contains(r, r.Model.LastRequest().Results(), "4711")
}

func TestAGuestSeesWhatWasSaidInAGroupAndNotWhatTheOwnersTurnsRead(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		r.Must(r.DB.AddNote(t.Context(), store.PendingNote{Key: "note", SessionKey: groupKey, Kind: store.NoteEvent, Line: "a private reminder"}))
		ownerReadsNotes(r)
		aside := inGroup(true, "said from the terminal")
		aside.From, aside.Route = work.LocalOwner("cli"), work.Route{}
		r.Wait(r.Send(aside))

		r.Model.Play(reply{Text: "first"}, reply{Text: "second"}, reply{Text: "third"})
		id := r.Send(inGroup(false, "what did you read?"))
		replied(r, r.Wait(id), "first")
		first := r.Model.LastRequest()
		check.Contains(r, string(first.Body), "add sushi", "Noted.")
		for _, private := range []string{"4711", "MEMORY.md", "narration", "private reasoning", "private reminder", "from the terminal"} {
			check.Omits(r, string(first.Body), private)
		}
		rebuilt, err := r.App.Reports.RequestBody(r.Context(), api.RunQuery{RunID: id, Request: 1})
		r.Must(err)
		check.Equal(r, rebuilt, string(first.Body), "the rebuilt request")

		r.Wait(r.Send(inGroup(true, "and now?")))
		check.Contains(r, string(r.Model.LastRequest().Body), "4711", "what did you read?", "first")
		r.Wait(r.Send(inGroup(false, "again")))
		check.Equal(r, r.Model.LastRequest().Messages[:len(first.Messages)], first.Messages, "the start of the guest's next request")
		check.Omits(r, string(r.Model.LastRequest().Body), "4711")
		check.Equal(r, len(r.Model.Violations()), 0, "violations")
	})
}

func TestASummaryOfTheOwnersTurnsDoesNotReachAGuest(t *testing.T) {
	r := start(t, "")
	ownerReadsNotes(r)
	r.Model.Script(func(fakemodel.Request) reply { return reply{Text: "The code is 4711."} })
	compact := inGroup(true, "/compact")
	compact.Route = work.Route{}
	r.Wait(r.Send(compact))
	session, err := r.App.Sessions.Get(t.Context(), groupKey)
	r.Must(err)
	check.Equal(t, session.Compactions, 1, "compactions")

	r.Wait(r.Send(inGroup(false, "hello")))
	check.Omits(t, string(r.Model.LastRequest().Body), "4711")
	check.Contains(t, r.Model.LastRequest().Said(), "add sushi")
}

func TestAJobInAGroupSeesWhatAGuestWouldAndKeepsItsOwnResults(t *testing.T) {
	r := start(t, "")
	ownerReadsNotes(r)
	r.Must(r.DB.AddNote(t.Context(), store.PendingNote{Key: "note", SessionKey: groupKey, Kind: store.NoteEvent, Line: "a private reminder"}))
	r.Write("menu.md", "soup for 12\n")
	job := inGroup(true, "post the menu")
	job.From, job.Lane = work.Sender{Channel: "cron", Owner: true}, work.Background
	r.App.Chats.IsolateIfPublic(t.Context(), &job, true, "isolated")
	r.Model.Play(use("read", `{"path":"menu.md"}`), reply{Text: "There is soup."}, reply{Text: "ok"})
	replied(r, r.Wait(r.Send(job)), "There is soup.")
	check.Contains(t, string(r.Model.LastRequest().Body), "add sushi", "Noted.", "soup for 12")
	check.Omits(t, string(r.Model.LastRequest().Body), "4711")
	check.Omits(t, string(r.Model.LastRequest().Body), "private reminder")

	r.Wait(r.Send(inGroup(false, "what is there?")))
	check.Contains(t, string(r.Model.LastRequest().Body), "There is soup.")
	check.Omits(t, string(r.Model.LastRequest().Body), "soup for 12")
}

func TestATurnFromTheTerminalThatIsDeliveredToAGuestHoldsNothingPrivate(t *testing.T) {
	r := start(t, `commands: {ownerAllowFrom: [1]}, channels: {telegram: {botToken: "1:not-a-real-token", allowFrom: [1, 7]}}`)
	r.Write("USER.md", "lives at Elm Street\n")
	r.Say("the safe's code is 4711")
	r.Must(r.DB.AddNote(t.Context(), store.PendingNote{Key: "note", SessionKey: apptest.Main, Kind: store.NoteEvent, Line: "a private reminder"}))
	deliverTo := func(id string) string {
		in := apptest.Input("say good morning")
		in.From, in.Route = work.LocalOwner("cli"), work.Route{Channel: "telegram", Account: "default", To: id}
		r.Wait(r.Send(in))
		return string(r.Model.LastRequest().Body)
	}
	toGuest, toOwner := deliverTo("7"), deliverTo("1")
	for _, private := range []string{"Elm Street", "4711", "private reminder"} {
		check.Omits(t, toGuest, private)
		check.Contains(t, toOwner, private)
	}
}

func TestAGuestIsNotShownAPrivateMessageThatWasDroppedFromTheQueue(t *testing.T) {
	r := start(t, `messages: {queue: {mode: "followup", cap: 2, drop: "summarize"}}`)
	r.Model.Script(func(req fakemodel.Request) reply {
		return reply{Text: "ok", Hang: strings.Contains(req.Fresh(), "slow") && len(r.Model.Requests()) == 1}
	})
	running := r.Send(inGroup(false, "slow"))
	r.Must(r.Model.AwaitRequests(t.Context(), 1))
	private := inGroup(true, "the safe's code is 4711")
	private.From, private.Route = work.LocalOwner("cli"), work.Route{}
	r.Send(private)
	r.Send(inGroup(true, "who wants sushi?"))
	r.Send(inGroup(false, "first"))
	last := r.Send(inGroup(false, "second"))
	_, err := r.App.Turns.Stop(t.Context(), api.StopRequest{SessionKey: groupKey, InputID: running})
	r.Must(err)
	r.Wait(last)
	check.Contains(t, r.Model.LastRequest().Said(), "who wants sushi?")
	check.Omits(t, string(r.Model.LastRequest().Body), "4711")
}

func TestToolsGrantedToAGuestReachNothingPrivate(t *testing.T) {
	r := start(t, `tools: {toolsBySender: {"*": {alsoAllow: ["read", "grep", "sessions_history"]}}}`)
	ownerReadsNotes(r)
	r.Write("memory/2026-01-01.md", "4711\n")
	r.Write("user.md", "4711\n")
	r.Write("menu.md", "soup for 47\n")
	for _, c := range []struct{ tool, arguments, want string }{
		{"read", `{"path":"MEMORY.md"}`, "hides it"},
		{"read", `{"path":"memory/2026-01-01.md"}`, "hides it"},
		{"grep", `{"pattern":"47"}`, "soup"},
		{"sessions_history", `{"sessionKey":"current","includeTools":true}`, "add sushi"},
	} {
		r.Model.Play(use(c.tool, c.arguments), reply{Text: "done"})
		r.Wait(r.Send(inGroup(false, "look")))
		results := r.Model.LastRequest().Results()
		check.Contains(t, results[len(results)-1], c.want)
		check.Omits(t, string(r.Model.LastRequest().Body), "4711")
	}
}

func TestGuestsShareACeilingThatLeavesTheOwnerAlone(t *testing.T) {
	r := start(t, "")
	r.Model.Script(func(fakemodel.Request) reply {
		return reply{Text: "hi", Usage: &llm.Usage{Input: 100, Output: 3_000_000}}
	})
	for n, wantOK := range []bool{true, true, false} {
		in := guestSays("hello")
		in.From.ID, in.SessionKey = fmt.Sprint(n), fmt.Sprint("agent:main:telegram:direct:", n)
		if o := r.Wait(r.Send(in)); wantOK {
			replied(t, o, "hi")
		} else {
			failed(t, o, work.CauseLimit, "guestsPerDay")
		}
	}
	replied(t, r.Say("hello"), "hi")
}

func TestRevokingASenderStopsTheirRunAndTheirQueue(t *testing.T) {
	r := start(t, "")
	r.Must(r.DB.AddPairing(t.Context(), store.Pairing{Channel: "telegram", Account: "default", Sender: "7", ChatID: "7"}))
	r.Model.Script(func(req fakemodel.Request) reply {
		return reply{Text: "late", Hang: strings.Contains(req.Fresh(), "slow")}
	})
	running := r.Send(guestSays("slow"))
	r.Must(r.Model.AwaitRequests(t.Context(), 1))
	next := guestSays("next")
	next.Mode = work.Followup
	waiting := r.Send(next)

	_, err := r.App.Pairings.Revoke(t.Context(), api.PairingQuery{Channel: "telegram", Who: "7"})
	r.Must(err)
	check.Equal(t, r.Wait(running).Status, work.Aborted, "the run")
	check.Equal(t, r.Wait(waiting).Status, work.Aborted, "the waiting message")
	check.Equal(t, len(r.Model.Requests()), 1, "requests")
}

func TestAGuestCannotReopenAnArchivedSession(t *testing.T) {
	r := start(t, "")
	r.Wait(r.Send(guestSays("hello")))
	_, err := r.App.Sessions.Change(t.Context(), api.ChangeRequest{SessionKey: guestKey, Action: api.Archive})
	r.Must(err)
	check.Contains(t, r.Wait(r.Send(guestSays("/new"))).Error, store.ErrArchived.Error())
	session, err := r.App.Sessions.Get(t.Context(), guestKey)
	r.Must(err)
	check.Equal(t, session.Archived(), true, "archived")
}
