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
	case "call": // the connection lasts as long as the process does
		conn, _ := net.Dial("tcp", args[1])
		_, _ = conn.Read(make([]byte, 1))
	case "spin":
		for n := 0; ; n++ {
			_ = fmt.Sprint(n)
		}
	}
	return bytes.ToUpper(input), nil
}}

var roomy = Limits{CPU: time.Minute, Memory: 64 << 20, Output: 2 << 20}

func TestMain(m *testing.M) {
	testJob.Serve()
	if address := os.Getenv("ISOLATE_TEST_PARENT"); address != "" {
		_, _ = testJob.Run(context.Background(), make(Queue, 1), roomy, nil, "call", address)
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
		_, err := testJob.Run(ctx, queue, roomy, nil, "call", address)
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
