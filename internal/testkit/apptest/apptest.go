// Package apptest gives a test a whole chela: a state folder of its own, a config that points at a
// scripted model, and an open App.
package apptest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// Key is the API key of the providers in the config.
const Key = "sk-test-0123456789abcdef"

// Main is the whole key of the session that Input writes to.
const Main = "agent:main:main"

// waitTimeout limits each wait, so that a hang fails one test with a message.
const waitTimeout = time.Minute

// base has the provider "fake", over Chat Completions, and "claude", over Anthropic Messages. Each
// has the models a, b and c. The agent uses fake/a.
const base = `{
	models: {mode: "replace", providers: {
		fake: {baseUrl: "%[1]s/v1", apiKey: %[2]q, models: %[3]s},
		claude: {baseUrl: %[1]q, apiKey: %[2]q, api: "anthropic-messages", models: %[3]s},
	}},
	agents: {defaults: {model: {primary: "fake/a"}, userTimezone: "UTC", workspace: %[4]q}},
	messages: {queue: {debounceMs: 0}},
}`

// Setup says how a Rig differs from the default one. The zero value is valid.
type Setup struct {
	// Config is JSON5 members, without the outer braces, that are merged over the base config.
	Config string
	// Window is the context window of every model; 200,000 if zero.
	Window int
	// App adjusts the App. With a Provider in it no server is started, so the rig works under synctest.
	App   app.Options
	Model []fakemodel.Option
}

// Rig is a chela under test. It closes with the test.
type Rig struct {
	testing.TB
	App       *app.App
	DB        *store.Store      // It belongs to App.
	Model     *fakemodel.Server // nil if the Setup named a Provider
	Env       config.Env        // what the config is loaded with
	State     string
	Workspace string // exists and is empty

	setup Setup
}

// New opens a chela in a new folder.
func New(t testing.TB, setup Setup) *Rig {
	t.Helper()
	home := t.TempDir()
	r := &Rig{TB: t, State: filepath.Join(home, "state"), Workspace: filepath.Join(home, "workspace"), setup: setup}
	r.Env = config.Env{"HOME": home, "CHELA_STATE_DIR": r.State, "PATH": config.EnvFrom(os.Environ())["PATH"]}
	url := "http://model.invalid"
	if setup.App.Provider == nil {
		r.Model = fakemodel.New(t, setup.Model...)
		url = r.Model.URL
	}
	if setup.Window == 0 {
		setup.Window = 200_000
	}
	models := fmt.Sprintf(`[{id: "a", %[1]s}, {id: "b", %[1]s}, {id: "c", %[1]s}]`,
		fmt.Sprintf(`contextWindow: %d, reasoning: true, input: ["text", "image"], cost: {input: 1, output: 1}`, setup.Window))
	r.Must(os.MkdirAll(r.Workspace, 0o700))
	r.Must(os.MkdirAll(r.State, 0o700))
	r.Must(os.WriteFile(filepath.Join(r.State, "base.json"), fmt.Appendf(nil, base, url, Key, models, r.Workspace), 0o600))
	r.App, r.DB = r.Open()
	return r
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	check.Must(r, err)
}

// Config writes the config file anew, with members as in Setup.Config, and loads it.
func (r *Rig) Config(members string) *config.Config {
	r.Helper()
	r.setup.Config = members
	r.Must(os.WriteFile(filepath.Join(r.State, "chela.json"), []byte(`{$include: "base.json", `+members+"\n}"), 0o600))
	return LoadConfig(r, r.Env)
}

// LoadConfig loads the config that env leads to, and ends the test if that fails.
func LoadConfig(t testing.TB, env config.Env) *config.Config {
	t.Helper()
	cfg, err := config.Load(env, builtin.Registry())
	check.Must(t, err)
	return cfg
}

// Open opens one more App on the same state folder, as a second process would.
func (r *Rig) Open() (*app.App, *store.Store) {
	r.Helper()
	a, db, err := app.Open(r.Context(), r.Config(r.setup.Config), r.setup.App)
	r.Must(err)
	r.Cleanup(func() { _ = a.Close() }) // the test may have closed it already
	return a, db
}

// Restart closes the App, opens a new one and has it recover.
func (r *Rig) Restart() {
	r.Helper()
	r.Must(r.App.Close())
	r.App, r.DB = r.Open()
	_, err := r.App.Recover(r.Context())
	r.Must(err)
}

// Input is a message from the owner to the main session.
func Input(text string) work.Input {
	return work.Input{SessionKey: Main, Message: llm.UserText(text), From: work.LocalOwner("cli")}
}

// Send submits an input and returns its id.
func (r *Rig) Send(in work.Input) string {
	r.Helper()
	receipt, err := r.App.Turns.Send(r.Context(), in)
	r.Must(err)
	return receipt.ID
}

// Wait returns an input's outcome.
func (r *Rig) Wait(id string) work.Outcome {
	r.Helper()
	ctx, cancel := r.waitContext()
	defer cancel()
	outcome, err := r.App.Turns.Wait(ctx, id)
	r.Must(err)
	return outcome
}

// Say sends Input(text) and returns its outcome.
func (r *Rig) Say(text string) work.Outcome {
	r.Helper()
	return r.Wait(r.Send(Input(text)))
}

// Turn sends an input, and returns its outcome and the events that its session had while it ran.
func (r *Rig) Turn(in work.Input) (work.Outcome, []event.Event) {
	r.Helper()
	ctx, cancel := r.waitContext()
	defer cancel()
	var events []event.Event
	outcome, err := r.App.Turns.Run(ctx, api.TurnRequest{Input: in, OnEvent: func(e event.Event) { events = append(events, e) }})
	r.Must(err)
	return outcome, events
}

// waitContext returns a context that ends after waitTimeout. With an in-memory Provider it has no timeout, since
// synctest reports a hang itself and its clock jumps ahead.
func (r *Rig) waitContext() (context.Context, context.CancelFunc) {
	if r.Model == nil {
		return context.WithCancel(r.Context())
	}
	return context.WithTimeout(r.Context(), waitTimeout)
}

// Entries returns the whole current transcript of the session at a whole key.
func (r *Rig) Entries(key string) []transcript.Entry {
	r.Helper()
	session, err := r.App.Sessions.Get(r.Context(), key)
	r.Must(err)
	entries, err := r.App.Sessions.Entries(r.Context(), api.EntriesRequest{SessionID: session.ID, From: 1, To: session.Entries + 1})
	r.Must(err)
	return entries
}

// Write makes a file in the workspace, with its folders.
func (r *Rig) Write(name, content string) {
	r.Helper()
	check.WriteFile(r, filepath.Join(r.Workspace, name), content)
}

// Read returns a file of the workspace, or "" if there is none.
func (r *Rig) Read(name string) string {
	r.Helper()
	content, err := os.ReadFile(filepath.Join(r.Workspace, name))
	if !os.IsNotExist(err) {
		r.Must(err)
	}
	return string(content)
}
