// Package migrate imports an OpenClaw installation into chela's state folder. It only reads the source, and keeps a
// ledger of what it has imported, so that it can be run again at any time.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"chela/internal/api/discovery"
	"chela/internal/app"
	"chela/internal/app/builtin"
	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/store"
	"chela/internal/tools/skill"
)

// Options say what to import, and how.
type Options struct {
	Env config.Env
	Dir string // the absolute path of OpenClaw's state folder; if empty, its usual place
	// DryRun does all the same work on a scratch copy of the database, and writes no file of chela's.
	DryRun bool
	Store  store.Options
}

// ErrNotStarted is wrapped by the error of a migration that could not begin.
var ErrNotStarted = errors.New("nothing was moved")

// defaultDir returns where OpenClaw keeps its state, whether or not there is any.
func defaultDir(env config.Env) string {
	home := cmp.Or(env["HOME"], env["USERPROFILE"])
	ownHome := config.ExpandHome(cmp.Or(env["OPENCLAW_HOME"], home), home)
	if dir := env["OPENCLAW_STATE_DIR"]; dir != "" {
		return config.ExpandHome(dir, ownHome)
	}
	for _, name := range []string{".openclaw", ".moltbot", ".clawdbot"} {
		if dir := filepath.Join(ownHome, name); fspath.Exists(dir) {
			return dir
		}
	}
	return filepath.Join(ownHome, ".openclaw")
}

// database is the part of the store that a migration uses directly.
type database interface {
	ImportNotes(ctx context.Context) (map[string]string, error)
	SaveImportNotes(ctx context.Context, notes map[string]string) error
	ApprovedPairing(ctx context.Context, channel, account, sender string) (store.Pairing, error)
	AddPairing(ctx context.Context, p store.Pairing) error
	Job(ctx context.Context, id string, into any) error
	TranscriptLength(ctx context.Context, transcriptID string) (int64, error)
	Session(ctx context.Context, key string) (store.Session, error)
	UpdateSettings(ctx context.Context, key string, change func(*store.Settings)) (store.Session, error)
}

// migration holds the state that the steps of one migration share.
type migration struct {
	Options
	from    *source
	paths   config.Paths
	scratch string // for copies of databases
	app     *app.App
	db      database
	ledger  *ledger
	report  *Report

	cfg *config.Config // chela's config as it will be after the migration
	// configNotImported is set if OpenClaw's config could not be imported, so its restrictions do not apply.
	configNotImported bool
	// namedByVariables lists the files in OpenClaw's folder that values in .env refer to.
	namedByVariables []string
	jobsFile         string   // the file of cron jobs, if the config names one
	otherModels      []string // the models that the config names for heartbeats, sub-agents and the like
}

