// Package attempt carries out one run: it gathers a workspace, tools, a prompt and a session, and
// hands them to the loop.
package attempt

import (
	"context"

	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/engine/agent"
	"chela/internal/model/catalog"
	"chela/internal/store"
)

// Harness is a way to carry out a run. The runner picks the one that supports a job with the
// highest priority.
type Harness interface {
	ID() string
	Label() string
	Supports(job Job) (priority int, ok bool)
	// RunAttempt goes on from wherever the run's log stands. The result is valid even if there is an error.
	RunAttempt(ctx context.Context, job Job) (Result, error)
}

// Snapshot is the configuration as of one moment. A run keeps the snapshot that it began with.
type Snapshot struct {
	Config *config.Config
	Models *catalog.Catalog
}

// Job is a claimed run and what it needs.
type Job struct {
	Snapshot
	Agent *config.Agent
	Run   *store.Run
	Emit  event.Sink
}

// Result is where an attempt stopped.
type Result struct {
	agent.Result
	Compaction   *work.Compacted // for a job that asked for one
	FallbackUsed bool
	Skipped      string // as in work.Outcome
	Stages       []work.Stage
}

func (j Job) notify(text string) { j.Emit(event.Event{Kind: event.Notice, Text: text}) }
