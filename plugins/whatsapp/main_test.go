//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.mau.fi/whatsmeow"

	"chela/internal/chat/channel"
	"chela/internal/chat/channeltest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	fake "chela/plugins/whatsapp/internal/whatsapptest"
)

// TestMain runs the plugin if the test binary was started under the plugin's name. It differs from the released program only in
// whose certificates it trusts.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "chela-whatsapp" {
		os.Exit(m.Run())
	}
	fake.Trust()
	main()
}

// installation is a built chela with the plugin installed, and a fake WhatsApp and a fake model for it.
type installation struct {
	*testing.T
	chela, state string
	whatsapp     *fake.Server
	model        *fakemodel.Server
	log          check.Buffer
}

func install(t *testing.T) *installation {
	n := &installation{T: t, chela: filepath.Join(t.TempDir(), "chela"), state: t.TempDir(), whatsapp: fake.New(t), model: fakemodel.New(t)}
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", n.chela, "./cmd/chela")
	build.Dir = "../.."
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	self, err := os.Executable()
	plugin := filepath.Join(n.state, "plugins", "whatsapp")
	check.WriteFile(t, filepath.Join(plugin, "chela-plugin.json"), check.ReadFile(t, "chela-plugin.json"))
	check.Must(t, err, os.Symlink(self, filepath.Join(plugin, "chela-whatsapp")))
	check.WriteFile(t, filepath.Join(n.state, "chela.json"), fmt.Sprintf(`{
		models: {mode: "replace", providers: {fake: {baseUrl: %q, api: %q, apiKey: "sk-test-0123456789", models: [{id: "m"}]}}},
		agents: {defaults: {model: "fake/m"}}, messages: {queue: {mode: "followup", debounceMs: 0}},
		gateway: {auth: {token: "test-token-0123456789"}},
		channels: {whatsapp: {apiRoot: %q}},
	}`, n.model.Model(fakemodel.OpenAI).BaseURL, fakemodel.OpenAI, n.whatsapp.Account().APIRoot))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.log.String())
		}
	})
	return n
}

func (n *installation) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(n.Context(), n.chela, args...)
	cmd.Env = []string{"HOME=" + n.state, "CHELA_STATE_DIR=" + n.state, "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (n *installation) run(args ...string) string {
	output, _ := n.command(args...).CombinedOutput() // the tests read what it says
	return string(output)
}

// login links by a code, which a test can read more easily than a QR code on a terminal.
func (n *installation) login() {
	cmd, result := n.command("channels", "login", "whatsapp", "--phone", "+1 555 000 0001"), &bytes.Buffer{}
	cmd.Stdout = result
	prompts, err := cmd.StderrPipe()
	check.Must(n, err, cmd.Start())
	for lines := bufio.NewScanner(prompts); lines.Scan(); {
		fmt.Fprintln(&n.log, lines.Text())
		if code := regexp.MustCompile(`\b[1-9A-Z]{4}-[1-9A-Z]{4}\b`).FindString(lines.Text()); code != "" {
			n.whatsapp.Accept(channel.LinkCode{Code: code})
		}
	}
	check.Must(n, cmd.Wait())
	check.Contains(n, result.String(), "linked to +15550000001")
}

// startGateway returns the gateway's process id, and a function that kills it.
func (n *installation) startGateway() (pid int, kill func()) {
	cmd := n.command("gateway", "run", "--port", "0")
	cmd.Stdout, cmd.Stderr = &n.log, &n.log
	check.Must(n, cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() } // it may be dead already
	n.Cleanup(kill)
	return cmd.Process.Pid, kill
}

// pluginOf finds the plugin's process among a gateway's children.
func (n *installation) pluginOf(gateway int) int {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", gateway))
	check.Must(n, err)
	for _, list := range lists {
		for child := range strings.FieldsSeq(check.ReadIfAny(list)) {
			if pid, _ := strconv.Atoi(child); strings.Contains(check.ReadIfAny("/proc/"+child+"/cmdline"), "chela-whatsapp") {
				return pid
			}
		}
	}
	n.Fatal("the gateway has no plugin")
	return 0
}

