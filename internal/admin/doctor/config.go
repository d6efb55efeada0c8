package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/app/builtin"
	"chela/internal/base/atomicfile"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/model/catalog"
)

func (e *checker) checkConfig(context.Context) {
	cfg, err := config.Load(e.Env, builtin.Registry())
	issues, ok := errors.AsType[*config.Error](err)
	if !ok {
		e.cfg, issues = cfg, &config.Error{Warnings: cfg.Warnings}
		e.secrets.Add(cfg.Secrets...)
		e.models = catalog.New(cfg, &e.secrets)
	}
	e.files = []string{e.paths.Config}
	fixable := e.checkKeyNames()

	for _, p := range issues.Problems {
		if !fixable(p) {
			e.reportError(Problem, p.String(), e.editAdvice(p))
		}
	}
	var unsupported []string
	for _, p := range issues.Warnings {
		switch {
		case fixable(p):
		case p.Kind == config.Unsupported:
			unsupported = append(unsupported, p.Key)
		case p.Typo || p.Kind == config.UnsetVariable || p.Kind == config.MissingSecret || strings.HasPrefix(p.Key, "mcp.servers"):
			e.reportError(Problem, p.String(), e.editAdvice(p))
		default:
			e.reportError(Warning, p.String(), "")
		}
	}
	if len(unsupported) > 0 {
		e.report(Warning, "chela lacks these settings of OpenClaw's, and ignores them: "+listFew(unsupported), "`chela config unset KEY` removes one that you no longer need")
	}
	switch _, err := os.Stat(e.paths.Config); {
	case e.cfg == nil:
		e.report(Warning, "the model, sandbox, workspace, tools and channels were not checked, since the config does not load", "")
	case err != nil && e.Env["CHELA_CONFIG_PATH"] != "":
		e.report(Warning, "CHELA_CONFIG_PATH names "+e.paths.Config+", which does not exist, so the defaults apply", "correct the variable, or run `chela onboard`")
	case err != nil:
		e.pass("there is no %s, so the defaults apply", e.paths.Config)
	case len(issues.Warnings) == len(unsupported):
		e.pass("%s", e.paths.Config)
	}
}

// checkKeyNames reports the keys that --fix can rename. It returns a function that says whether a rename would fix a
// problem.
func (e *checker) checkKeyNames() (fixable func(config.Problem) bool) {
	all, _ := config.FixKeyNames(e.Env, builtin.Registry(), false) // only saving can fail
	var once sync.Once                                             // one pass renames them all
	apply := func() (did []string, err error) {
		once.Do(func() {
			var done []config.KeyRename
			if done, err = config.FixKeyNames(e.Env, builtin.Registry(), true); err == nil {
				for _, r := range done {
					did = append(did, fmt.Sprintf("%s:%d: renamed %s to %s", r.File, r.Line, r.Key, r.To))
				}
			}
		})
		return did, err
	}
	for _, r := range all {
		f := Finding{Level: Warning, Message: fmt.Sprintf("%s:%d: %s is another name for %s", r.File, r.Line, r.Key, r.To), Fix: "rename it to " + r.To, apply: apply}
		if r.Typo {
			f.Level, f.Message = Problem, fmt.Sprintf("%s:%d: %s is an unknown key", r.File, r.Line, r.Key)
		}
		e.add(f)
		if !slices.Contains(e.files, r.File) {
			e.files = append(e.files, r.File)
		}
	}
	return func(p config.Problem) bool {
		return slices.ContainsFunc(all, func(r config.KeyRename) bool { return r.Typo && r.File == p.File && r.Key == p.Key })
	}
}

func (e *checker) editAdvice(p config.Problem) string {
	advice := "edit the file"
	if p.Line > 0 {
		advice = fmt.Sprintf("correct line %d", p.Line)
	}
	if _, err := os.Stat(p.File + ".bak"); err == nil && e.cfg == nil {
		advice += ", or compare it with " + p.File + ".bak, from before chela last changed it"
	}
	return advice
}

// backUp copies the files that exist to a new folder. It returns that folder, or "" if none of the files exists.
func backUp(paths config.Paths, files []string, now time.Time) (dir string, err error) {
	for i, file := range files {
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if parent := filepath.Join(paths.State, "backups"); err == nil && dir == "" {
			if err = os.MkdirAll(parent, 0o700); err == nil {
				dir, err = os.MkdirTemp(parent, now.Format("doctor-20060102-150405-"))
			}
		}
		name := filepath.Base(file)
		if slices.ContainsFunc(files[:i], func(other string) bool { return strings.EqualFold(filepath.Base(other), name) }) {
			name = fmt.Sprintf("%d-%s", i, name)
		}
		if err == nil {
			err = atomicfile.Write(filepath.Join(dir, name), data, 0o600)
		}
		if err != nil {
			return "", err
		}
	}
	return dir, nil
}

// listFew joins the first few items, and says how many more there are.
func listFew(items []string) string {
	const most = 6
	if len(items) > most {
		items = append(slices.Clone(items[:most-1]), fmt.Sprintf("and %d more", len(items)-most+1))
	}
	return texts.Line(strings.Join(items, ", "), 600)
}
