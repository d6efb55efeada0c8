//go:build linux

package crashtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const patience = time.Minute

// testEnv is a state folder, a workspace and a model, which outlive any number of gateways.
type testEnv struct {
	*testing.T
	home, state, workspace string
	model                  *fakemodel.Server
	binary                 string // chela; this test's own binary unless it is set
	kills                  int
	faulty                 bool // The model fails at times, so a message may fail too.

	seenByModel sync.Map // the ids of the messages that have reached the model
	serial      atomic.Int64
}

const configText = `{
	models: {mode: "replace", providers: {fake: {baseUrl: %q, api: %q, apiKey: "sk-test-0123456789", models: [{id: "m", contextWindow: 16000}]}}},
	agents: {defaults: {model: "fake/m", workspace: %q, maxConcurrent: 3, compaction: {keepRecentTokens: 1500}}},
	messages: {queue: {debounceMs: 2}},
	gateway: {auth: {token: %q}, http: {endpoints: {chatCompletions: {enabled: true}}}},
}`

const token = "crash-test-token-0123456789"

func newTestEnv(t *testing.T, state, api string) *testEnv {
	w := &testEnv{T: t, home: t.TempDir(), state: state, model: fakemodel.New(t, fakemodel.NoRecord)}
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	check.Must(w, err)
	w.workspace = workspace
	w.model.Script(w.script)
	check.WriteFile(w, filepath.Join(workspace, "notes.txt"), "some notes\n")
	check.Must(w, os.WriteFile(filepath.Join(state, "chela.json"), fmt.Appendf(nil, configText, w.model.Model(api).BaseURL, api, workspace, token), 0o600))
	return w
}

// envNumber reads a number from the environment.
func envNumber(t *testing.T, variable string, otherwise uint64) uint64 {
	t.Helper()
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), fmt.Sprint(otherwise)), 10, 31)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return n
}

// The kinds of message, by what they make the model do.
const (
	talk    = "talk"    // reply
	act     = "act"     // two reads side by side, then a command with a side effect
	actMore = "actmore" // two such commands, the first slow
	daemon  = "daemon"  // a command that stays running
)

var (
	tagPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<(\S+) (talk|act|actmore|daemon)>`) })
	effectPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`effect-\d+`) })
)

// script is the model. Each side effect that it asks for writes a line of its own to the ledger, so
// a line that is there twice was repeated by chela.
func (w *testEnv) script(req fakemodel.Request) fakemodel.Reply {
	if len(req.Tools) == 0 {
		return fakemodel.Reply{Text: "a summary"}
	}
	for _, tag := range tagPattern().FindAllStringSubmatch(req.Said(), -1) {
		w.seenByModel.Store(tag[1], true)
	}
	effect := func(rest string) fakemodel.Call {
		return fakemodel.Call{Name: "exec", Args: fmt.Sprintf(`{"command": "echo effect-%d >> ledger%s}`, w.serial.Add(1), rest)}
	}
	kind := talk
	if tags := tagPattern().FindAllStringSubmatch(req.Fresh(), -1); len(tags) > 0 {
		kind = tags[len(tags)-1][2]
	}
	reply := fakemodel.Reply{Text: fmt.Sprint("reply ", w.serial.Add(1))}
	switch read := (fakemodel.Call{Name: "read", Args: `{"path": "notes.txt"}`}); kind {
	case act:
		reply.Calls = []fakemodel.Call{read, read, effect(`"`)}
	case actMore:
		reply.Calls = []fakemodel.Call{effect(`; sleep 0.02"`), effect(`"`)}
	case daemon:
		reply.Calls = []fakemodel.Call{effect(`; sleep 150", "background": true`)}
	}
	return reply
}

// process is one gateway process.
type process struct {
	*exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
}

func (w *testEnv) chela(dieAt int, args ...string) *exec.Cmd {
	w.Helper()
	self, err := os.Executable()
	check.Must(w, err)
	cmd := exec.CommandContext(w.Context(), cmp.Or(w.binary, self), args...)
	cmd.Env = []string{
		"HOME=" + w.home, "CHELA_STATE_DIR=" + w.state, "PATH=" + os.Getenv("PATH"),
		"GORACE=halt_on_error=1 atexit_sleep_ms=0", fmt.Sprint(dieAtVariable, "=", dieAt),
	}
	return cmd
}

func (w *testEnv) start(dieAt int) *process {
	w.Helper()
	p := &process{Cmd: w.chela(dieAt, "gateway", "run", "--port", "0"), ended: make(chan struct{})}
	p.Stdout, p.Stderr, p.SysProcAttr = &p.output, &p.output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check.Must(w, p.Start())
	go func() {
		defer close(p.ended)
		_ = p.Wait() // awaitExit checks how it ended.
	}()
	w.Cleanup(func() { <-p.ended })
	return p
}

// awaitExit waits for a gateway to end by signal, and for its commands to go with it.
func (w *testEnv) awaitExit(p *process, signal syscall.Signal) {
	w.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		_ = p.Process.Signal(syscall.SIGQUIT) // for its stacks
		<-p.ended
	}
	switch status := p.ProcessState.Sys().(syscall.WaitStatus); {
	case signal == syscall.SIGKILL && status.Signal() == signal:
		w.kills++
	case signal == syscall.SIGKILL || !p.ProcessState.Success():
		w.Fatalf("the gateway ended with %v:\n%s", p.ProcessState, &p.output)
	}
	check.Must(w, retry(w.Context(), func() error {
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		for _, link := range links {
			if dir, _ := os.Readlink(link); dir == w.workspace {
				command, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
				return fmt.Errorf("a command was left running: %s", strings.ReplaceAll(string(command), "\x00", " "))
			}
		}
		return nil
	}))
}

func (w *testEnv) end(p *process, signal syscall.Signal) {
	w.Helper()
	_ = p.Process.Signal(signal) // it may be dead already
	w.awaitExit(p, signal)
}

// finish shuts the last gateway down, and audits what is left.
func (w *testEnv) finish(p *process, seen counts, users ...*user) {
	w.Helper()
	for _, u := range users {
		u.disconnect() // Otherwise the gateway would wait for an idle client to answer its close frame.
	}
	w.end(p, syscall.SIGTERM)
	w.audit(seen, users...)
}

// retry tries until it works, and gives up with the last error.
func retry(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(5 * time.Millisecond):
		}
	}
}