// OpenClaw imports whatever is new since the last migration. Items that fail are listed in the report, and an error
// means that the whole migration stopped.
func OpenClaw(ctx context.Context, opts Options) (*Report, error) {
	m := &migration{Options: opts}
	if err := m.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	release, err := m.open(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	compat := &compatChecker{migration: m, skills: map[string]*skill.Set{}}
	for _, step := range []func(context.Context) error{m.importSettings, m.importSessions, jobImporter{m, compat}.importJobs} {
		if err := errors.Join(step(ctx), m.ledger.flush(ctx)); err != nil {
			return nil, fmt.Errorf("the move stopped, and goes on from here when it is run again: %w", err)
		}
	}
	compat.checkModels()
	compat.checkSkills()
	running, _ := discovery.Find(m.paths.State) // it only changes the advice
	m.addNextSteps(running != nil)
	m.report.finish(m.app.Secrets)
	return m.report, nil
}

func (m *migration) check() (err error) {
	if m.paths, err = config.FindPaths(m.Env); err != nil {
		return err
	}
	if m.from, err = findSource(m.Dir, m.Env); err != nil {
		return err
	}
	if state := fspath.Resolved(m.paths.State); fspath.Within(m.from.dir, state) || fspath.Within(state, m.from.dir) ||
		fspath.Within(m.from.dir, fspath.Resolved(m.paths.Config)) || fspath.Resolved(m.from.config) == fspath.Resolved(m.paths.Config) {
		return fmt.Errorf("chela's own files must lie apart from %s, which is only read; change CHELA_STATE_DIR or CHELA_CONFIG_PATH", m.from.dir)
	}
	if m.cfg, err = config.Load(m.Env, builtin.Registry()); err != nil {
		return fmt.Errorf("mend chela's own config first: %w", err)
	}
	m.report = &Report{Source: m.from.dir, State: m.paths.State, DryRun: m.DryRun}
	return nil
}

// open opens chela's database. A gateway may be running and need not be told, since both write in transactions.
func (m *migration) open(ctx context.Context) (release func(), err error) {
	unlock, err := m.makeScratch()
	if err != nil {
		return nil, err
	}
	m.from.scratch = m.scratch
	release = func() {
		m.from.close()
		if m.app != nil {
			_ = m.app.Close() // all is committed
		}
		_ = os.RemoveAll(m.scratch) // if this fails, the next migration removes it
		unlock()
	}
	if own := filepath.Join(m.paths.State, store.FileName); m.DryRun && fspath.Exists(own) {
		err = copyDatabase(own, filepath.Join(m.scratch, store.FileName))
	}
	if err == nil {
		m.app, m.db, err = app.Open(ctx, m.appConfig(m.cfg), app.Options{Terminal: true, Store: m.Store})
	}
	if err == nil {
		m.ledger, err = openLedger(ctx, m.db, m.from.dir)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (m *migration) makeScratch() (unlock func(), err error) {
	if m.DryRun {
		m.scratch, err = os.MkdirTemp(m.Env["TMPDIR"], "chela-migrate-")
		return func() {}, err
	}
	if err := os.MkdirAll(m.paths.State, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(m.paths.State, "migrate.lock"))
	if ok, err := lock.TryLock(); err != nil || !ok {
		return nil, cmp.Or(err, errors.New("another move into this state folder is under way; wait for it to end"))
	}
	unlock = func() { _ = lock.Close() }
	m.scratch = filepath.Join(m.paths.State, ".chela-scratch-migrate") // a name that backups leave out
	if err := errors.Join(os.RemoveAll(m.scratch), os.Mkdir(m.scratch, 0o700)); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// appConfig returns cfg for the migration's own use. In a dry run, its state folder is the scratch folder.
func (m *migration) appConfig(cfg *config.Config) *config.Config {
	own := *cfg
	if m.DryRun {
		own.Paths.State = m.scratch
	}
	return &own
}

// configImported is the ledger's key that is set once any migration has imported the config.
const configImported = "the config"

// importSettings imports everything but sessions and jobs. It saves the config last, since a running gateway acts on
// that at once.
func (m *migration) importSettings(ctx context.Context) error {
	access, credentials := accessImporter{m}, credentialImporter{m}
	paired, approvals := access.readPairings(), access.readApprovals()
	theirs := m.readConfig()
	dotenv := credentials.importVariables(theirs)
	plan := m.planConfig(theirs, dotenv, paired, approvals)
	m.app.Reconfigure(m.appConfig(m.cfg))
	credentials.importProfiles(plan.order)
	if err := m.importFiles(ctx, plan); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // the rest is quick, and a cancelled read would look like a deleted item
	access.importPairings(ctx, paired)
	if err := access.importRules(ctx, approvals); err != nil {
		return err
	}
	if err := plan.save(); err != nil {
		m.configNotImported = true
		m.report.fail(m.paths.Config, err)
	} else if !m.configNotImported && fspath.Exists(m.from.config) {
		m.ledger.set(configImported, existsDigest)
	}
	return nil
}

// write replaces one of chela's private files, except in a dry run.
func (m *migration) write(path string, data []byte) error {
	if m.DryRun {
		return nil
	}
	return atomicfile.WritePrivate(path, data)
}
