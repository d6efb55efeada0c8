//go:build linux

package crashtest

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"chela/internal/fakemodel"
)

const namespaceVariable = "CHELA_CRASH_IN_NAMESPACE"

// inNamespace runs the test again where it may mount, and where its mounts end with it.
func inNamespace(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), namespaceVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch out, err := cmd.CombinedOutput(); {
	case cmd.ProcessState == nil, err == nil && strings.Contains(string(out), "--- SKIP"):
		t.Skipf("mounting is not allowed here: %v %s", err, out)
	case err != nil:
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	if os.Getenv(namespaceVariable) == "" {
		inNamespace(t)
		return
	}
	state := t.TempDir()
	if err := syscall.Mount("tmpfs", state, "tmpfs", 0, "size=20m,mode=0700"); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(state, syscall.MNT_DETACH) })
	w := newWorld(t, state, fakemodel.OpenAI)
	filler, err := os.Create(filepath.Join(state, "filler"))
	w.must(err)
	defer filler.Close()
	fill := func() {
		if _, err := filler.Write(make([]byte, 20<<20)); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
	}
	gate := make(chan struct{})
	w.model.Script(func(req fakemodel.Request) fakemodel.Reply {
		reply := w.script(req)
		if reply.Gate = gate; strings.Contains(req.Fresh(), "main/2 ") {
			reply.Text = strings.Repeat("x", 2<<20) // more than the reserve and the log have room for
		}
		return reply
	})
	p, u, late := w.start(0), w.newUser("main"), w.newUser("late")
	w.must(errors.Join(u.say("/queue followup", 0), u.say(act, 0), u.say(talk, 0), w.model.AwaitRequests(t.Context(), 1)))

	fill()
	if err := late.say(talk, 0); err == nil || !strings.Contains(err.Error(), "not accepted") || !strings.Contains(err.Error(), "full") {
		t.Fatalf("a message to a full disk: %v", err)
	}
	if status := w.post(); status != http.StatusInsufficientStorage {
		t.Errorf("a request to a full disk got the status %d", status)
	}
	for range 2 { // the reserve has room for the first turn: its calls, then its reply
		select {
		case gate <- struct{}{}:
		case <-time.After(patience):
			t.Fatal("accepted work did not go on")
		}
	}
	w.must(w.model.AwaitRequests(t.Context(), 3))

	fill()
	close(gate)
	_, refusal, err := u.call("agent.wait", map[string]any{"runId": u.sent[2].id})
	if w.must(err); refusal == nil || !strings.Contains(refusal.Message, "is stored") {
		t.Errorf("a turn that cannot go on: %v", refusal)
	}

	w.must(filler.Truncate(0))
	w.must(retry(t.Context(), u.await))
	w.must(errors.Join(late.say(talk, 0), late.await())) // with the id that was refused
	seen := tally{}
	if w.finish(p, seen, u, late); seen["side effects"] != 1 || late.resends > 0 {
		t.Errorf("seen: %v", seen)
	}
}

// post sends a message over HTTP, and returns the status.
func (w *world) post() int {
	target, err := w.locate()
	w.must(err)
	req, err := http.NewRequestWithContext(w.Context(), http.MethodPost, strings.Replace(target.URL, "ws", "http", 1)+"/v1/chat/completions",
		strings.NewReader(`{"messages": [{"role": "user", "content": "hi"}]}`))
	w.must(err)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	w.must(err)
	defer resp.Body.Close()
	return resp.StatusCode
}
