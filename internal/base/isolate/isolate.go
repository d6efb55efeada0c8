// Package isolate converts outside input in a confined child process, under limits on time and memory.
//
// Decoders and parsers cannot be interrupted, and a small crafted input can keep one busy for hours
// or have it take gigabytes. A process can be killed, and its memory goes with it. The child is this
// same program, started under the name of a Job, with no environment. Where the system allows, it can open no
// file and no connection, so an input that exploits a decoder gains nothing.
package isolate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// ErrLimit says that an input needed more time or memory than it was given.
var ErrLimit = errors.New("it takes too much time or memory to convert")

// maxWait limits wall-clock time, for a child that gets too little processor time to reach its CPU limit.
const maxWait = 2 * time.Minute

// Job is a kind of conversion. Its package calls Serve from an init function.
type Job struct {
	// Name is what the child is called in a list of processes. No two jobs share one.
	Name string
	// Convert runs in the child. If it fails, only the text of its error reaches the parent.
	Convert func(input []byte, args []string) ([]byte, error)
	// Load is an alternative to Convert for a job that must read Limits.Folder first. It runs in the child before that
	// gives up its files, and returns the conversion. It must not act on anything that came from outside.
	Load func(folder string, args []string) (convert func(input []byte) ([]byte, error), err error)
	// Unconfined is for a job that takes no outside input, and writes files.
	Unconfined bool
}

// Limits bounds one conversion.
type Limits struct {
	CPU    time.Duration // processor time, so that a busy machine does not change the outcome
	Memory uint64        // bytes
	Output int64         // bytes
	Folder string        // what the job's Load may read
}

// request is the first line of a child's standard input. The input follows it.
type request struct {
	Limits
	Args []string
	Size int
}

// The exit statuses of a child, apart from 0 and the 2 of a panic.
const (
	exitFailed = 3 // standard output holds the error
	exitLimit  = 4
)

// Queue bounds how many conversions run at once, and so the memory that they take together.
type Queue chan struct{}

// Run waits for a place in the queue, and converts input in a child. When ctx ends, it kills the
// child and returns the context's error.
func (j Job) Run(ctx context.Context, queue Queue, limits Limits, input []byte, args ...string) ([]byte, error) {
	select {
	case queue <- struct{}{}:
		defer func() { <-queue }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	bounded, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	output, err := j.run(bounded, request{limits, args, len(input)}, input)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return output, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, ErrLimit), bounded.Err() != nil, exited && (exit.ExitCode() == exitLimit || killed(exit)):
		return nil, ErrLimit
	case exited && exit.ExitCode() == exitFailed:
		return nil, errors.New(string(output))
	}
	return nil, fmt.Errorf("the process that converts it failed: %w", err)
}

func (j Job) run(ctx context.Context, req request, input []byte) ([]byte, error) {
	program, err := executablePath()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Args = []string{j.Name}
	if wrapper := wrapperFor(program, req.Folder); wrapper != nil && !j.Unconfined {
		cmd = exec.CommandContext(ctx, wrapper[0], append(wrapper[1:], program, j.Name)...)
	}
	cmd.Env = []string{}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	// The child reads everything before it writes, and its exit status explains a failed write.
	// Standard input stays open, so that the child sees it end if this process dies.
	_ = json.NewEncoder(stdin).Encode(req)
	_, _ = stdin.Write(input)
	var output bytes.Buffer
	if n, _ := output.ReadFrom(io.LimitReader(stdout, req.Output+1)); n > req.Output {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		return nil, ErrLimit
	}
	return output.Bytes(), cmd.Wait()
}

// executablePath returns a path that starts this program. On Linux the path still works after an
// upgrade has replaced the file.
func executablePath() (string, error) {
	const running = "/proc/self/exe"
	if _, err := os.Lstat(running); err == nil && runtime.GOOS == "linux" {
		return running, nil
	}
	return os.Executable()
}
