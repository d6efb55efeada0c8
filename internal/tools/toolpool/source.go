package toolpool

import (
	"context"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
)

// Source offers tools to a run. It is asked once for every run, so it has to be quick, and it never
// fails: what is broken costs only its own tools, and is told through Notify.
type Source func(ctx context.Context, run Scope) Offer

// Scope is a run as a Source sees it.
type Scope struct {
	BuiltIn tool.Catalog
	Config  *config.Config
	Agent   *config.Agent
	Input   work.Input // the run's first, without its message
	RunID   string     // empty when the pool is only being looked at
	Place   tool.Place
	Model   llm.Model
	// Private is set for the owner in a direct chat.
	Private bool
	// Notify tells the owner, and nobody else, of a problem.
	Notify func(string)
	// Allowed names the tools that ended up in the pool. It is for calls, and not for the Source itself.
	Allowed func() []string
}

// Offer is what one Source adds to a pool, before policy has had its say.
type Offer struct {
	Tools []tool.Tool
	Hooks []Hook
}

// Hook stands around every call that policy allows and whose arguments are valid. It may change the
// call or the result, or answer in the tool's place by not calling next.
type Hook func(ctx context.Context, call tool.Call, next func(context.Context, tool.Call) tool.Result) tool.Result
