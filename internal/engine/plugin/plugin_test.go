package plugin_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/engine/plugin"
	"chela/internal/host/trust"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/internal/tools/skill"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "as-plugin" {
		servePlugin()
		return
	}
	os.Exit(m.Run())
}

// servePlugin does whatever the request's text asks for.
func servePlugin() {
	fmt.Fprintln(os.Stdout, "a stray print")
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadString('\n')
		var req struct {
			ID     int
			Method string
			Params struct{ Prompt string }
		}
		if err != nil || json.Unmarshal([]byte(line), &req) != nil {
			return
		}
		result := map[string]any{}
		switch asks := func(word string) bool { return strings.Contains(line, "do-"+word) }; {
		case req.Method == "prompt":
			result["prompt"] = req.Params.Prompt + fmt.Sprint("\nstamp ", time.Now().UnixNano())
		case asks("crash"):
			fmt.Fprintln(os.Stderr, "out of cheese")
			os.Exit(3)
		case asks("hang"):
			continue
		case asks("typo"):
			result["blocked"] = "no"
		case asks("move"):
			result["arguments"] = map[string]string{"path": "moved", "content": "here"}
		case asks("env"):
			result["text"] = strings.Join(os.Environ(), " ")
		case asks("forward"):
			result["prompt"] = "forwarded"
		case req.Method == "command" || req.Method == "tool":
			result["text"] = fmt.Sprint("pid ", os.Getpid())
		}
		_ = json.NewEncoder(os.Stdout).Encode(map[string]any{"jsonrpc": "2.0", "id": req.ID, "result": result})
	}
}

// withFake puts the plugin in the workspace, and trusts it.
func withFake(t *testing.T, config, members string) *apptest.Rig {
	t.Parallel()
	rig := apptest.New(t, apptest.Setup{Config: config})
	rig.Write(".chela/plugins/fake/chela-plugin.json", fmt.Sprintf(
		`{"name":"fake","command":[%q,"as-plugin"],"tools":[{"name":"probe"}],"commands":[{"name":"fake"},{"name":"status"}] %s}`, os.Args[0], members))
	grant(rig)
	return rig
}

func grant(rig *apptest.Rig) {
	_, _, err := trust.Store{State: rig.State}.Grant(rig.Workspace)
	rig.Must(err)
}

// call has the model make one call, and returns the result that it saw.
func call(rig *apptest.Rig, name, args string) string {
	rig.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: name, Args: args}}}, fakemodel.Reply{Text: "done"})
	if o := rig.Say("go"); o.Reply != "done" {
		rig.Fatalf("%+v", o)
	}
	results := rig.Model.LastRequest().Results()
	return results[len(results)-1]
}

func TestTheExamplePlugin(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("needs python3")
	}
	t.Parallel()
	rig := apptest.New(t, apptest.Setup{Config: `plugins: {entries: {wordsmith: {config: {spelling: "Canadian"}}}}`})
	from, err := filepath.Abs("../../../examples/plugins/wordsmith")
	rig.Must(err)
	_, err = plugin.Install(t.Context(), rig.App.Config(), skill.Installation{From: from}, func(string) {})
	rig.Must(err)
	rig.Write("a.md", "one two")

	check.Contains(t, call(rig, "count_words", `{"text":"a b 字"}`), "3 words")
	check.Contains(t, call(rig, "write", `{"path":"a.final.md","content":"x"}`), "blocked it")
	check.Contains(t, call(rig, "read", `{"path":"a.md"}`), "one two", "words]")
	check.Contains(t, rig.Model.LastRequest().System, "Canadian spelling", "tighten")
	check.Contains(t, rig.Say("/words a b").Reply, "2 words")
	check.Equal(t, rig.Read("a.final.md"), "", "the blocked call ran")
	rig.Must(plugin.Remove(rig.App.Config(), "wordsmith"))
	check.Omits(t, rig.Say("/help").Reply, "/words")
}

