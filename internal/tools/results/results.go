// Package results lets a model open a tool result that has been replaced by a stub.
package results

import (
	"context"
	_ "embed" // the description
	"slices"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/tools/toolkit"
)

//go:embed open.md
var description string

const schema = `{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}`

var openTool = toolkit.Declare(transcript.OpenResultTool, description, schema, tool.Traits{
	Group: tool.GroupSessions, Profiles: tool.Coding | tool.Messaging, Risk: tool.LowRisk, ReadOnly: true, Priority: 40,
	Kind: tool.KindRead, MainArgument: "id", Keywords: "earlier previous output stub reopen 之前 结果",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{openTool}

type arguments struct{ ID int64 }

// Tool returns the tool for a run. entries gives the part of the log that the run's requests are built from, so the
// tool can show nothing that the run was not allowed to see.
func Tool(entries func() []transcript.Entry) tool.Tool {
	return toolkit.Bind(openTool, func(_ context.Context, args arguments, _ tool.Call) (tool.Result, error) {
		log := entries()
		i := slices.IndexFunc(log, func(e transcript.Entry) bool { return e.Seq == args.ID && e.Is(llm.ToolResult) })
		if i < 0 {
			return tool.Errorf("This conversation has no result %d. Use the id from a note that says that a result was left out.", args.ID), nil
		}
		original := transcript.Unstubbed(log, i)
		return tool.Result{Content: original.Content, IsError: original.IsError}, nil
	})
}
