package isolate

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// Worker is a kind of confined child that loads a folder once and then answers many requests. It is for work that
// needs much memory, all of which goes back to the system when the child ends. Its package calls Serve from an init
// function.
type Worker[Request, Answer any] struct {
	// Name is what the child is called in a list of processes.
	Name string
	// Load runs in the child before that gives up its files.
	Load func(folder string) (func(Request) Answer, error)
}

// Options says how a worker's child runs.
type Options struct {
	Folder string        // what Load may read
	Idle   time.Duration // how long the child stays without a request
	// Background gives the child one processor, and only the time that other programs leave.
	Background bool
}

// Serve returns at once, unless this process was started as the worker. Then it answers until its input ends, and exits.
func (w Worker[Request, Answer]) Serve() {
	if n := len(os.Args); n != 1 && n != 2 || os.Args[n-1] != w.Name {
		return
	}
	signal.Ignore(os.Interrupt, syscall.SIGTERM) // they go to the whole process group, and the parent decides
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	var options Options
	if in.Decode(&options) != nil {
		syscall.Exit(1)
	}
	if options.Background {
		runtime.GOMAXPROCS(1)
		lowerPriority()
	}
	answer, err := w.Load(options.Folder)
	if err != nil {
		_ = out.Encode(err.Error())
		syscall.Exit(exitFailed)
	}
	confine()
	for err = out.Encode(""); err == nil; {
		var request Request
		if err = in.Decode(&request); err == nil {
			err = out.Encode(answer(request))
		}
	}
	syscall.Exit(0)
}

// Client starts a worker's child when it is needed, and ends it when it is idle. It is safe for concurrent use.
type Client[Request, Answer any] struct {
	name    string
	options Options
	turn    chan struct{} // whoever has filled it may use the fields below
	child   *workerProcess
	idle    *time.Timer
}

type workerProcess struct {
	cmd *exec.Cmd
	in  *gob.Encoder
	out *gob.Decoder
}

// NewClient returns a client that has not started its child yet.
func (w Worker[Request, Answer]) NewClient(options Options) *Client[Request, Answer] {
	return &Client[Request, Answer]{name: w.Name, options: options, turn: make(chan struct{}, 1)}
}

// Call waits for earlier calls, and has the child answer a request. When ctx ends, it kills the child.
func (c *Client[Request, Answer]) Call(ctx context.Context, request Request) (answer Answer, err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return answer, ctx.Err()
	}
	if c.child != nil {
		c.idle.Stop()
		if answer, err = c.ask(ctx, request, false); err == nil || ctx.Err() != nil {
			return answer, err
		}
		// The child may have been killed while it was idle, so a new one gets the request.
	}
	if err := c.start(); err != nil {
		return answer, err
	}
	return c.ask(ctx, request, true)
}

func (c *Client[Request, Answer]) start() error {
	program, err := executablePath()
	if err != nil {
		return err
	}
	cmd := exec.Command(program)
	cmd.Args = []string{c.name}
	if wrapper := wrapperFor(program, c.options.Folder); wrapper != nil {
		cmd = exec.Command(wrapper[0], append(wrapper[1:], program, c.name)...)
	}
	cmd.Env = []string{}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	c.child = &workerProcess{cmd, gob.NewEncoder(stdin), gob.NewDecoder(stdout)}
	return nil
}

func (c *Client[Request, Answer]) ask(ctx context.Context, request Request, first bool) (answer Answer, err error) {
	child := c.child
	defer context.AfterFunc(ctx, func() { _ = child.cmd.Process.Kill() })()
	var loadError string
	if first {
		err = cmp.Or(child.in.Encode(c.options), child.out.Decode(&loadError))
	}
	if err == nil && loadError == "" {
		if err = cmp.Or(child.in.Encode(request), child.out.Decode(&answer)); err == nil {
			c.idle = time.AfterFunc(c.options.Idle, c.Close)
			return answer, nil
		}
	}
	c.stop()
	if loadError != "" {
		return answer, errors.New(loadError)
	}
	return answer, cmp.Or(ctx.Err(), fmt.Errorf("the process %s ended early (%v)", c.name, child.cmd.ProcessState))
}

// Close waits for the call in progress, and ends the child. A later call starts another.
func (c *Client[Request, Answer]) Close() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if c.child != nil {
		c.idle.Stop()
		c.stop()
	}
}

func (c *Client[Request, Answer]) stop() {
	_, _ = c.child.cmd.Process.Kill(), c.child.cmd.Wait()
	c.child = nil
}
