//go:build linux

package crashtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const matrixOwner = "@ann:chela.test"

// matrixEnv is the real chela and the real plugin, on a real homeserver where Ann is the owner.
type matrixEnv struct {
	*testEnv
	ann         *matrixUser
	gateway     *process
	bot, direct string
	// gate holds back the answers to messages that say "wait", and pause the second half of those that say "slowly".
	gate, pause chan struct{}
}

// TestRealSynapse is run by `scripts/test-real matrix`.
func TestRealSynapse(t *testing.T) {
	homeserver := os.Getenv("CHELA_TEST_MATRIX_URL")
	if homeserver == "" {
		t.Skip("scripts/test-real matrix runs this")
	}
	m := &matrixEnv{testEnv: newTestEnv(t, t.TempDir(), fakemodel.OpenAI), ann: newMatrixUser(t, homeserver, "ann"), gate: make(chan struct{}), pause: make(chan struct{})}
	m.binary, m.bot = "chela", m.ann.call("register", "bot").Str
	m.model = fakemodel.New(t) // this one records its requests
	m.model.Script(m.answer)
	m.command("config", "set", "models.providers.fake", fmt.Sprintf(`{baseUrl: %q, api: %q, apiKey: "sk-test", models: [{id: "m", contextWindow: 200000}]}`,
		m.model.Model(fakemodel.OpenAI).BaseURL, fakemodel.OpenAI))
	m.command("plugins", "install", os.Getenv("CHELA_TEST_MATRIX_PLUGIN"))
	m.command("config", "set", "channels.matrix", fmt.Sprintf(`{homeserver: %q, userId: %q, password: "a password for tests", allowFrom: [%q]}`, homeserver, m.bot, matrixOwner))
	m.command("config", "set", "messages.queue.mode", "followup")
	m.command("config", "set", "tools.exec.mode", "ask")
	t.Cleanup(func() {
		if t.Failed() && m.gateway != nil {
			t.Log(&m.gateway.output)
		}
	})
	for _, step := range []func(){m.firstMessage, m.files, m.preview, m.approval, m.crashes, m.group, m.thirdMember} {
		step()
	}
	m.end(m.gateway, syscall.SIGTERM)
	m.auditNotes()
}

func (m *matrixEnv) command(args ...string) {
	m.Helper()
	if output, err := m.chela(0, args...).CombinedOutput(); err != nil {
		m.Fatalf("chela %s: %v\n%s", args, err, output)
	}
}

var matrixNote = regexp.MustCompile(`note-\w+`)

// answer is the model. It names the last note that it was given.
func (m *matrixEnv) answer(req fakemodel.Request) fakemodel.Reply {
	notes := append([]string{"none"}, matrixNote.FindAllString(req.Said(), -1)...)
	reply, fresh := fakemodel.Reply{Text: "About **" + notes[len(notes)-1] + "**."}, req.Fresh()
	switch {
	case strings.Contains(fresh, "wait"):
		reply.Gate = m.gate
	case strings.Contains(fresh, "slowly"):
		reply.Text, reply.Pause = reply.Text+strings.Repeat(" And so on.", 20)+" The end.", m.pause
	case strings.Contains(fresh, "attach"):
		reply.Text += "\nMEDIA:notes.txt"
	case strings.Contains(fresh, "touch"):
		reply = fakemodel.Reply{Calls: []fakemodel.Call{{Name: "exec", Args: `{"command": "touch approved"}`}}}
	}
	return reply
}