// hasBuffered reports whether the plugin has decrypted a text and kept it.
func (n *installation) hasBuffered(text string) bool {
	return strings.Contains(check.ReadIfAny(filepath.Join(n.state, "channels/whatsapp/default/device.db-wal")), text)
}

func TestAConversationOnAPersonsOwnNumberSurvivesKills(t *testing.T) {
	n := install(t)
	s, note := n.whatsapp, regexp.MustCompile(`note-\d+`)
	n.model.Script(func(req fakemodel.Request) fakemodel.Reply {
		notes := append([]string{"none"}, note.FindAllString(req.Said(), -1)...)
		return fakemodel.Reply{Text: "**" + notes[len(notes)-1] + "**"}
	})
	var want []string
	write := func() channeltest.Posted {
		text := fmt.Sprint("note-", len(want))
		want = append(want, "[chela] *"+text+"*")
		return channeltest.Posted{Ref: s.Write(fake.Message{From: s.Holder, Body: fake.Text(text)})}
	}
	answered := func() {
		t.Helper()
		check.Eventually(t, "the replies", func() bool { return len(s.Chat(s.Holder.ID())) >= len(want) && s.Waiting() == 0 })
		check.Equal(t, slices.EqualFunc(s.Chat(s.Holder.ID()), want, func(m fake.Shown, text string) bool { return m.Text == text }), true, s.Chat(s.Holder.ID()))
	}

	n.login()
	gateway, kill := n.startGateway()
	s.Write(fake.Message{From: s.Contact, Body: fake.Text("private: from a contact")})
	s.Write(fake.Message{From: s.Holder, Chat: s.Contact.LID, Body: fake.Text("private: to a contact")})
	s.Write(fake.Message{From: s.Holder, Chat: fake.GroupChat(), Body: fake.Text("/status private: in a group")})
	s.Write(fake.Message{From: s.Holder, Body: s.File(whatsmeow.MediaDocument, "plan.txt", "note-0", []byte("the plan"))})
	want = append(want, "[chela] *note-0*")
	answered()
	saved, _ := filepath.Glob(filepath.Join(n.state, "workspace/inbox/*plan.txt")) // only the owner's files go there
	check.Equal(t, len(saved) == 1 && check.ReadFile(t, saved[0]) == "the plan", true, saved)

	// Both die when the ratchet has moved on, so that the message cannot be decrypted again, and chela has not committed it.
	plugin := n.pluginOf(gateway)
	check.Must(t, syscall.Kill(gateway, syscall.SIGSTOP))
	posted := write()
	check.Eventually(t, "the decryption", func() bool { return n.hasBuffered("note-1") })
	check.Must(t, syscall.Kill(plugin, syscall.SIGKILL))
	kill()
	check.Equal(t, s.Acknowledged(posted), false)
	gateway, _ = n.startGateway()
	answered()

	// The plugin dies when the phone has a reply and WhatsApp has not confirmed it, so chela sends it again.
	s.LoseConfirmation()
	write()
	answered()
	check.Must(t, syscall.Kill(n.pluginOf(gateway), syscall.SIGKILL))
	write()
	answered()

	check.Equal(t, len(s.Chat(s.Contact.ID()))+len(s.Chat(fake.Group))+len(s.Signals()), 0, "what others have seen")
	check.Equal(t, len(n.model.Requests()), len(want), "model calls")
	check.Omits(t, n.model.LastRequest().Said()+n.log.String(), "private:", "last year")

	// A number that turns out to be the agent's own must not stay the owner, or reminders would go to the agent itself.
	check.Contains(t, n.run("channels", "status"), "owner: +15550000001")
	n.run("config", "set", "channels.whatsapp.selfChatMode", "false")
	check.Eventually(t, "the new setting", func() bool { return strings.Contains(n.run("channels", "status"), "direct messages: pairing") })
	n.login()
	check.Contains(t, n.run("channels", "status"), "owner: nobody yet")

	s.Refuse(406, 0)
	s.Drop()
	check.Eventually(t, "the ban", func() bool { return strings.Contains(n.run("channels", "status"), "banned this number") })
	check.Contains(t, n.run("doctor"), "banned this number")
}
