package app_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestRightsComeFromTheSender(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `tools: {deny: ["glob"], toolSearch: false, subagents: {tools: {deny: ["grep"]}}, toolsBySender: {
		"channel:Telegram:1": {alsoAllow: ["read", "glob", "grep", "gateway"]}, "2": {deny: ["group:web"]}, guests: {alsoAllow: ["edit"]}}}`})
	friend := work.Sender{Channel: "telegram", ID: "1"}
	for want, in := range map[string]work.Input{
		"grep read web_fetch": {From: friend},
		"read web_fetch":      {From: friend, Lane: work.Nested},
		"read":                {From: friend, Options: work.Options{Tools: work.ToolFilter{Ceiling: []string{"read", "exec"}}}},
		"edit web_fetch":      {From: work.Sender{Channel: "slack", ID: "1"}},
		"":                    {From: work.Sender{Channel: "slack", ID: "2"}},
		"exec":                {From: work.Sender{Owner: true}, Options: work.Options{Tools: work.ToolFilter{Simple: true, Deny: []string{"READ"}, DenyPrefix: []string{"ED"}}}},
	} {
		s, err := r.App.Reports.Surface(t.Context(), in)
		r.Must(err)
		var names []string
		for _, e := range s.Tools {
			names = append(names, e.Name)
		}
		check.Equal(t, strings.Join(names, " "), want)
	}
	in := apptest.Input("go")
	in.From.Owner, in.Call = false, &tool.Call{Name: "bash", Arguments: json.RawMessage(`{"command":"true"}`)}
	if outcome, _ := r.Turn(in); !strings.Contains(outcome.Error, "the sender is a guest") {
		t.Errorf("%+v", outcome)
	}
}

func TestRouteFindsWhatAPromptIsAbout(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	s, err := r.App.Reports.Surface(t.Context(), apptest.Input(""))
	r.Must(err)
	for prompt, want := range map[string]string{ // labelled by a model
		"run the unit tests": "exec", "fix the typo in the README": "edit", "what did we decide last time?": "memory_search",
		"summarise https://example.com/post": "web_fetch", "how much have I spent": "/usage", "restart yourself": "gateway", "please /compact now": "/compact",
		"帮我运行一下测试": "exec", "把标题改成中文": "edit", "这个网页讲了什么": "web_fetch", "你还记得我说过的话吗": "memory_search", "切换模型": "/model", "新建一个文件": "write",
		"搜索文件内容": "grep", "what did I tell you about my dog": "memory_search",
	} {
		name, isCommand := strings.CutPrefix(want, "/")
		matches := s.Route(prompt, 5)
		if i := slices.IndexFunc(matches, func(m api.Match) bool { return m.Kind == "command" == isCommand }); i < 0 || matches[i].Name != name {
			t.Errorf("%s: %v, want %s", prompt, matches, want)
		}
	}
}

func TestGatewayToolChangesOnlyWhatWasApproved(t *testing.T) {
	restarts := 0
	r := apptest.New(t, apptest.Setup{App: app.Options{Restart: func() { restarts++ }}})
	events := r.App.Events.Subscribe("")
	defer events.Close()
	use := func(action, raw string, decision approval.Decision) (shown string, _ work.Outcome) {
		in := apptest.Input("go")
		args, _ := json.Marshal(map[string]string{"action": action, "raw": raw})
		in.CanAsk, in.Call = true, &tool.Call{Name: "gateway", Arguments: args}
		for id := r.Send(in); ; <-events.Ready() {
			batch, _ := events.Take()
			for _, e := range batch {
				if request, ok := e.Approval(); ok {
					shown = request.Command
					r.Must(r.App.Waits.Approve(t.Context(), request.ID, decision, in.From))
				} else if e.Kind == event.End {
					return shown, r.Wait(id)
				}
			}
		}
	}
	level := func() any {
		value, err := config.Get(r.Env, builtin.Registry(), "logging.level")
		r.Must(err)
		return value
	}
	for _, bad := range []string{`deny: ["exce"]`, `allow: ["group:file"]`, `toolsBySender: {"name:Al": {}}`} {
		if shown, o := use("config.patch", `{"logging.level": "warn", tools: {`+bad+`}}`, approval.AllowOnce); shown != "" || !strings.Contains(o.Error, "Nothing was changed") {
			t.Errorf("%s: asked %q, then %+v", bad, shown, o)
		}
	}
	const patch = `{logging: {level: "warn"}, "tools.deny": ["greet"]}`
	if use("config.patch", patch, approval.Deny); level() != "info" {
		t.Error("the config changed without approval")
	}
	if shown, o := use("config.patch", patch, approval.AllowOnce); level() != "warn" || shown != "logging.level: (unset) -> \"warn\"\ntools.deny: (unset) -> [\"greet\"]" {
		t.Errorf("asked %q, then %+v", shown, o)
	}
	use("restart", "", approval.Deny)
	if use("restart", "", approval.AllowOnce); restarts != 1 {
		t.Errorf("%d restarts", restarts)
	}
}

func TestTheOwnerIsToldOnceOfToolsThatTheProviderCannotTake(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	warnings := func(owner bool) (n int) {
		in := apptest.Input("go")
		in.From.Owner = owner
		for i := range 130 {
			in.Options.ClientTools = append(in.Options.ClientTools, llm.ToolSpec{Name: fmt.Sprint("door", i), Schema: json.RawMessage(`{"type":"object"}`)})
		}
		outcome, events := r.Turn(in)
		if outcome.Status != work.OK {
			t.Fatalf("%+v", outcome)
		}
		for _, e := range events {
			if e.Kind == event.Notice && strings.Contains(e.Text, "fake/a: the provider takes 128 tools") {
				n++
			}
		}
		return n
	}
	if guest, first, second := warnings(false), warnings(true), warnings(true); guest != 0 || first != 1 || second != 0 {
		t.Errorf("a guest was told %d times, and the owner %d and then %d", guest, first, second)
	}
}
