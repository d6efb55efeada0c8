package attempt_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func call(name, arguments string) fakemodel.Reply {
	return fakemodel.Reply{Calls: []fakemodel.Call{{Name: name, Args: arguments}}}
}

// extends checks that each request begins with the one before, cache markers aside.
func extends(t *testing.T, requests []fakemodel.Request) {
	t.Helper()
	markers := regexp.MustCompile(`,"cache_control":\{[^}]*\}`)
	for i := 1; i < len(requests); i++ {
		for _, field := range []string{"tools", "system", "messages"} {
			before := strings.TrimSuffix(markers.ReplaceAllString(requests[i-1].Get(field).Raw, ""), "]")
			if after := markers.ReplaceAllString(requests[i].Get(field).Raw, ""); !strings.HasPrefix(after, before) {
				t.Fatalf("request %d changed %s:\n%s\n%s", i+1, field, before, after)
			}
		}
	}
}

func breaks(r *apptest.Rig) string {
	r.Helper()
	run, err := r.App.Reports.Explain(r.Context(), api.RunQuery{})
	r.Must(err)
	return strings.Join(run.PrefixBreaks, "|")
}

func TestPrefixHoldsAcrossTurnsRestartsAndNotes(t *testing.T) {
	for _, model := range []string{"fake/a", "claude/a"} {
		r := apptest.New(t, apptest.Setup{Config: fmt.Sprintf(`agents: {defaults: {model: {primary: %q}, memoryInPrompt: true}}`, model)})
		r.Write("MEMORY.md", "likes plums\n")
		r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
			if req.Fresh() == "" {
				return fakemodel.Reply{Text: "noted <b> & done"}
			}
			return call("write", `{ "path": "MEMORY.md", "content": "likes <quince>\n", "append": true }`)
		})
		for turn := range 4 {
			if turn == 2 {
				r.Restart()
			}
			if r.Say(fmt.Sprint("turn ", turn)); breaks(r) != "" {
				t.Errorf("%s, turn %d: %s", model, turn, breaks(r))
			}
		}
		extends(t, r.Model.Requests())
		if system := r.Model.LastRequest().System; !strings.Contains(system, "likes plums") || strings.Contains(system, "quince") {
			t.Errorf("MEMORY.md is not as it was at the start:\n%s", system)
		}
		r.Say("/new")
		if r.Say("hello"); !strings.Contains(r.Model.LastRequest().System, "quince") {
			t.Error("a new conversation has the old MEMORY.md")
		}
	}
}

