package browser

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"chela/internal/base/oslock"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/host/child"
	"chela/internal/tools/browser/chrome"
)

// Folder holds the browser's profile and temporary files, in the state folder.
const Folder = "browser"

// Only one browser can use a profile, so the processes of an installation settle who has it through these locks.
const (
	profileLock = "profile" // held by the process whose browser has the profile
	wantedLock  = "wanted"  // held by a process that waits for it, to drive a browser
	personLock  = "person"  // held while a person waits for it or uses it

	scratchPrefix = "scratch-"
	// handoverWait is how long another process gets to end an unused browser.
	handoverWait = 4 * time.Second
)

var errPersonHasIt = errors.New("the owner has the browser open to sign in (`chela browser open`); ask them to close its window, and try again")

type locks struct{ *oslock.File }

func openLocks(state string) (locks, error) {
	if err := os.MkdirAll(filepath.Join(state, Folder), 0o700); err != nil {
		return locks{}, err
	}
	file, err := oslock.Open(filepath.Join(state, Folder+".lock"))
	return locks{file}, err
}

// heldElsewhere reports whether another process holds a lock that this one does not.
func (l locks) heldElsewhere(name string) bool {
	free, err := l.TryShare(name)
	if free {
		l.Unlock(name)
	}
	return !free && err == nil
}

// await takes the profile's lock within limit, and meanwhile holds signal to ask for it.
func (l locks) await(ctx context.Context, signal string, limit time.Duration) (bool, error) {
	for deadline := time.Now().Add(limit); ; {
		_, _ = l.TryLock(signal) // it is tried again in each round, and an error recurs on the next line
		if got, err := l.TryLock(profileLock); got || err != nil || time.Now().After(deadline) {
			return got, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// newScratch makes a folder for one browser's temporary files, and removes those that dead processes left.
func (l locks) newScratch(state string) (string, error) {
	entries, _ := os.ReadDir(filepath.Join(state, Folder)) // if this fails, so does making the folder
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix) && !l.heldElsewhere(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(state, Folder, entry.Name())) // the next start tries again
		}
	}
	name := scratchPrefix + strings.ToLower(rand.Text()[:10])
	if _, err := l.TryLock(name); err != nil {
		return "", err
	}
	dir := filepath.Join(state, Folder, name)
	return dir, os.Mkdir(dir, 0o700)
}

// Find returns the browser that the config leads to.
func Find(cfg *config.Config) (chrome.Program, error) {
	env := child.BasicEnv(cfg.Env.List(), nil)
	for _, name := range []string{"XAUTHORITY", "PROGRAMFILES(X86)", "GTK_IM_MODULE", "XMODIFIERS"} {
		if value := cfg.Env.Get(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	path, err := chrome.Find(cfg.Browser.ExecutablePath, env)
	return chrome.Program{Path: path, Env: env, Profile: filepath.Join(cfg.Paths.State, Folder, "profile"), NoSandbox: cfg.Browser.NoSandbox}, err
}

func hasDisplay(env config.Env) bool {
	return runtime.GOOS == "darwin" || runtime.GOOS == "windows" || env.Get("DISPLAY") != "" || env.Get("WAYLAND_DISPLAY") != ""
}

// OpenWindow shows the profile in an ordinary window, and returns when that has been closed. A process that drives the
// profile gives it up once its current action is done. progress gets a sentence for each step.
func OpenWindow(ctx context.Context, cfg *config.Config, address string, progress func(string)) error {
	u, err := parseAddress(cmp.Or(address, blankPage))
	if err != nil {
		return err
	}
	program, err := Find(cfg)
	if err != nil {
		return err
	}
	if !hasDisplay(cfg.Env) {
		return errors.New("there is no display for a window; run this on the machine's desktop, or connect with `ssh -X`")
	}
	l, err := openLocks(cfg.Paths.State)
	if err != nil {
		return err
	}
	defer l.Close()
	if l.heldElsewhere(personLock) {
		return errors.New("the browser is open already; use that window")
	}
	if l.heldElsewhere(profileLock) {
		progress("The agent's browser is running; it closes once its current action is done.")
	}
	if got, err := l.await(ctx, personLock, time.Minute); !got {
		return cmp.Or(err, errors.New("the agent is still using the browser; try again when its turn has ended"))
	}
	cmd, err := program.Command(ctx, u.String())
	if err != nil {
		return err
	}
	// The output goes to a file, since the browser's helpers would keep a pipe open after it has ended.
	log, err := os.Create(filepath.Join(cfg.Paths.State, Folder, "window.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	if cmd.Stderr = log; cmd.Start() != nil {
		return fmt.Errorf("%s would not start; check browser.executablePath", program.Path)
	}
	progress("Sign in where you want the agent to work, and then quit the browser.")
	if err := cmd.Wait(); err != nil && ctx.Err() == nil {
		output, _ := os.ReadFile(log.Name()) // the error is worth showing without it
		return fmt.Errorf("%s failed (%w): %s", program.Path, err, texts.Line(texts.Tail(texts.DecodeLossy(output), 400), 400))
	}
	return nil
}
