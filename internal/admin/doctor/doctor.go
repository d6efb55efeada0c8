// Package doctor checks an installation, and says what is wrong with it and how to fix that. The checks change
// nothing, and run even if the config does not load or the database does not open.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/api/client"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/model/catalog"
)

// Options say which installation to check, and how thoroughly.
type Options struct {
	Env config.Env
	// Dial reaches the gateway that commands would use. It returns nil if there is none.
	Dial func(context.Context, *config.Config) (*client.Client, error)
	// Live also sends a request to the model, which costs money, and tries the bots' tokens.
	Live bool
}

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning" // it works, and may be intended
	Problem Level = "problem"
)

// Finding is one result of a check. It holds no secret.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	Fixable bool   `json:"fixable,omitempty"` // Fix can correct it

	apply func() (did []string, err error)
}

// Report is the result of all the checks.
type Report struct {
	OK       bool      `json:"ok"` // there is no Problem
	Findings []Finding `json:"findings"`
	Fixed    []string  `json:"fixed,omitempty"`
	Backup   string    `json:"backup,omitempty"` // the folder with the config as it was before

	paths config.Paths
	files []string // the files that Fix may rewrite
}

// checker holds the state of one run of the checks.
type checker struct {
	Options
	Report
	check   string
	secrets secret.Set
	cfg     *config.Config // nil if it does not load
	models  *catalog.Catalog
	records records
	gateway gatewayState
}

// Check runs every check.
func Check(ctx context.Context, opts Options) Report {
	e := &checker{Options: opts}
	var err error
	if e.paths, err = config.FindPaths(opts.Env); err != nil {
		return Report{Findings: []Finding{{Check: "config", Level: Problem, Message: err.Error()}}}
	}
	for _, c := range []struct {
		name        string
		run         func(context.Context)
		needsConfig bool
	}{
		{"config", e.checkConfig, false},
		{"files", e.checkPermissions, false},
		{"disk", e.checkDisk, false},
		{"database", e.checkDatabase, false},
		{"gateway", e.checkGateway, false},
		{"service", e.checkService, false},
		{"model", e.checkModels, true},
		{"sandbox", e.checkSandbox, true},
		{"workspace", e.checkWorkspaces, true},
		{"memory", e.checkMemory, true},
		{"skills", e.checkSkills, true},
		{"tools", e.checkPrograms, true},
		{"browser", e.checkBrowser, true},
		{"channels", e.checkChannels, true},
		{"outbox", e.checkOutbox, false},
		{"cron", e.checkJobs, false},
	} {
		if e.check = c.name; e.cfg != nil || !c.needsConfig {
			c.run(ctx)
		}
	}
	e.OK = !slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Level == Problem })
	return e.Report
}

// Fix backs up the config, corrects what needs no decision from the user, and runs the checks again.
func Fix(ctx context.Context, opts Options) (Report, error) {
	offline := opts
	offline.Live = false
	r := Check(ctx, offline)
	var backup string
	var fixed []string
	var err error
	// A second pass is needed because a corrected config may now load, and reveal further problems.
	for pass := 0; pass < 2 && err == nil && slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Fixable }); pass++ {
		if pass == 0 {
			if backup, err = backUp(r.paths, r.files, time.Now()); err != nil {
				return r, fmt.Errorf("nothing was changed, since the config could not be backed up: %w", err)
			}
		}
		for _, f := range r.Findings {
			if f.Fixable {
				did, failed := f.apply()
				fixed, err = append(fixed, did...), errors.Join(err, failed)
			}
		}
		r = Check(ctx, offline)
	}
	if opts.Live {
		r = Check(ctx, opts)
	}
	if r.Fixed, r.Backup = fixed, backup; err != nil {
		return r, fmt.Errorf("not everything could be mended: %w", err)
	}
	return r, nil
}

// add records a finding, unless another agent's settings have led to the same one.
func (e *checker) add(f Finding) {
	f.Check, f.Fixable = e.check, f.apply != nil
	f.Message, f.Fix = e.secrets.Mask(f.Message), e.secrets.Mask(f.Fix)
	if !slices.ContainsFunc(e.Findings, func(have Finding) bool { return have.Check == f.Check && have.Message == f.Message }) {
		e.Findings = append(e.Findings, f)
	}
}

func (e *checker) pass(format string, args ...any) {
	e.add(Finding{Level: OK, Message: fmt.Sprintf(format, args...)})
}

func (e *checker) report(level Level, message, fix string) {
	e.add(Finding{Level: level, Message: message, Fix: fix})
}

// reportError reports the text of one of chela's errors. If the text ends with advice, that is shown in place of fix.
func (e *checker) reportError(level Level, text, fix string) {
	if cause, advice := texts.SplitAdvice(text); advice != "" {
		text, fix = cause, advice
	}
	e.report(level, text, fix)
}

// agentPrefix returns the words that name an agent in front of a message, or "" if there is only one agent.
func (e *checker) agentPrefix(agent config.Agent) string {
	if len(e.cfg.AgentIDs()) == 1 {
		return ""
	}
	return "agent " + agent.ID + ": "
}

// String lists the passed checks first, so that the problems are at the bottom of the screen.
func (r Report) String() string {
	var out strings.Builder
	if r.Backup != "" {
		fmt.Fprintf(&out, "The config was first copied to %s\n", r.Backup)
	}
	for _, did := range r.Fixed {
		fmt.Fprintf(&out, "%-9s%s\n", "fixed", did)
	}
	counts, fixable := map[Level]int{}, 0
	for _, level := range []Level{OK, Warning, Problem} {
		for _, f := range r.Findings {
			if f.Level != level {
				continue
			}
			if counts[level]++; level != OK && out.Len() > 0 {
				out.WriteString("\n")
			}
			fmt.Fprintf(&out, "%-9s%s: %s\n", level, f.Check, strings.ReplaceAll(f.Message, "\n", "\n         "))
			if f.Fix != "" {
				fmt.Fprintf(&out, "%-9s%s\n", "  fix", f.Fix)
			}
			if f.Fixable {
				fixable++
			}
		}
	}
	switch {
	case counts[Problem]+counts[Warning] == 0:
		return out.String() + "All is well."
	case counts[Problem] == 0:
		fmt.Fprintf(&out, "\nNo problem, and %s.", texts.Count(counts[Warning], "warning"))
	default:
		fmt.Fprintf(&out, "\n%s and %s.", texts.Count(counts[Problem], "problem"), texts.Count(counts[Warning], "warning"))
	}
	if fixable > 0 {
		fmt.Fprintf(&out, " `chela doctor --fix` mends %d.", fixable)
	}
	return out.String()
}