func TestABreakInThePrefixHasItsReason(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {compaction: {memoryFlush: {enabled: false}}}}`})
	r.Say("one")
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() { r.Write("SOUL.md", "Be terse.") }, "SOUL.md"},
		{func() { r.Say("/model claude/b") }, "the model changed from fake/a to claude/b"},
		{func() { r.Say("/think high") }, "thinking level"},
		{func() { r.Say("/compact") }, "compacted"},
		{func() { r.App.Reconfigure(r.Config(`tools: {deny: ["grep"]}`)) }, "the tools changed (grep)"},
	} {
		step.change()
		if r.Say("again"); !strings.Contains(breaks(r), step.want) {
			t.Errorf("got %q, want %q", breaks(r), step.want)
		}
		if r.Say("and again"); breaks(r) != "" {
			t.Errorf("after %q it broke again: %s", step.want, breaks(r))
		}
	}
}

func TestOldResultsArePrunedOnlyWhenTheCacheIsLost(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Write("big.txt", strings.Repeat("a line that takes up room\n", 1500))
	r.Model.Play(call("read", `{"path":"big.txt"}`), fakemodel.Reply{Text: "ok"})
	for range 4 {
		r.Say("go on")
	}
	extends(t, r.Model.Requests())
	whole := len(r.Model.LastRequest().Results()[0])
	r.Say("/model fake/b")
	r.Say("go on")
	if pruned := len(r.Model.LastRequest().Results()[0]); whole < 30_000 || pruned > 3000 || !strings.Contains(breaks(r), "stubs") {
		t.Errorf("the result went from %d to %d bytes: %s", whole, pruned, breaks(r))
	}
}

func TestThePrefixHoldsAsTimePasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []llm.Request
		r := apptest.New(t, apptest.Setup{App: app.Options{Provider: apptest.Provider(func(_ context.Context, req llm.Request) (llm.Message, error) {
			req.Messages = slices.Clone(req.Messages)
			asked = append(asked, req)
			return apptest.Text("noted"), nil
		})}})
		r.Say("what time is it?")
		for i, pause := range []time.Duration{time.Minute, 25 * time.Hour} {
			time.Sleep(pause)
			r.Say("and now?")
			before, after := asked[i], asked[i+1]
			if after.System != before.System || !reflect.DeepEqual(after.Tools, before.Tools) ||
				!reflect.DeepEqual(after.Messages[:len(before.Messages)], before.Messages) {
				t.Errorf("after %v the request begins differently: %s", pause, breaks(r))
			}
			if newest := after.Messages[len(after.Messages)-1].Text(); !strings.Contains(newest, time.Now().Format("2006-01-02 15:04")) {
				t.Errorf("after %v the newest message lacks the time: %q", pause, newest)
			}
		}
	})
}

func TestTheDefaultRequestIsSmall(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Must(os.Remove(r.Workspace)) // so that it is made again, with the starter files
	r.Say("Say hello")
	if req := r.Model.LastRequest(); len(req.Body) > 16_000 || !strings.Contains(req.System, "BOOTSTRAP.md") {
		t.Errorf("%d bytes, with this prompt:\n%s", len(req.Body), req.System)
	}
}

func TestACutIsToldToTheModelAndOnceToTheOwner(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {bootstrapMaxChars: 100}}`})
	r.Write("AGENTS.md", strings.Repeat("x", 350))
	first, second := r.Say("one"), r.Say("two")
	if len(first.Notices) != 1 || !strings.Contains(first.Notices[0], "250 of its 350") || len(second.Notices) != 0 {
		t.Errorf("notices: %q, then %q", first.Notices, second.Notices)
	}
	check.Contains(t, r.Model.LastRequest().System, "AGENTS.md was cut")
}