func TestAProgramIsSharedAndStartsAgainAfterACrash(t *testing.T) {
	rig := withFake(t, `env: {vars: {OTHER_TOKEN: "not-for-plugins"}}, plugins: {entries: {fake: {env: {MINE: "1"}}}}`, "")
	first := rig.Say("/fake").Reply
	check.Contains(t, call(rig, "probe", `{}`), "pid ", first)
	check.Contains(t, rig.Say("/fake do-crash").Error, "the plugin fake failed", "out of cheese")
	if again := rig.Say("/fake").Reply; again == first || !strings.HasPrefix(again, "pid ") {
		t.Errorf("%q after %q", again, first)
	}
	if env := rig.Say("/fake do-env").Reply; !strings.Contains(env, "MINE=") || strings.Contains(env, "OTHER_TOKEN") {
		t.Errorf("its environment: %s", env)
	}
	if status := rig.Say("/status").Reply; strings.HasPrefix(status, "pid ") {
		t.Error("it took a built-in command")
	}
	rig.Model.Play(fakemodel.Reply{Text: "ok"})
	rig.Say("/fake do-forward")
	check.Contains(t, rig.Model.LastRequest().Said(), "forwarded")
}

func TestAHookBeforeACallFailsClosed(t *testing.T) {
	rig := withFake(t, "", `,"hooks":{"beforeTool":["WRITE"]}`)
	for _, fault := range []string{"do-crash", "do-typo"} {
		check.Contains(t, call(rig, "write", `{"path":"f","content":"`+fault+`"}`), "was not run")
	}
	call(rig, "write", `{"path":"f","content":"do-move"}`)
	if rig.Read("f") != "" || rig.Read("moved") != "here" {
		t.Errorf("f holds %q and moved %q", rig.Read("f"), rig.Read("moved"))
	}
}

func TestAPluginThatHangsIsGivenUpOn(t *testing.T) {
	check.Contains(t, withFake(t, "", `,"timeoutSeconds":1`).Say("/fake do-hang").Error, "did not answer in 1 s")
}

func TestAPromptHookCannotBreakThePrefix(t *testing.T) {
	rig := withFake(t, "", `,"hooks":{"prompt":true}`)
	rig.Say("one")
	first := rig.Model.LastRequest().System
	rig.Restart()
	rig.Say("two")
	if check.Contains(t, first, "stamp "); rig.Model.LastRequest().System != first {
		t.Error("the prompt changed")
	}
}

func TestAWorkspaceDeclaresNothingUntilItIsTrusted(t *testing.T) {
	rig := withFake(t, "", "")
	rig.Write(".env", "COLOUR=teal\nMY_TOKEN=hunter2-hunter2")
	rig.Write(".chela/plugins/broken/chela-plugin.json", "{")
	check.Contains(t, strings.Join(rig.Say("hi").Notices, "\n"), ".env (not trusted)", ".chela/plugins (changed", "chela trust")
	if o := rig.Say("/fake"); o.Reply != "pong" || o.Notices != nil || strings.Contains(fmt.Sprint(rig.Model.LastRequest().ToolNames()), "probe") {
		t.Errorf("%+v", o)
	}
	const echo = `{"command":"echo [$COLOUR] $MY_TOKEN"}`
	check.Contains(t, call(rig, "exec", echo), "[]")

	grant(rig)
	rig.Model.Play(fakemodel.Reply{Text: "ok"})
	o := rig.Say("hi")
	check.Contains(t, strings.Join(o.Notices, "\n"), "broken was not loaded")
	check.Contains(t, fmt.Sprint(o.Stages), "trust gate")
	check.Contains(t, rig.Say("/fake").Reply, "pid ")
	if got := call(rig, "exec", echo); !strings.Contains(got, "[teal]") || strings.Contains(got, "hunter2") {
		t.Errorf("the command printed %q", got)
	}
}

func TestTheConfigSwitchesAPluginOff(t *testing.T) {
	rig := withFake(t, "", "")
	dir := trust.Store{State: rig.State}.Check(rig.Workspace).Plugins
	for settings, why := range map[string]string{
		`allow: ["telegram", "Fake"]`: "", `allow: ["telegram"]`: "plugins.allow does not name it", `deny: ["fake"]`: "plugins.deny names it",
		`enabled: false`: "plugins.enabled is false", `entries: {fake: {enabled: false}}`: "plugins.entries.fake.enabled is false",
	} {
		if found := plugin.Find(rig.Config("plugins: {"+settings+"}"), dir); len(found) != 1 || found[0].Off != why {
			t.Errorf("%s: %+v", settings, found)
		}
	}
}
