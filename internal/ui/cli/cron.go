package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"chela/internal/app"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/tools/cron"
)

// askBook is ask, for a method of the App's jobs.
func askBook[Q, A any](ctx context.Context, service app.Service, name string, method func(*cron.Jobs, context.Context, Q) (A, error), query Q) (A, error) {
	return ask(ctx, service, name, func(a *app.App, ctx context.Context, q Q) (A, error) { return method(a.Cron(), ctx, q) }, query)
}

// cronCall is one subcommand's work. cronWords says what it returns.
type cronCall func(ctx context.Context, service app.Service, q cron.Query) (any, error)

func cronCommand(sys *System) *cobra.Command {
	r := &reporter{sys: sys}
	var q cron.Query
	var due bool
	root := r.group("cron", "Schedule reminders and recurring tasks")
	sub := func(use, short string, args cobra.PositionalArgs, call cronCall, aliases ...string) *cobra.Command {
		cmd := r.command(use, short, args, func(ctx context.Context, service app.Service, args []string) (_ fmt.Stringer, err error) {
			if q.ID = cmp.Or(append(args, "")[0], q.ID); strings.Contains(use, "ID") {
				if q.ID, err = jobID(ctx, service, q.ID); err != nil {
					return nil, err
				}
			}
			report, err := call(ctx, service, q)
			if err != nil {
				return nil, err
			}
			status, _ := askBook(ctx, service, "cron.status", (*cron.Jobs).Status, cron.Query{}) // the answer stands without it
			sys.warnIfJobsWait(service, status)
			if job, ok := report.(cron.Job); ok && job.Creator == nil {
				sys.warnIfUnreachable(ctx, service, job.Delivery)
			}
			zone, _ := config.Zone(status.TimeZone, nil) // this machine may not know the gateway's zone
			return cronWords{report, cmp.Or(zone, time.Local)}, nil
		}, aliases...)
		root.AddCommand(cmd)
		return cmd
	}
	one := cobra.ExactArgs(1)
	var add, edit jobFlags
	add.register(sub("add [NAME]", "Add a job", cobra.MaximumNArgs(1), add.add, "create"), false)
	edit.register(sub("edit ID", "Change a job", one, edit.edit), true)
	sub("list", "Show the jobs", cobra.NoArgs, listJobs).Flags().BoolVar(&q.IncludeDisabled, "all", false, "include disabled jobs")
	sub("show ID", "Print a job", one, func(ctx context.Context, service app.Service, q cron.Query) (any, error) {
		return askBook(ctx, service, "cron.get", (*cron.Jobs).Get, q)
	}, "get")
	sub("rm ID", "Delete a job", one, func(ctx context.Context, service app.Service, q cron.Query) (any, error) {
		return askBook(ctx, service, "cron.remove", (*cron.Jobs).Remove, q)
	}, "remove", "delete")
	sub("run ID", "Run a job now, beside its schedule", one, func(ctx context.Context, service app.Service, q cron.Query) (any, error) {
		if due {
			q.Mode = "due"
		}
		return askBook(ctx, service, "cron.run", (*cron.Jobs).RunNow, q)
	}).Flags().BoolVar(&due, "due", false, "only if its time has come")
	runs := sub("runs [ID]", "Show past runs, newest first", cobra.MaximumNArgs(1), func(ctx context.Context, service app.Service, q cron.Query) (any, error) {
		return askBook(ctx, service, "cron.runs", (*cron.Jobs).Runs, q)
	}).Flags()
	runs.StringVar(&q.ID, "id", "", "the job; all if unset")
	runs.IntVar(&q.Limit, "limit", 0, "how many (default 50)")
	sub("status", "Count the jobs, and say when the next is due", cobra.NoArgs, func(ctx context.Context, service app.Service, q cron.Query) (any, error) {
		return askBook(ctx, service, "cron.status", (*cron.Jobs).Status, q)
	})
	sub("enable ID", "Switch a job on", one, switchJob(true))
	sub("disable ID", "Switch a job off", one, switchJob(false))
	return root
}

// jobID returns the id of the one job that has a name. Anything else is taken for an id.
func jobID(ctx context.Context, service app.Service, name string) (string, error) {
	if name == "" || uuid.Validate(name) == nil {
		return name, nil
	}
	listing, err := askBook(ctx, service, "cron.list", (*cron.Jobs).List, cron.Query{IncludeDisabled: true})
	var ids []string
	for _, j := range listing.Jobs {
		if j.ID == name {
			return name, nil
		} else if strings.EqualFold(j.Name, name) {
			ids = append(ids, j.ID)
		}
	}
	if len(ids) > 1 {
		return "", usageError("%d jobs have the name %q; give one of their ids: %s", len(ids), name, strings.Join(ids, ", "))
	}
	return append(ids, name)[0], err
}

// warnIfUnreachable does not refuse the job, since its channel may be set up later.
func (sys *System) warnIfUnreachable(ctx context.Context, service app.Service, d cron.Delivery) {
	if d.Mode != "announce" {
		return
	}
	route := work.Route{Channel: d.Channel, Account: d.AccountID, To: d.To}
	if _, err := ask(ctx, service, "chela.address", (*app.App).ResolveRoute, route); err != nil {
		fmt.Fprintln(sys.Stderr, "warning: for now its results reach no chat:", texts.Printable(err.Error()))
	}
}

func switchJob(on bool) cronCall {
	return func(ctx context.Context, service app.Service, q cron.Query) (any, error) {
		q.Patch = cron.Fields{"enabled": on}
		return askBook(ctx, service, "cron.update", (*cron.Jobs).Update, q)
	}
}

func listJobs(ctx context.Context, service app.Service, q cron.Query) (any, error) {
	return askBook(ctx, service, "cron.list", (*cron.Jobs).List, q)
}

func (sys *System) warnIfJobsWait(service app.Service, status cron.Status) {
	switch _, here := service.(*app.App); {
	case status.Jobs == 0:
	case !status.Enabled:
		fmt.Fprintln(sys.Stderr, "warning: no job runs while cron.enabled is false")
	case here:
		fmt.Fprintln(sys.Stderr, "warning: jobs run only in a gateway, and none was reached; start one with `chela gateway`")
	}
}
