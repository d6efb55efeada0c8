// Package client offers a run the tools that an API client has declared. A call parks the run until
// the client sends the result.
package client

import (
	"context"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/toolcatalog"
	"chela/internal/tools/toolpool"
)

const (
	// ResultTimeout is how long a run waits for a client's results.
	ResultTimeout = 10 * time.Minute

	maxName = 64 // the longest tool name that providers accept
)

// Names returns the name that the model sees for each of a client's tools. A tool that is named like a built-in tool
// gets a prefix, whether or not this run has that built-in tool.
func Names(specs []llm.ToolSpec) []string {
	openClawNames := []string{"skill", "skill_*", "lsp_*"}
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	for i, name := range names {
		if !toolpool.IsReserved(toolcatalog.All(), name) && !toolpool.Matches(openClawNames, tool.Tool{ToolSpec: specs[i]}) {
			continue
		}
		for n := 0; slices.Contains(names, name); n++ {
			name = texts.Head("client"+strings.Repeat("_", n+1)+specs[i].Name, maxName)
			if n >= maxName { // every variant of the name is taken, so the pool keeps only the first such tool
				break
			}
		}
		names[i] = name
	}
	return names
}

// Source offers the tools in a run's options.
func Source(_ context.Context, run toolpool.Scope) (offer toolpool.Offer) {
	specs := run.Input.Options.ClientTools
	names := Names(specs)
	for i, spec := range specs {
		own := spec.Name
		spec.Name = names[i]
		ask := func(_ context.Context, call tool.Call) (tool.Result, error) {
			if call.Answer != nil {
				return tool.Result{Content: call.Answer.Content}, nil
			}
			// The wait lists the client's other tools too, so that all calls of one step can be sent to the client
			// together.
			wait := tool.Wait{Kind: tool.ForClient, Deadline: time.Now().Add(ResultTimeout), ClientTool: own, ClientTools: map[string]string{}}
			allowed := run.Allowed()
			for j, name := range names {
				if slices.Contains(allowed, name) {
					wait.ClientTools[name] = specs[j].Name
				}
			}
			return tool.Result{Wait: &wait}, nil
		}
		offer.Tools = append(offer.Tools, tool.Tool{ToolSpec: spec, Source: tool.FromClient, Traits: tool.Traits{Idempotent: true, Priority: tool.AlwaysListed}, Run: ask})
	}
	return offer
}
