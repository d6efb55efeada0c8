package attempt

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"chela/internal/agent"
	"chela/internal/llm"
	"chela/internal/prompt"
	"chela/internal/secret"
	"chela/internal/store"
	"chela/internal/tool"
	"chela/internal/toolpool"
	"chela/internal/tools/files"
	"chela/internal/tools/shell"
	"chela/internal/work"
	"chela/internal/workspace"
)

// Builtin is chela's own harness.
type Builtin struct {
	Store    *store.Store
	Provider llm.Provider
	Commands *shell.Supervisor
	Secrets  *secret.Set
}

// ID implements Harness.
func (*Builtin) ID() string { return "chela" }

// Label implements Harness.
func (*Builtin) Label() string { return "chela's built-in agent loop" }

// Supports implements Harness. Any harness with a positive priority comes first.
func (*Builtin) Supports(Job) (int, bool) { return 0, true }

// RunAttempt implements Harness.
func (b *Builtin) RunAttempt(ctx context.Context, job Job) (result Result, err error) {
	a := &attempt{Builtin: b, Job: job, lap: time.Now()}
	defer func() { result.Stages = a.stages }()

	models, err := a.chooseModels(ctx)
	if err != nil {
		return Result{}, err
	}
	place, err := a.prepareWorkspace(models.first())
	if err != nil {
		return Result{}, err
	}
	pool := a.assembleTools(place, models.first())
	request := a.buildPrompt(place, pool, models.first())
	session, err := a.openSession()
	if err != nil {
		return Result{}, err
	}
	meter := a.meterEvents()
	return a.loop(ctx, models, request, session, pool, meter)
}

// attempt is one pass through the stages.
type attempt struct {
	*Builtin
	Job
	stages []work.Stage
	lap    time.Time
}

// timed notes that a stage has ended.
func (a *attempt) timed(stage string) {
	a.stages = append(a.stages, work.Stage{Name: stage, Took: time.Since(a.lap)})
	a.lap = time.Now()
}

func (a *attempt) prepareWorkspace(model llm.Model) (tool.Place, error) {
	defer a.timed("workspace")
	dir := cmp.Or(a.Run.Input.Options.Workspace, a.Agent.Workspace)
	if err := workspace.Prepare(dir); err != nil {
		return tool.Place{}, &work.Error{Cause: work.CauseConfig, Err: err}
	}
	return tool.Place{
		Workspace:  dir,
		Home:       a.Config.Paths.Home,
		SpillDir:   filepath.Join(a.Config.Paths.State, "output"),
		Env:        a.Secrets.Scrub(a.Config.Env.List()),
		SessionKey: a.Run.Session.Key,
		Images:     model.Images,
		MaxBytes:   a.Agent.Tools.MaxResultBytes,
		MaxLines:   a.Agent.Tools.MaxResultLines,
	}, nil
}

func (a *attempt) assembleTools(place tool.Place, model llm.Model) *toolpool.Pool {
	defer a.timed("tools")
	var tools []tool.Tool
	if a.Run.Input.From.Owner {
		tools = slices.Concat(files.Tools(place, a.Agent.Tools.FS), a.Commands.Tools(place, a.Agent.Tools.Exec))
	}
	return toolpool.New(tools, toolpool.Options{Policies: a.Agent.Policies(model.Provider, model.ID), Secrets: a.Secrets, Place: place})
}

// buildPrompt returns the part of a request that stays the same from step to step.
func (a *attempt) buildPrompt(place tool.Place, pool *toolpool.Pool, model llm.Model) llm.Request {
	defer a.timed("prompt")
	instructions, problems := workspace.Read(place.Workspace)
	for _, err := range problems {
		a.notify("Left out of the prompt: " + err.Error())
	}
	options, specs := a.Run.Input.Options, pool.Specs()
	system, notices := prompt.Build(prompt.Facts{
		HasTools: len(specs) > 0, Workspace: place.Workspace,
		OS: runtime.GOOS, Shell: shell.Name(place.Env), Model: model.Ref(),
		Files: instructions, FileChars: a.Agent.BootstrapMaxChars, TotalChars: a.Agent.BootstrapTotalMaxChars,
		Extra: options.System,
	})
	for _, notice := range notices {
		a.notify(notice)
	}
	return llm.Request{
		System: a.Secrets.Mask(system), Tools: specs, CacheKey: a.Run.Session.ID,
		Thinking: cmp.Or(options.Thinking, a.Run.Session.Settings.Thinking, llm.ThinkingLevel(a.Agent.ThinkingDefault)),
	}
}

func (a *attempt) loop(ctx context.Context, models models, request llm.Request, session *session, pool *toolpool.Pool, meter meter) (Result, error) {
	defer a.timed("loop")
	keeper := a.newKeeper(models, session, meter)
	if a.Run.Input.Compact {
		request.Model = models.first()
		done, err := keeper.Compact(ctx, request, a.Run.Input.Message.Text())
		return Result{Compaction: done}, err
	}
	loop := agent.Loop{
		Model: a.newChain(models, request, meter, keeper), Tools: pool, Journal: session, Emit: a.Emit,
		MaxSteps: a.Agent.MaxModelCalls - stepsTaken(a.Run),
		// A byte for each token is about a quarter of the window.
		BatchBytes: models.first().ContextWindow,
	}
	stopped, err := loop.Run(ctx)
	return Result{Result: stopped, FallbackUsed: err == nil && stopped.Reply != nil && !stopped.Reply.MadeBy(models.first())}, err
}

func stepsTaken(run *store.Run) (steps int) {
	for _, call := range run.ModelCalls() {
		if call.Purpose == "" && call.Error == "" {
			steps++
		}
	}
	return steps
}
