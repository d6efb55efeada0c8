package shell

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"chela/internal/host/child"
)

const (
	killGrace = 300 * time.Millisecond // for the killed to go
	quietTime = 100 * time.Millisecond // of silence, after which output is taken to be complete
)

// job is a command and every process that it starts.
type job struct {
	id, session, script, mark string
	pid                       int
	started                   time.Time
	timeout                   time.Duration
	output                    *output
	input                     *os.File // nil unless it was started in the background
	family                    *child.ProcessTree
	abandon                   func() // nil unless it is confined

	stopOnce sync.Once
	stopping chan struct{}
	stopWhy  string

	// exited closes when the shell has ended and its output is in. Only then may the fields below be read.
	exited    chan struct{}
	state     *os.ProcessState // nil if it would not die
	cause     string           // why we ended it, if we did
	ended     time.Time
	leftovers bool

	gone chan struct{} // closes when no process of it is left
}

func startJob(k *child.Watchdog, spec launch) (*job, error) {
	j := &job{
		id: strings.ToLower(rand.Text()[:6]), session: spec.place.SessionKey, script: spec.script,
		started: time.Now(), timeout: spec.timeout, output: newOutput(spec.place, spec.secrets),
		stopping: make(chan struct{}), exited: make(chan struct{}), gone: make(chan struct{}),
	}
	j.mark = k.EnvMarker(j.id)
	cmd := command(spec, j.mark)
	// With pipes of our own, Wait returns when the shell exits, whoever still holds them.
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer to.Close()
	cmd.Stdout, cmd.Stderr = to, to
	if spec.input {
		var in *os.File
		if in, j.input, err = os.Pipe(); err == nil {
			defer in.Close()
			cmd.Stdin = in
		}
	}
	start := (*exec.Cmd).Start
	if spec.confined != nil {
		start, j.abandon = spec.confined.Start, spec.confined.Cleanup
	}
	if err == nil {
		j.family, err = k.Start(cmd, j.mark, start)
	}
	if err != nil {
		_, _ = from.Close(), j.input.Close()
		return nil, err
	}
	j.pid = cmd.Process.Pid
	go j.supervise(cmd, from)
	return j, nil
}

// stop asks for the job's end. The first reason holds.
func (j *job) stop(why string) {
	j.stopOnce.Do(func() {
		j.stopWhy = why
		close(j.stopping)
	})
}

func (j *job) supervise(cmd *exec.Cmd, from *os.File) {
	limit := time.AfterFunc(j.timeout, func() { j.stop(fmt.Sprintf("timed out after %v and was killed", j.timeout)) })
	drained, waited := make(chan struct{}), make(chan struct{})
	go func() {
		_, _ = io.Copy(j.output, from) // it ends when the pipe does, for whatever reason
		close(drained)
	}()
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		close(waited)
	}()
	select {
	case <-waited:
	case <-j.stopping:
		j.cause = j.stopWhy
		j.family.Terminate()
		select {
		case <-waited:
		case <-time.After(killGrace):
		}
	}
	if closed(waited) {
		j.state = cmd.ProcessState
	}
	j.settle(drained)
	j.ended, j.leftovers = time.Now(), j.cause == "" && j.family.Alive()
	if j.leftovers {
		close(j.exited)
		j.outlast()
		j.settle(drained)
	}
	limit.Stop()
	if j.abandon != nil && closed(j.stopping) {
		j.abandon()
	}
	_, _ = from.Close(), j.input.Close()
	j.output.close()
	j.family.Release()
	close(j.gone)
	if !j.leftovers {
		close(j.exited)
	}
}

// settle waits for the last output, but not for a process that merely holds the pipe.
func (j *job) settle(drained <-chan struct{}) {
	for range 5 {
		before := j.output.progress.Load()
		select {
		case <-drained:
			return
		case <-time.After(quietTime):
		}
		if now := j.output.progress.Load(); now == before && now%2 == 0 {
			return
		}
	}
}

// outlast watches what the shell left running, such as a server started with &.
func (j *job) outlast() {
	for pause := quietTime; j.family.Alive(); pause = min(2*pause, 2*time.Second) {
		select {
		case <-j.stopping:
			j.family.Terminate()
			return
		case <-time.After(pause):
		}
	}
}
