package isolate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"chela/internal/testkit/check"
)

var testJob = Job{Name: "chela-test-job", Convert: func(input []byte, args []string) ([]byte, error) {
	switch args[0] {
	case "refuse":
		return nil, errors.New("this is no picture")
	case "panic":
		panic("a decoder's bug")
	case "environment":
		return []byte(strings.Join(os.Environ(), " ")), nil
	case "grow":
		for held := [][]byte{}; ; held = append(held, bytes.Repeat([]byte{1}, 1<<20)) {
			_ = held
		}
	case "spin":
		for n := 0; ; n++ {
			_ = fmt.Sprint(n)
		}
	}
	return bytes.ToUpper(input), nil
}}

// callJob keeps a connection to the test open for as long as its process lasts.
var callJob = Job{Name: "chela-test-call", Unconfined: true, Convert: func(_ []byte, args []string) ([]byte, error) {
	conn, err := net.Dial("tcp", args[0])
	if err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}}

// reachJob reports which of a file, a new file, a listener and a program it can reach.
var reachJob = Job{Name: "chela-test-reach", Load: func(folder string, args []string) (func([]byte) ([]byte, error), error) {
	loaded, err := os.ReadFile(filepath.Join(folder, "loaded"))
	return func([]byte) ([]byte, error) {
		_, read := os.ReadFile(args[0])
		_, dial := net.Dial("tcp", args[1])
		for name, err := range map[string]error{
			"read": read, "write": os.WriteFile(args[0]+".new", nil, 0o600), "remove": os.Remove(args[0]), "dial": dial, "run": exec.Command("/bin/sh", "-c", ":").Run(),
		} {
			if err == nil {
				loaded = append(loaded, " "+name...)
			}
		}
		return loaded, nil
	}, err
}}

var roomy = Limits{CPU: time.Minute, Memory: 64 << 20, Output: 2 << 20}

func TestMain(m *testing.M) {
	testJob.Serve()
	callJob.Serve()
	reachJob.Serve()
	if address := os.Getenv("ISOLATE_TEST_PARENT"); address != "" {
		_, _ = callJob.Run(context.Background(), make(Queue, 1), roomy, nil, address)
		return
	}
	os.Exit(m.Run())
}

func TestWhatAChildReturns(t *testing.T) {
	t.Setenv("SOME_KEY", "secret")
	queue, large := make(Queue, 1), strings.Repeat("a\n", 1<<19)
	if got, err := testJob.Run(t.Context(), queue, roomy, []byte(large), "upper"); err != nil || string(got) != strings.ToUpper(large) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	if got, err := testJob.Run(t.Context(), queue, roomy, nil, "environment"); err != nil || strings.Contains(string(got), "secret") {
		t.Errorf("the environment is %q, %v", got, err)
	}
	for task, want := range map[string]string{"refuse": "this is no picture", "panic": "the process that converts it failed: exit status 2"} {
		if _, err := testJob.Run(t.Context(), queue, roomy, nil, task); err == nil || err.Error() != want {
			t.Errorf("%s: %v", task, err)
		}
	}
}

func TestEachLimitEndsTheChild(t *testing.T) {
	for task, limits := range map[string]Limits{
		"spin":  {CPU: 100 * time.Millisecond, Memory: 1 << 30},
		"grow":  roomy,
		"upper": {CPU: time.Minute, Memory: 1 << 30, Output: 1000},
	} {
		_, err := testJob.Run(t.Context(), make(Queue, 1), limits, make([]byte, 1<<20), task)
		check.ErrorIs(t, err, ErrLimit, task)
	}
}

// expectCall returns an address, and a function that waits for a child to call it.
func expectCall(t *testing.T) (string, func() net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String(), func() net.Conn {
		conn, err := listener.Accept()
		check.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func expectEnd(t *testing.T, child net.Conn) {
	_ = child.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(child); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the child is still running")
	}
}

func TestAContextEndsTheChildAndTheWaitForAPlace(t *testing.T) {
	address, called := expectCall(t)
	ctx, cancel := context.WithCancel(t.Context())
	queue, ended := make(Queue, 1), make(chan error)
	go func() {
		_, err := callJob.Run(ctx, queue, roomy, nil, address)
		ended <- err
	}()
	child := called()
	impatient, stop := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer stop()
	_, err := testJob.Run(impatient, queue, roomy, nil, "upper")
	check.ErrorIs(t, err, context.DeadlineExceeded, "a second conversion did not wait")
	cancel()
	check.ErrorIs(t, <-ended, context.Canceled)
	expectEnd(t, child)
}

func TestAChildEndsWithItsParent(t *testing.T) {
	address, called := expectCall(t)
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "ISOLATE_TEST_PARENT="+address)
	check.Must(t, parent.Start())
	child := called()
	_, _ = parent.Process.Kill(), parent.Wait()
	expectEnd(t, child)
}

func TestAChildReachesNothingOnceItHasLoaded(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("this system has no confinement")
	}
	limits, private := roomy, filepath.Join(t.TempDir(), "private")
	limits.Folder = t.TempDir()
	check.Must(t, os.WriteFile(filepath.Join(limits.Folder, "loaded"), []byte("reached:"), 0o600))
	check.Must(t, os.WriteFile(private, nil, 0o600))
	address, _ := expectCall(t)
	if got, err := reachJob.Run(t.Context(), make(Queue, 1), limits, nil, private, address); err != nil || string(got) != "reached:" {
		t.Errorf("got %q, %v", got, err)
	}
}
