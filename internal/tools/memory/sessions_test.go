package memory

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/check"
)

func TestConversationsAreFoundWithinTheAskersRights(t *testing.T) {
	r := newRig(t, "")
	r.put("MEMORY.md", "kiwi")
	owners := r.talk("agent:main:main", "hello", "kiwi")
	guests := r.talk("agent:main:mail:a@b.example", "kiwi", "noted")
	r.talk("agent:other:main", "kiwi", "noted")
	check.Must(t, os.Chtimes(r.path("MEMORY.md"), time.Time{}, time.Now().Add(time.Second)))
	r.finds("kiwi", "MEMORY.md", guests, owners)
	r.call("memory_search", `{"query":"kiwi","corpus":"sessions"}`, owners+"#1, user on 20", "hello\n  assistant: kiwi")
	r.call("memory_get", `{"path":"`+owners+`#2"}`, "entries 1-2 of 2", "kiwi")
	r.call("memory_get", `{"path":"agent:other:main"}`, "error: there is no conversation")

	r.scope.Private, r.scope.Audience, r.scope.SessionKey = false, work.Mixed, "agent:main:mail:a@b.example"
	r.finds("kiwi", guests)
	r.call("memory_get", `{"path":"`+guests+`"}`, "#1, user on", "#2, assistant on")
	r.call("memory_search", `{"query":"kiwi","corpus":"memory"}`, "error: the notes are private")
	_, id, _ := strings.Cut(owners, "@")
	for _, path := range []string{owners, "agent:main:main", "main", r.scope.SessionKey + "@" + id, "MEMORY.md"} {
		r.call("memory_get", `{"corpus":"sessions","path":"`+path+`"}`, "error: ")
	}
	r.scope.SessionKey = ""
	r.finds("kiwi")

	for _, r.scope.Audience = range []work.Audience{work.Guests, work.Public, ""} {
		r.scope.SessionKey = "agent:main:main"
		if _, err := r.Search(t.Context(), r.scope, Query{Text: "kiwi"}); err == nil || r.Tools(r.scope) != nil {
			t.Errorf("a run for %q can search", r.scope.Audience)
		}
	}
}

func TestATurnIsFoundOnlyOnceItIsOver(t *testing.T) {
	r := newRig(t, "")
	path := r.talk(r.scope.SessionKey, "my passport is blue", "noted")
	r.finds("passport", path)
	_, err := r.db.Accept(t.Context(), work.Input{ID: "1", SessionKey: r.scope.SessionKey, Message: llm.UserText("where is my passport?")}, store.QueueLimits{MaxWaiting: 1})
	check.Must(r, err)
	run, _, err := r.db.Claim(t.Context(), r.scope.SessionKey, store.ClaimOptions{UpTo: func() int64 { return 1 << 40 }, Expired: func(store.Session, work.Input) bool { return false }})
	check.Must(r, err)
	if found := r.finds("where is my passport?", path); len(found.Hits) == 1 && found.Hits[0].From != 1 {
		t.Errorf("the question found itself: %v", found)
	}
	_, err = run.Append(t.Context(), transcript.Of(llm.Message{Role: llm.User, Synthetic: true, Content: []llm.Block{llm.Text("nudge")}}))
	check.Must(r, err)
	_, err = run.Finish(t.Context(), &llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text("in the drawer")}}, work.Outcome{})
	check.Must(r, err)
	r.finds("passport", path, path)
	r.finds("drawer", path)
	r.finds("nudge")

	_, err = r.db.Reset(t.Context(), r.scope.SessionKey)
	check.Must(r, err)
	r.finds("drawer", path)
	r.call("memory_get", `{"path":"`+path+`","from":5}`, "in the drawer")
}

func TestDeletedSessionsLeaveTheIndex(t *testing.T) {
	r := newRig(t, "")
	kept := r.talk("agent:main:kept", "kiwi", "ok")
	for i, erase := range []func(){func() { r.finds("zanzibar") }, func() { check.Must(r, r.Forget(t.Context(), "agent:main:gone")) }} {
		r.finds("zanzibar", r.talk("agent:main:gone", "zanzibar", "ok"))
		_, err := r.db.Delete(t.Context(), "agent:main:gone")
		check.Must(r, err)
		next := r.talk(fmt.Sprint("agent:main:next", i), fmt.Sprint("fruit", i), "ok") // takes over the deleted rows
		if erase(); r.indexHolds("anzibar") {
			t.Errorf("way %d left the text in the index", i)
		}
		r.finds(fmt.Sprint("fruit", i), next)
		r.finds("kiwi", kept)
	}
}

func TestOnlyGrownTranscriptsAreLookedAt(t *testing.T) {
	r := newRig(t, "")
	r.talk("agent:main:a", "one")
	first, err := r.db.ChangesSince(t.Context(), store.ChangeCursor{})
	check.Must(r, err)
	r.talk("agent:main:b", "two", "three")
	second, err := r.db.ChangesSince(t.Context(), first.Next)
	check.Must(r, err)
	if !first.Complete || second.Complete || len(second.Transcripts) != 1 || second.Transcripts[0].Entries != 2 {
		t.Errorf("first %+v, then %+v", first, second)
	}
	second.Next.Entry = "from before a restore"
	if third, err := r.db.ChangesSince(t.Context(), second.Next); err != nil || !third.Complete || len(third.Transcripts) != 2 {
		t.Errorf("after a restore: %+v, %v", third, err)
	}
}
