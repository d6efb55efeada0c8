package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"chela/internal/chat/channelplugin/plugintest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// pluginProcesses lists the processes that run in the folder of an installed plugin.
func (h *home) pluginProcesses(name string) (ids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd") // the pattern is valid
	for _, link := range links {
		if dir, _ := os.Readlink(link); dir == filepath.Join(h.state, "plugins", name) {
			id, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			ids = append(ids, id)
		}
	}
	return ids
}

// writeAs sends a file to the example channel, whole.
func (h *home) writeAs(person, name, text string) {
	h.write("chat/"+person+"/in/.draft", text)
	check.Must(h, os.Rename(filepath.Join(h.dir, "chat", person, "in/.draft"), filepath.Join(h.dir, "chat", person, "in", name)))
}

// awaitReply returns all that the example channel has written to a person, once that holds want.
func (h *home) awaitReply(person, want string) (all string) {
	h.Helper()
	check.Eventually(h, fmt.Sprintf("%q for %s", want, person), func() bool {
		files, _ := filepath.Glob(filepath.Join(h.dir, "chat", person, "out/*")) // the pattern is valid
		all = ""
		for _, file := range files {
			all += check.ReadIfAny(file) + "\n"
		}
		return strings.Contains(all, want)
	})
	return all
}

func (h *home) awaitChannels(want string) {
	h.Helper()
	check.Eventually(h, fmt.Sprintf("the state %q", want), func() bool { return strings.Contains(h.ok("channels", "status"), want) })
}

func TestTheExampleChannelKeepsThePromisesThroughCrashes(t *testing.T) {
	plugintest.NeedPython(t)
	h := newHome(t)
	example, err := filepath.Abs("../../examples/plugins/folderchat")
	check.Must(h, err)
	h.write(".chela/chela.json", `{tools: {exec: {mode: "ask"}}, agents: {defaults: {sandbox: {mode: "off"}}}, messages: {queue: {debounceMs: 0}}}`)
	h.write("chat/ada/in/.keep", "")
	check.Contains(h, h.ok("plugins", "install", example), "channel folder")
	onboard := []string{"onboard", "--auth-choice", "skip", "--skip-search", "--channel", "folder", "--channel-set", "allowFrom=ada"}
	check.Contains(h, h.fails(1, onboard...), "--channel-set path=VALUE")
	check.Contains(h, h.fails(1, append(onboard, "--channel-set", "path=/no/such/folder")...), "there is no folder")
	check.Contains(h, h.ok(append(onboard, "--channel-set", "path="+filepath.Join(h.dir, "chat"))...), "folder chat")
	check.Contains(h, h.ok("message", "send", "-m", "**No gateway** yet"), "Sent to folder")
	h.awaitReply("ada", "No gateway yet")
	check.Equal(h, len(h.pluginProcesses("folderchat")), 0, "processes after a one-shot command")

	stop := h.startGateway()
	h.writeAs("eve", "hello.txt", "let me in")
	h.awaitReply("eve", "chela pairing approve folder")
	h.model.Play(execReply("echo approved > proof"), fakemodel.Reply{Text: "I ran it."})
	h.writeAs("ada", "notes.md", "the ferry leaves at six")
	_, id, _ := strings.Cut(h.awaitReply("ada", "/approve "), "/approve ")
	check.Contains(h, fmt.Sprint(h.model.LastRequest()), "notes.md")

	check.Must(h, syscall.Kill(h.pluginProcesses("folderchat")[0], syscall.SIGKILL))
	h.writeAs("ada", "yes.txt", "/approve "+strings.Fields(id)[0]+" allow-once")
	h.awaitReply("ada", "I ran it.")
	check.Equal(h, h.read(".chela/workspace/proof"), "approved\n")
	check.Contains(h, h.ok("channels", "status"), "folder: connected", "plugin: folderchat 1.0.0", "signal: killed")

	h.model.Play(fakemodel.Reply{Hang: true}, fakemodel.Reply{Text: "Still here."})
	h.writeAs("ada", "again.txt", "are you there?")
	h.awaitRequests(3)
	check.Must(h, syscall.Kill(h.pluginProcesses("folderchat")[0], syscall.SIGSTOP)) // it cannot end by itself now
	stop()
	check.Eventually(h, "the plugin to end with the gateway", func() bool { return len(h.pluginProcesses("folderchat")) == 0 })
	h.startGateway()
	check.Equal(h, strings.Count(h.awaitReply("ada", "Still here."), "Still here."), 1)
	check.Equal(h, len(h.model.Requests()), 4)
}