// firstMessage has the bot write with no gateway, and then be written to in a room that it has not joined yet.
func (m *matrixEnv) firstMessage() {
	m.command("message", "send", "--channel", "matrix", "--message", "unasked")
	var made string
	for room := range m.ann.call("request", "GET", "sync", nil).Get("rooms.invite").Map() {
		made = room
	}
	m.ann.post("join/"+made, object{})
	check.Equal(m, m.ann.await(made, "unasked").Encrypted, true)
	m.ann.say(made, "note-history")

	m.direct = m.ann.createRoom(true, true, m.bot)
	m.ann.say(m.direct, "note-first")
	m.gateway = m.start(0)
	first := m.ann.await(m.direct, "note-first")
	check.Equal(m, []any{first.Encrypted, first.HTML}, []any{true, "About <b>note-first</b>."})

	keys := m.ann.post("keys/query", object{"device_keys": object{m.bot: []string{}}})
	devices := keys.Get("device_keys.*").Map()
	check.Equal(m, len(devices), 1, "the bot's devices")
	for name := range keys.Get("self_signing_keys.*.keys").Map() {
		check.Contains(m, keys.Get("device_keys.*.*.signatures").Raw, name)
		return
	}
	m.Error("the bot has no cross-signing keys")
}

func (m *matrixEnv) files() {
	m.ann.call("send_file", m.direct, "list 行.txt", "from Ann")
	m.ann.say(m.direct, "attach note-file")
	check.Equal(m, m.ann.await(m.direct, "notes.txt").File, "some notes\n")
	saved, _ := filepath.Glob(filepath.Join(m.workspace, "inbox", "*.txt"))
	check.Equal(m, len(saved), 1)
	check.Equal(m, check.ReadFile(m, saved[0]), "from Ann")
}

func (m *matrixEnv) preview() {
	m.ann.say(m.direct, "slowly note-preview")
	preview := m.ann.await(m.direct, "note-preview")
	close(m.pause)
	final := m.ann.await(m.direct, "The end.")
	check.Equal(m, []any{final.ID, final.Edited, final.Encrypted}, []any{preview.ID, true, true})
}

func (m *matrixEnv) approval() {
	m.ann.say(m.direct, "touch note-approval")
	request := m.ann.await(m.direct, "touch approved", func(s seenMessage) bool { return len(s.Reactions) == 3 })
	m.ann.call("send", m.direct, "m.reaction", object{"m.relates_to": object{"rel_type": "m.annotation", "event_id": request.ID, "key": request.Reactions[0]}})
	m.ann.await(m.direct, "note-approval")
	_, err := os.Stat(filepath.Join(m.workspace, "approved"))
	check.Must(m, err)
}