func TestPrivateNotesStayOutOfGroupsAndGuestsSessions(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {memoryInPrompt: true}}`})
	r.Write("USER.md", "private-user")
	r.Write("MEMORY.md", "private-memory passport")
	r.Write("SOUL.md", "public-soul")
	group, guest := apptest.Input("hello"), apptest.Input("hello")
	group.SessionKey = "agent:main:telegram:group:5"
	guest.SessionKey, guest.From = "agent:main:telegram:direct:7", work.Sender{Channel: "telegram", ID: "7"}
	for _, in := range []work.Input{group, guest} {
		r.Model.Play(call("memory_search", `{"query":"passport"}`), fakemodel.Reply{Text: "ok"})
		r.Turn(in)
		if body := string(r.Model.LastRequest().Body); strings.Contains(body, "private-") || !strings.Contains(body, "public-soul") {
			t.Errorf("%s was sent %s", in.SessionKey, body)
		}
	}
	if r.Say("hello"); strings.Count(r.Model.LastRequest().System, "private-") != 2 {
		t.Error("the owner's own prompt lacks the notes")
	}
}

func TestPromptModesAndAnAdditionLastForOneRun(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Write("SOUL.md", "mark-soul")
	in := apptest.Input("hello")
	in.Options = work.Options{PromptMode: "Minimal", System: "mark-extra"}
	r.Turn(in)
	if system := r.Model.LastRequest().System; strings.Contains(system, "mark-soul") || strings.Contains(system, "<available_skills>") || !strings.HasSuffix(system, "mark-extra") {
		t.Error(system)
	}
	if r.Say("hello"); strings.Contains(r.Model.LastRequest().System, "mark-extra") || !strings.Contains(r.Model.LastRequest().System, "mark-soul") {
		t.Error(r.Model.LastRequest().System)
	}
}

func TestTheTurnBeforeACompactionCanOnlyAppendToNotes(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Write("MEMORY.md", "old fact\n")
	r.Write("code.py", "print(1)\n")
	r.Say("my cat is called Mochi")
	r.Say("thanks")
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		if len(req.Tools) == 0 {
			return fakemodel.Reply{Text: "the summary"}
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{
			{Name: "write", Args: `{"path":"MEMORY.md","content":"cat: Mochi"}`},
			{Name: "write", Args: `{"path":"code.py","content":"gone","append":true}`},
			{Name: "exec", Args: `{"command":"echo x > ran"}`},
		}}
	})
	if o := r.Say("/compact"); o.Compaction == nil || len(o.Notices) != 1 {
		t.Fatalf("%+v", o)
	}
	if r.Read("MEMORY.md") != "old fact\ncat: Mochi\n" || r.Read("code.py") != "print(1)\n" || r.Read("ran") != "" {
		t.Errorf("MEMORY.md %q, code.py %q, ran %q", r.Read("MEMORY.md"), r.Read("code.py"), r.Read("ran"))
	}
	if flush := r.Model.Requests()[2]; flush.System != r.Model.Requests()[1].System || !strings.Contains(flush.Said(), "Mochi") {
		t.Errorf("the turn did not extend the conversation: %s", flush.Body)
	}
}

func TestSkillsAreCommandsAndTheirVariablesStayInTheirRun(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `skills: {entries: {tide: {env: {TIDE_PORT: "brest"}}}}, agents: {list: [{id: "main"}, {id: "other"}]}`})
	r.Say("before the skills exist")
	r.Write("skills/tide/SKILL.md", "---\nname: tide\ndescription: Use when: tides\n---\nBODY-OF-TIDE")
	r.Write("skills/sh/SKILL.md", "---\nname: sh\ndescription: Run it\ncommand-dispatch: tool\ncommand-tool: exec\n---\n")
	if r.Say("hello"); !strings.Contains(r.Model.LastRequest().System, "<name>tide</name>") || strings.Contains(r.Model.LastRequest().System, "BODY-OF") {
		t.Error(r.Model.LastRequest().System)
	}
	for _, line := range []string{"/tide at noon", "/skill tide at noon"} {
		if r.Say(line); !strings.Contains(r.Model.LastRequest().Fresh(), "BODY-OF-TIDE") || !strings.Contains(r.Model.LastRequest().Fresh(), "at noon") {
			t.Errorf("%s sent %q", line, r.Model.LastRequest().Fresh())
		}
	}
	asked := len(r.Model.Requests())
	if o := r.Say("/sh echo port=$TIDE_PORT"); !strings.Contains(o.Reply, "port=brest") || len(r.Model.Requests()) != asked {
		t.Errorf("%+v", o)
	}

	r.Model.Play(call("exec", `{"command":"echo port=$TIDE_PORT."}`), fakemodel.Reply{Text: "ok"})
	other := apptest.Input("go")
	other.SessionKey = "agent:other:main"
	if r.Turn(other); !slices.ContainsFunc(r.Model.LastRequest().Results(), func(s string) bool { return strings.Contains(s, "port=.") }) {
		t.Errorf("an agent without the skill got %q", r.Model.LastRequest().Results())
	}
}

func TestTheRequestIsSmallWithEveryFeatureOn(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `
		tools: {exec: {applyPatch: {allowModels: ["fake/a"]}}, web: {search: {provider: "searxng", baseUrl: "http://search.invalid"}}},
		channels: {telegram: {botToken: "123456:test-token-0123456789", apiRoot: "http://chat.invalid", allowFrom: ["1"]}}`})
	r.Must(os.Remove(r.Workspace))
	r.Say("Say hello")
	req := r.Model.LastRequest()
	check.Contains(t, req.Get("tools.#.function.name").Raw, "apply_patch", "browser", "web_search", "message", "cron", "memory_search", "open_result")
	// The test's own folder has a long name, which differs between machines.
	if size := len(strings.ReplaceAll(string(req.Body), r.Env["HOME"], "/home/someone/.chela")); size > 16_000 {
		t.Errorf("%d bytes, with these tools and this prompt:\n%s\n%s", size, req.Get("tools").Raw, req.System)
	}
}
