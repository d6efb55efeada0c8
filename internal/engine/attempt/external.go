package attempt

import (
	"context"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/host/sandbox"
	"chela/internal/tools/files"
	"chela/internal/tools/toolpool"
)

// NotStarted is the error of a harness that failed before it had done anything, so that another
// may take the run.
type NotStarted struct{ Err error }

func (e NotStarted) Error() string { return e.Err.Error() }
func (e NotStarted) Unwrap() error { return e.Err }

// HarnessEnv gives an external harness the same workspace and rules as the built-in one has.
type Ground struct {
	Workspace string
	Pool      *toolpool.Pool
	Files     files.Reader
	Stages    []work.Stage
}

// PrepareGround runs the stages that need no model.
func (b *Builtin) PrepareGround(ctx context.Context, job Job) (Ground, error) {
	a := &attempt{Builtin: b, Job: job, in: job.Run.Input, about: job.Run.Session, lap: time.Now()}
	s, err := a.equip(ctx, setup{models: models{routes: []llm.Route{{}}}})
	if err != nil {
		return Ground{}, err
	}
	box := sandbox.For(a.Config, *a.Agent, s.place)
	return Ground{Workspace: s.place.Workspace, Pool: s.pool, Files: files.NewReader(box.Place(s.place), a.Agent.Tools.FS, box), Stages: a.stages}, nil
}
