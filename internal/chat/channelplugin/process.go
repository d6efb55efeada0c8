package channelplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"chela/internal/base/clock"
	"chela/internal/base/oslock"
	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin/protocol"
	"chela/internal/host/child"
	"chela/internal/host/child/rpc"
)

const (
	// cancelGrace is how long a program has to answer a request that was cancelled. After that it counts as stuck, and is ended.
	cancelGrace = 2 * time.Second
	// lockWait is longer than the program of a chela that was killed can live on.
	lockWait  = 3 * time.Second
	pollEvery = 20 * time.Millisecond
)

// ErrBusy means that another process has the account, whose connection and keys cannot be shared.
var ErrBusy = errors.New("another chela process, such as the gateway, is using this account")

// ErrClosed means that the adapter was closed before it had an answer.
var ErrClosed = errors.New("the account was closed, for a shutdown or for new settings")

// Program is a plugin's program, with the settings that every kind of plugin is given.
type Program struct {
	Name    string
	Spec    child.Spec
	Config  map[string]any
	DataDir string
	// Timeout limits the requests that need no network.
	Timeout time.Duration
}

// process is a running Program.
type process struct {
	Program
	peer *rpc.Peer
	lock *oslock.File
}

func (a *Adapter) call(ctx context.Context, method string, params, result any) error {
	p, err := a.start(ctx)
	if err != nil {
		return err
	}
	if err = p.call(ctx, method, params, result); err != nil && a.closed.Load() {
		return ErrClosed
	}
	return err
}

// call makes a request, and turns the program's error into that of an adapter.
func (p *process) call(ctx context.Context, method string, params, result any) error {
	if method == protocol.Initialize || method == protocol.Split {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, p.Timeout, fmt.Errorf("it did not answer %s in %s (timeoutSeconds in its manifest)", method, p.Timeout))
		defer cancel()
	}
	err := p.peer.CallOrCancel(ctx, method, params, result, protocol.Cancel, cancelGrace)
	answer, answered := errors.AsType[rpc.Error](err)
	switch {
	case err == nil:
		return nil
	case !answered:
		return fmt.Errorf("the plugin %s failed: %w", p.Name, err)
	case answer.Code == rpc.ErrNoMethod.Code:
		return channel.Permanent("the plugin %s lacks %s: %w", p.Name, method, rpc.ErrNoMethod)
	}
	var failure protocol.Failure
	if json.Unmarshal([]byte(answer.Data), &failure) != nil {
		return answer
	}
	return failure.Err(answer.Message)
}

func (p *process) end() error {
	p.peer.Close()
	return p.lock.Close()
}

// start returns the account's process, which it starts unless one is running.
func (a *Adapter) start(ctx context.Context) (*process, error) {
	select {
	case a.starting <- struct{}{}:
		defer func() { <-a.starting }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if a.closed.Load() {
		return nil, ErrClosed
	} else if a.running != nil && a.running.peer.Alive() {
		return a.running, nil
	}
	if err := a.endProcess(); err != nil {
		return nil, err
	}
	p, err := a.launch(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.initialize(ctx, p); err != nil {
		return nil, errors.Join(err, p.end())
	}
	a.running = p
	return p, nil
}

func (a *Adapter) launch(ctx context.Context) (*process, error) {
	program, err := a.locate()
	if err != nil {
		return nil, err
	}
	lock, err := lockAccount(ctx, a.account.DataDir)
	if err != nil {
		return nil, err
	}
	// The program holds the lock too. If chela is killed, the next one then waits until the old program has gone.
	program.Spec.StartFunc = func(cmd *exec.Cmd) error {
		lock.ShareWith(cmd)
		return cmd.Start()
	}
	p, downloads := &process{Program: program, lock: lock}, filepath.Join(a.account.DataDir, downloadsFolder)
	if err := errors.Join(os.RemoveAll(downloads), os.Mkdir(downloads, 0o700), os.MkdirAll(program.DataDir, 0o700)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if p.peer, err = rpc.Start(program.Spec, a.handle); err != nil {
		return nil, errors.Join(fmt.Errorf("the plugin %s failed: %w", program.Name, err), lock.Close())
	}
	return p, nil
}

func lockAccount(ctx context.Context, dir string) (*oslock.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := oslock.Open(filepath.Join(dir, ".chela.lock"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	for {
		switch taken, err := lock.TryLock("account"); {
		case taken:
			return lock, nil
		case err != nil:
			return nil, errors.Join(err, lock.Close())
		case !clock.Sleep(ctx, pollEvery):
			return nil, errors.Join(ErrBusy, lock.Close())
		}
	}
}

func (a *Adapter) initialize(ctx context.Context, p *process) error {
	options, err := json.Marshal(a.account.Options)
	if err != nil {
		return err
	}
	var abilities protocol.Abilities
	err = p.call(ctx, protocol.Initialize, protocol.InitializeParams{
		Protocol: protocol.Version, Config: p.Config, DataDir: p.DataDir,
		Account: protocol.Account{
			Channel: a.account.Channel, ID: a.account.ID, DataDir: a.account.DataDir, Credentials: a.account.Credentials,
			Options: options, Settings: a.account.ChannelSettings, Places: a.account.Places,
		},
	}, &abilities)
	if err != nil {
		// The error is never permanent, since a reply must not be given up for what a change of the settings cures.
		return protocol.Failure{NotLinked: errors.Is(err, channel.ErrNotLinked)}.Err(err.Error())
	}
	a.abilities.Store(&abilities)
	return nil
}

// endProcess ends the process, if there is one. The caller holds a.starting.
func (a *Adapter) endProcess() error {
	p := a.running
	if a.running = nil; p == nil {
		return nil
	}
	return p.end()
}

// Close ends the program, and frees the account for another process. It gives the sends in progress a moment to finish,
// since one that is cut off may have arrived, and would be sent again.
func (a *Adapter) Close() error {
	a.closed.Store(true)
	for end := time.Now().Add(cancelGrace); a.sending.Load() > 0 && time.Now().Before(end); {
		time.Sleep(pollEvery)
	}
	a.starting <- struct{}{}
	defer func() { <-a.starting }()
	return a.endProcess()
}
