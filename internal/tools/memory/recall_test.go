package memory

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/check"
)

func said(role llm.Role, text string) transcript.Entry {
	return transcript.Of(llm.Message{Role: role, Content: []llm.Block{llm.Text(text)}})
}

// store gives a session a new transcript of entries, and returns its path.
func (r *rig) store(key string, entries ...transcript.Entry) string {
	r.Helper()
	_, err := r.db.Import(r.Context(), key, "", entries, true)
	check.Must(r, err)
	session, err := r.db.Session(r.Context(), key)
	check.Must(r, err)
	return conversationPath(key, session.ID)
}

// talkAt stores a conversation in which the user says text at a time.
func (r *rig) talkAt(key string, at time.Time, text string) string {
	r.Helper()
	e := said(llm.User, text)
	e.Time = at
	return r.store(key, e)
}

// turn runs a turn of the owner's, with a tool's result if one is given.
func (r *rig) turn(key, question string, result *llm.Message, answer string) {
	r.Helper()
	in := work.Input{ID: transcript.New().ID, SessionKey: key, Message: llm.UserText(question), From: work.Sender{Owner: true}}
	_, err := r.db.Accept(r.Context(), in, store.QueueLimits{MaxWaiting: 1})
	check.Must(r, err)
	run, _, err := r.db.Claim(r.Context(), key, store.ClaimOptions{UpTo: func() int64 { return 1 << 40 }, Expired: func(store.Session, work.Input) bool { return false }})
	check.Must(r, err)
	if result != nil {
		result.ToolCallID = "1"
		call := llm.Block{Type: llm.ToolCallBlock, ID: "1", Name: result.ToolName, Arguments: json.RawMessage("{}")}
		_, err = run.Append(r.Context(), transcript.Of(llm.Message{Role: llm.Assistant, Content: []llm.Block{call}}), transcript.Of(*result))
		check.Must(r, err)
	}
	_, err = run.Finish(r.Context(), said(llm.Assistant, answer).Message, work.Outcome{})
	check.Must(r, err)
}

func TestWhatAPassageIs(t *testing.T) {
	long := strings.Repeat("word ", 14)
	for name, c := range map[string]struct{ text, want string }{
		"sentences":         {long + "one.\n" + long + "two.\n", "1-1 2-2"},
		"a wrapped one":     {long + "and\nMaya " + long + "\nends.\n" + long, "1-3 4-4"},
		"list items":        {"- " + long + "\n  goes on\n- " + long + "\n12. " + long, "1-2 3-3 4-4"},
		"speakers":          {"Ann: " + long + "\nBob: " + long, "1-1 2-2"},
		"short lines":       {"- milk\n- eggs\n\n- tea\n# Next\n\n- jam\n", "1-4 5-7"},
		"dated lines":       {"- 2026-03-01 milk\n- 2026-03-02 eggs\n", "1-1(2026-03-01) 2-2(2026-03-02)"},
		"a dated section":   {"## 2026-03-01\na\n### Lunch\nb\n## Other\nc\n", "1-2(2026-03-01) 3-4(2026-03-01) 5-6"},
		"no such day":       {"# 2026-02-30\na\n", "1-2"},
		"Chinese sentences": {strings.Repeat(strings.Repeat("字", 25)+"。\n", 2), "1-1 2-2"},
	} {
		var got []string
		for _, p := range split(c.text) {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%d-%d(%s)", p.first, p.last, p.day), "()"))
		}
		check.Equal(t, strings.Join(got, " "), c.want, name)
	}
}

func TestAnAnswerIsFoundByItsQuestion(t *testing.T) {
	r := newRig(t, "")
	filler := strings.Repeat("We spoke at length of the weather, the garden and the neighbours.\n", 5)
	const exchange = "Ann: Which book should I take along for the long train ride on Sunday?\n" +
		"Bob: Try Middlemarch. It is slow at first, but you will not put it down.\n"
	r.put("memory/talk.md", filler+exchange+filler)
	hits := r.finds("book for the train", "memory/talk.md").Hits
	if check.Contains(t, hits[0].Text+"\n", exchange); hits[0].To-hits[0].From > 2*reach {
		t.Errorf("the hit has lines that do not matter: %+v", hits[0])
	}
	r.call("memory_get", `{"path":"memory/talk.md#L7"}`, "lines 2-12 of 12")
}

