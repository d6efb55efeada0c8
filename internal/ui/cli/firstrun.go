package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"chela/internal/api"
	"chela/internal/app/setup"
	"chela/internal/base/atomicfile"
	"chela/internal/config"
	"chela/internal/store"
)

// declinedFile is a file in the state folder that records that the user declined to copy OpenClaw's data.
const declinedFile = "openclaw-declined"

// firstRun runs before a chat. If the user is at a terminal and has no usable model, it sets one up.
func (sys *System) firstRun(ctx context.Context, f *turnFlags) error {
	if !sys.isInteractive() || f.url != "" || f.model != "" || f.address != (api.Address{}) {
		return nil
	}
	return sys.newOnboarding().welcome(ctx, f.target)
}

// welcome asks only the questions that are needed before the agent can reply.
func (o *onboarding) welcome(ctx context.Context, to target) error {
	if err := o.offerMigration(ctx); err != nil {
		return err
	}
	cfg, err := readConfig(o.sys.Env)
	if err != nil || to.remote(cfg) {
		return nil //nolint:nilerr // the chat reports the error, unless a gateway is still running with an earlier config
	}
	agent, running := api.AgentStatus{}, false
	if !to.local {
		agent, running = o.sys.gatewayAgent(ctx, cfg) // The gateway may have a key that this shell lacks.
	}
	if !running {
		if _, err := setup.Current(ctx, cfg); err != nil {
			agent.Problem = err.Error()
		}
	}
	if o.cfg = cfg; agent.Problem == "" {
		return nil
	} else if o.hasChosenModel() || len(cfg.Models.Providers) > 0 {
		o.say("The model cannot be used: %s.\nChoose one now, or leave with Ctrl-C.", agent.Problem)
	} else {
		o.say("Welcome to chela. It needs a model, and then the chat begins.")
	}
	err = o.gatherAndSave(ctx, false, func(ctx context.Context) error {
		if err := o.askModel(ctx); err != nil {
			return err
		}
		if err := o.askTimezone(ctx); err != nil {
			return err
		}
		if err := o.askSandbox(ctx); err != nil {
			return err
		}
		return o.askSearch(ctx)
	})
	if err == nil {
		o.say("Saved in %s. `chela onboard` adds a chat app and the background service.", cfg.Paths.State)
		for _, note := range o.done.Notes {
			o.say("%s", note)
		}
		o.say("")
	}
	return err
}

// offerMigration offers to copy OpenClaw's data if there is any and chela has not been used yet.
func (o *onboarding) offerMigration(ctx context.Context) error {
	paths, err := config.FindPaths(o.sys.Env)
	source := paths.OpenClaw()
	if err != nil || source == "" || !isNew(ctx, paths) {
		return nil //nolint:nilerr // loading the config reports it
	}
	o.say("OpenClaw's data is in %s.\nchela can copy its settings, keys, workspace and conversations, and changes nothing there.", source)
	switch yes, err := o.confirm(ctx, "Copy them now?", true); {
	case err != nil:
		o.say("")
		return errInterrupted
	case yes:
		output := commonFlags{sys: o.sys}
		if err := output.print(o.sys.migrateOpenClaw(ctx, source, false)); err != nil { // The chat starts even if the migration fails.
			o.say("%s\n`chela migrate openclaw` tries again.", err)
		}
		o.say("")
		return ctx.Err()
	}
	o.say("`chela migrate openclaw` does it at any time.\n")
	if err := os.MkdirAll(paths.State, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(paths.State, declinedFile), nil, 0o600)
}

// isNew reports whether there is no config, no declined migration and no session yet. An empty database still counts as
// new, because commands such as `chela status` create one.
func isNew(ctx context.Context, paths config.Paths) bool {
	for _, path := range []string{paths.Config, filepath.Join(paths.State, declinedFile)} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	sessions := 0
	err := store.Inspect(ctx, paths.State, func(s store.ReadOnly) (err error) {
		_, sessions, err = s.Sessions(ctx, store.SessionFilter{Limit: 1, Archived: true})
		return err
	})
	return errors.Is(err, fs.ErrNotExist) || err == nil && sessions == 0
}