// killPlugin kills the gateway's child that is the plugin, once there is one.
func (m *matrixEnv) killPlugin() {
	check.Must(m, retry(m.Context(), func() error {
		statuses, _ := filepath.Glob("/proc/[0-9]*/status")
		for _, path := range statuses {
			if status := check.ReadIfAny(path); strings.HasPrefix(status, "Name:\tchela-matrix\n") && !strings.Contains(status, "zombie") &&
				strings.Contains(status, fmt.Sprintf("\nPPid:\t%d\n", m.gateway.Process.Pid)) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
				return syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		return os.ErrNotExist
	}))
	m.kills++
}

func (m *matrixEnv) killGateway() {
	m.end(m.gateway, syscall.SIGKILL)
	m.gateway = m.start(0)
}

// crashes ends each process while the model is answering, and then at random moments of receiving and sending.
func (m *matrixEnv) crashes() {
	asked := len(m.model.Requests())
	m.ann.say(m.direct, "wait note-held")
	check.Must(m, m.model.AwaitRequests(m.Context(), asked+1))
	m.killPlugin()
	m.killGateway()
	close(m.gate)
	m.ann.await(m.direct, "note-held")

	random := rand.New(rand.NewPCG(envNumber(m.T, "CHELA_CRASH_SEED", 1), 0))
	for round := range envNumber(m.T, "CHELA_CRASH_KILLS", 8) {
		m.ann.say(m.direct, fmt.Sprintf("note-%da", round))
		m.ann.say(m.direct, fmt.Sprintf("note-%db", round))
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
		[]func(){m.killPlugin, m.killGateway}[round%2]()
		m.ann.say(m.direct, fmt.Sprintf("note-%dc", round))
		m.ann.await(m.direct, fmt.Sprintf("note-%dc", round))
	}
}

// group has a thread, a mention that a limited timeline leaves out, and an upgrade.
func (m *matrixEnv) group() {
	mention := object{"m.mentions": object{"user_ids": []string{m.bot}}}
	room := m.ann.createRoom(false, true, m.ann.call("register", "cy").Str)
	root := m.ann.say(room, "note-before", mention)
	m.ann.post("rooms/"+room+"/invite", object{"user_id": m.bot})
	m.ann.say(room, "bot: note-thread", mention, object{"m.relates_to": object{"rel_type": "m.thread", "event_id": root}})
	reply := m.ann.await(room, "note-thread")
	check.Equal(m, []any{reply.Thread, reply.Encrypted}, []any{root, true})

	m.end(m.gateway, syscall.SIGKILL)
	m.ann.say(room, "bot: note-gap", mention)
	for range 55 {
		m.ann.say(room, "chatter")
	}
	m.gateway = m.start(0)
	m.ann.await(room, "note-gap")
	check.Equal(m, len(m.ann.screen(room)), 2, m.ann.screen(room))

	successor := m.ann.post("rooms/"+room+"/upgrade", object{"new_version": "12"}).Get("replacement_room").Str
	m.ann.post("rooms/"+successor+"/invite", object{"user_id": m.bot})
	m.ann.post("rooms/"+successor+"/invite", object{"user_id": "@cy:chela.test"})
	m.ann.awaitJoin(successor, m.bot)
	m.ann.say(successor, "bot: note-upgraded", mention)
	m.ann.await(successor, "note-upgraded")
	check.Contains(m, m.model.LastRequest().Said(), "note-gap")
}

// thirdMember has a direct room that is not encrypted become a group, which must not show the owner's own session.
func (m *matrixEnv) thirdMember() {
	room := m.ann.createRoom(true, false, m.bot)
	m.ann.say(room, "attach note-plain")
	file := m.ann.await(room, "notes.txt")
	check.Equal(m, []any{file.File, file.Encrypted}, []any{"some notes\n", false})
	m.ann.post("rooms/"+room+"/invite", object{"user_id": "@cy:chela.test"})
	m.ann.say(room, m.bot+" note-public")
	m.ann.await(room, "note-public")
	check.Omits(m, m.model.LastRequest().Said(), "note-plain", "note-first")
	m.command("message", "send", "--channel", "matrix", "--message", "private")
	m.ann.await(m.direct, "private")
}

// auditNotes checks that every message in the direct room made one turn and got one answer, in order.
func (m *matrixEnv) auditNotes() {
	want := []string{"note-first", "note-file", "note-preview", "note-approval", "note-held"}
	for round := range envNumber(m.T, "CHELA_CRASH_KILLS", 8) {
		want = append(want, fmt.Sprintf("note-%da", round), fmt.Sprintf("note-%db", round), fmt.Sprintf("note-%dc", round))
	}
	var answered, asked []string
	for _, shown := range m.ann.screen(m.direct) {
		check.Equal(m, shown.Encrypted, true, shown)
		answered = append(answered, matrixNote.FindAllString(shown.Text, -1)...)
	}
	// The file's own turn names the note before it once more.
	check.Equal(m, answered, slices.Insert(slices.Clone(want), 1, "note-first"))

	s, err := store.Open(m.Context(), m.state, store.Options{})
	check.Must(m, err)
	defer s.Close()
	session, err := s.Session(m.Context(), "agent:main:main")
	check.Must(m, err)
	entries, err := s.LiveEntries(m.Context(), session)
	check.Must(m, err)
	for _, e := range entries {
		if e.Message.Role == "user" {
			asked = append(asked, matrixNote.FindAllString(e.Message.Text(), -1)...)
		}
	}
	check.Equal(m, asked, append(want, "note-plain"))
	m.Logf("%d kills", m.kills)
}