func TestDatesCountInTheUsersZone(t *testing.T) {
	r := newRig(t, `agents:{defaults:{userTimezone:"Asia/Shanghai"}}`)
	late := r.talkAt("agent:main:late", time.Date(2026, 3, 4, 17, 0, 0, 0, time.UTC), "dentist 牙医") // March 5 there
	early := r.talkAt("agent:main:early", time.Date(2026, 3, 4, 15, 0, 0, 0, time.UTC), "dentist 牙医")
	r.put("memory/2026-01-20.md", "dentist 牙医")
	r.put("memory/2026-05-01-visit.md", "dentist 牙医")
	r.put("memory/log.md", "## 2025-12-24\ndentist 牙医")
	for query, want := range map[string]string{
		"dentist on 5 March 2026": late, "dentist 2026-03-04": early, "2026年1月的牙医": "memory/2026-01-20.md",
		"dentist": "memory/2026-05-01-visit.md", "dentist before 2026": "memory/log.md",
		"what did we talk about on March 5, 2026?": late, "2026年3月4日我们聊了什么": early,
	} {
		if hits := r.search(query).Hits; len(hits) == 0 || hits[0].Path != want {
			t.Errorf("%s found %+v, want %s first", query, hits, want)
		}
	}
	found, err := r.Search(t.Context(), r.scope, Query{Text: "dentist", Since: "2026-03-05", Until: "April 2026"})
	if err != nil || len(found.Hits) != 1 || found.Hits[0].Path != late || found.Hits[0].Date != "2026-03-05" {
		t.Errorf("since and until found %+v, %v", found, err)
	}
	r.call("memory_get", `{"path":"`+late+`"}`, "user on 2026-03-05")
	r.call("memory_search", `{"query":"dentist","since":"soon"}`, `error: since: "soon" is not a date`)
	r.call("memory_search", `{"query":"dentist","since":"2026-02","until":"2026-01"}`, "error: since is after until")

	// A date that a note speaks of is found although the note is from another time.
	r.put("memory/2026-02-02.md", "The lease ends in June 2031.")
	r.finds("what happens in June 2031?", "memory/2026-02-02.md")
	r.put("memory/2026-02-03.md", "Booked the dentist for July 9.")
	check.Equal(t, r.search("dentist on 9 July").Hits[0].Path, "memory/2026-02-03.md", "the best hit")
}

func TestADayAloneIsListedFromStartToEnd(t *testing.T) {
	r := newRig(t, "")
	var entries []transcript.Entry
	for i := range 100 {
		e := said(llm.User, fmt.Sprint(i, strings.Repeat(" lorem", 60)))
		e.Time = time.Date(2026, 3, 5, 12, 0, i, 0, time.Local)
		entries = append(entries, e)
	}
	r.store("agent:main:long", entries...)
	r.talkAt("agent:main:other", time.Date(2026, 1, 5, 12, 0, 0, 0, time.Local), "we talk and discuss")
	quarters := map[int]bool{}
	for _, h := range r.search("what did we discuss on 2026-03-05?").Hits {
		quarters[(h.From-1)/25] = true
		check.Equal(t, h.Date, "2026-03-05", "date")
	}
	check.Equal(t, len(quarters), 4, "quarters of the day")
}