func TestOnboardLinksAPhoneWithoutAGateway(t *testing.T) {
	h := newHome(t)
	phone := plugintest.Install(t, h.state, "whatsapp")
	term := h.openTerminal("onboard", "--auth-choice", "skip", "--channel", "whatsapp", "--timezone", "UTC", "--if-no-sandbox", "off",
		"--skip-search", "--skip-memory", "--skip-daemon")
	term.types("", "Whose number is it?", "Number")
	term.types("\n", "█", "Linked devices")
	phone.Accept(t, "+15550100")
	term.types("", "whatsapp is linked to +15550100")
	term.exits(0)
	check.Contains(h, h.ok("channels", "status"), "owner: +15550100")
	check.Contains(h, h.ok("channels", "logout"), "signed out")
	check.Contains(h, h.ok("channels", "status"), "owner: nobody yet")
	check.Equal(h, len(h.pluginProcesses("whatsapp")), 0)
}

func TestLoginBorrowsTheGatewaysConnection(t *testing.T) {
	h := newHome(t)
	phone := plugintest.Install(t, h.state, "whatsapp")
	h.write(".chela/chela.json", `{channels: {whatsapp: {enabled: true}}}`)
	h.startGateway()
	h.awaitChannels("not linked; run `chela channels login whatsapp`")
	doctor, _ := h.start(nil, "doctor").exits(1)
	check.Contains(h, doctor, "whatsapp is not linked to a phone", "chela channels login whatsapp")

	login := func(shown string, args ...string) *process {
		p := h.start(nil, append([]string{"channels", "login"}, args...)...)
		check.Eventually(h, "a code", func() bool { return strings.Contains(p.stderr.String(), shown) })
		return p
	}
	replaced := login("█")
	interrupted := login("█", "whatsapp")
	replaced.exits(1)
	check.Must(h, interrupted.Process.Signal(os.Interrupt))
	interrupted.exits(130)

	typed := login("ABCD-0100", "--channel", "WhatsApp", "--phone", "+15550100")
	phone.Accept(t, "+15550100")
	stdout, _ := typed.exits(0)
	check.Contains(h, stdout, "whatsapp is linked to +15550100")
	h.awaitChannels("whatsapp: connected")
	check.Equal(h, len(h.pluginProcesses("whatsapp")), 1)
	h.ok("channels", "logout", "whatsapp")
	h.awaitChannels("not linked")
}

func TestALinkFollowsTheSettingsThatWereJustSaved(t *testing.T) {
	h := newHome(t)
	phone := plugintest.Install(t, h.state, "whatsapp")
	h.write(".chela/chela.json", `{channels: {whatsapp: {enabled: true}}}`)
	h.startGateway()
	h.awaitChannels("not linked")
	p := h.start(nil, "channels", "login")
	check.Eventually(h, "a code", func() bool { return strings.Contains(p.stderr.String(), "█") })
	h.ok("config", "set", "channels.whatsapp.allowFrom", "+15550199") // the gateway replaces the plugin's process
	check.Eventually(h, "a new code", func() bool { return strings.Count(p.stderr.String(), "Scan this code") == 2 })
	phone.Accept(t, "+15550100")
	p.exits(0)
	check.Contains(h, h.ok("pairing", "list"), "+15550100")

	// The number is now the agent's own, so it must not stay the owner, whether or not the gateway has loaded that yet.
	h.write(".chela/chela.json", `{gateway: {reload: {mode: "off"}}, channels: {whatsapp: {selfChatMode: false}}}`)
	h.ok("channels", "login")
	check.Omits(h, h.ok("pairing", "list"), "+15550100")
}

func TestSigningOneAccountOutLeavesTheOwnerOfAnother(t *testing.T) {
	h := newHome(t)
	phone := plugintest.Install(t, h.state, "whatsapp")
	h.write(".chela/chela.json", `{channels: {whatsapp: {accounts: {home: {}, work: {}}}}}`)
	for _, account := range []string{"home", "work"} {
		phone.Accept(t, "+15550100")
		h.ok("channels", "login", "--account", account)
	}
	h.ok("channels", "logout", "--account", "home")
	check.Contains(h, h.ok("channels", "status"), "owner: nobody yet", "owner: +15550100")
}