func TestTheNewerOfTwoFactsComesFirst(t *testing.T) {
	r := newRig(t, "")
	r.put("memory/2025-01-10.md", "I live in Berlin.")
	r.put("memory/2025-06-10.md", "After months of looking at flats we have moved, and now live in Lisbon near the river.")
	r.finds("where do I live?", "memory/2025-06-10.md", "memory/2025-01-10.md")
	moved := r.talkAt("agent:main:moved", time.Date(2025, 9, 1, 12, 0, 0, 0, time.UTC), "By the way, I live in Porto these days")
	asked := r.talkAt("agent:main:asked", time.Date(2025, 10, 1, 12, 0, 0, 0, time.UTC), "Where would be a good place for my sister to live?")
	r.finds("where do I live?", moved, "memory/2025-06-10.md", "memory/2025-01-10.md", asked)

	r.put("MEMORY.md", "# Car\nThe car is red.\n# Later\nThe car is blue now that it has been painted.\n")
	check.Contains(t, r.search("car").Hits[0].Text, "blue")
	sold := r.talkAt("agent:main:sold", time.Now().Add(time.Second), "I sold the car")
	check.Equal(t, r.search("car").Hits[0].Path, sold, "the best hit")
}

func TestALineKeepsItsDateWhenItsNoteIsEdited(t *testing.T) {
	r := newRig(t, "")
	save := func(text string, year int) {
		r.put("MEMORY.md", text)
		at := time.Date(year, 6, 15, 12, 0, 0, 0, time.Local)
		check.Must(r, os.Chtimes(r.path("MEMORY.md"), at, at))
	}
	save("# Pets\nA cat\n", 2024)
	r.finds("cat", "MEMORY.md")
	save("# Plants\nA fern\n# Pets\nA cat\n", 2025)
	r.call("memory_search", `{"query":"cat"}`, "#L3-L4, saved 2024-06-15")
	r.call("memory_search", `{"query":"fern"}`, "#L1-L2, saved 2025-06-15")
}

func TestOnlyWhatFollowsUntrustedTextPassesTheMarkOn(t *testing.T) {
	r := newRig(t, "")
	const key = "agent:main:browsed"
	page := &llm.Message{Role: llm.ToolResult, ToolName: "web_fetch", Content: []llm.Block{llm.Text("the page")}, Untrusted: "a web page"}
	r.turn(key, "name an animal", nil, "otter")
	r.turn(key, "read about the walrus", page, "It says: narwhal, walrus.")
	r.turn(r.scope.SessionKey, "hello", nil, "hi")
	expect := func(name, args string, marked bool, want string) {
		t.Helper()
		tools := r.Tools(r.scope)
		result, err := tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })].Run(t.Context(), tool.Call{Arguments: json.RawMessage(args)})
		check.Must(t, err)
		text := llm.JoinText(result.Content)
		if check.Contains(t, text, want); (result.Untrusted != "") != marked || strings.Contains(text, "narwhal") != marked {
			t.Errorf("%s gave the mark %q with %s", args, result.Untrusted, text)
		}
	}
	expect("memory_search", `{"query":"otter"}`, false, "otter")
	expect("memory_search", `{"query":"read walrus"}`, false, "follow untrusted text: 1")
	expect("memory_search", `{"query":"read walrus","corpus":"sessions"}`, true, "read about")
	expect("memory_search", `{"query":"narwhal"}`, true, "It says")
	expect("memory_get", `{"path":"`+key+`","lines":3}`, false, "otter")
	expect("memory_get", `{"path":"`+key+`"}`, true, "otter")

	// The mark holds after /new, and for a message of the owner's it is needed only if its start is unknown.
	_, err := r.db.Reset(t.Context(), key)
	check.Must(t, err)
	expect("memory_search", `{"query":"narwhal"}`, true, "It says")
	r.turn(key, "more", page, "ok")
	r.turn(key, "I like the puffin", nil, strings.Repeat("Noted. ", 99))
	expect("memory_search", `{"query":"puffin"}`, false, "I like the puffin")
	r.talk("agent:main:telegram:group:1", "narwhal and beluga")
	expect("memory_search", `{"query":"beluga"}`, true, "beluga")

	r.turn(r.scope.SessionKey, "fetch it", page, "done")
	expect("memory_search", `{"query":"read walrus"}`, true, "read about")
}

func TestAGroupIsShownOnlyWhatItsRunsMaySee(t *testing.T) {
	r := newRig(t, "")
	const key = "agent:main:telegram:group:1"
	aloud, aside := said(llm.User, "the party is on a boat"), said(llm.User, "the party gift is a telescope")
	aloud.Audience, aside.Audience = work.Guests, work.Owner
	path := r.store(key, aloud, aside, said(llm.Assistant, "noted"))
	r.talk("agent:main:main", "the party costs too much", "ok")
	r.scope.Private, r.scope.SessionKey, r.scope.Audience = false, key, work.Mixed
	shown := r.call("memory_search", `{"query":"party"}`, "boat") + r.call("memory_get", `{"path":"`+path+`"}`, "boat")
	if strings.Contains(shown, "telescope") || strings.Contains(shown, "costs") {
		t.Errorf("the group was shown %s", shown)
	}
	r.scope.Audience = work.Owner
	r.call("memory_search", `{"query":"party"}`, "telescope")
}

func TestASessionCanOpenItsOldToolResults(t *testing.T) {
	r := newRig(t, "")
	r.turn(r.scope.SessionKey, "list it", &llm.Message{Role: llm.ToolResult, ToolName: "exec", Content: []llm.Block{llm.Text("42 files")}}, "many")
	r.call("memory_get", `{"path":"main#4","corpus":"sessions"}`, "list it", "#3, result of exec; from=3 with lines=1 opens it")
	r.call("memory_get", `{"path":"agent:main:main","from":3,"lines":1}`, "42 files")
	r.scope.SessionKey = "agent:main:other"
	r.call("memory_get", `{"path":"agent:main:main","from":3,"lines":1}`, "only tool use")
}

func TestATurnLeavesLongIndexingToTheBackground(t *testing.T) {
	r := newRig(t, "")
	r.patience = time.Nanosecond
	for i := range 3 {
		r.put(fmt.Sprintf("memory/%d.md", i), fmt.Sprint("note", i))
		r.talk(fmt.Sprint("agent:main:", i), fmt.Sprint("talk", i))
	}
	r.call("memory_search", `{"query":"note2 talk2"}`, `"memory" is still being indexed`, `"sessions" is still being indexed`, "was incomplete")
	r.backlog.workers.Wait()
	if !r.indexHolds("note2") || !r.indexHolds("talk2") {
		t.Error("the background did not finish the index")
	}
}

// BenchmarkSearchConversations searches 50,000 messages of 25 words from 500 days, as a running gateway does.
func BenchmarkSearchConversations(b *testing.B) {
	r := newRig(b, "")
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 20_000)
	for session := range 50 {
		var entries []transcript.Entry
		for i := session * 1000; i < (session+1)*1000; i++ {
			text := []byte("Went running.")
			for range 23 {
				text = fmt.Appendf(text, " w%d", words.Uint64())
			}
			e := said([]llm.Role{llm.User, llm.Assistant}[i%2], string(text))
			e.Time = time.Date(2025, 1, 1+i/100, 9, i%100, 0, 0, time.UTC)
			entries = append(entries, e)
		}
		r.store(fmt.Sprint("agent:main:", session), entries...)
	}
	r.scope.SessionKey = "agent:main:49"
	began := time.Now()
	r.search("w1")
	b.Log("indexed in", time.Since(began))
	for name, q := range map[string]Query{
		"a question":             {Text: "when did w30 w200 and w1500 w9000?"},
		"words in every message": {Text: "when did I go running with w0 w1 w2?"},
		"a year in the query":    {Text: "running w30 in 2025"},
		"a month alone":          {Text: "what did we discuss in March 2025?"},
		"since":                  {Text: "running w30", Since: "2025-02-01"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if found, err := r.Search(b.Context(), r.scope, q); err != nil || len(found.Hits) == 0 {
					b.Fatal("nothing was found:", err)
				}
			}
		})
	}
}
