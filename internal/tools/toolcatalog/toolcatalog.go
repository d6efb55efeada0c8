// Package toolcatalog lists chela's own tools. To add one, declare it in a file of its own with its
// description in a .md file beside it, as package message does. Write a toolpool.Source that offers it
// to a run, and add a line with both to toolsets.
package toolcatalog

import (
	"slices"
	"sync"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/host/egress"
	"chela/internal/tools/browser"
	"chela/internal/tools/cron"
	"chela/internal/tools/files"
	"chela/internal/tools/lsp"
	"chela/internal/tools/memory"
	"chela/internal/tools/message"
	"chela/internal/tools/results"
	"chela/internal/tools/selfupdate"
	"chela/internal/tools/sessions"
	"chela/internal/tools/shell"
	"chela/internal/tools/skill"
	"chela/internal/tools/toolpool"
	"chela/internal/tools/web"
)

// Services are the parts of the running program that the tools act on.
type Services struct {
	Messages message.Sender
	Sessions toolpool.Source
	Jobs     *cron.Jobs
	Gateway  selfupdate.Host
	LSP      toolpool.Source
	Browser  toolpool.Source
	Dialer   egress.Dialer
}

// toolset is the tools that one package declares, and the source that offers them to a run.
type toolset struct {
	declared tool.Catalog
	source   toolpool.Source
}

// toolsets is also called with empty Services, so making a source must not use them yet.
func toolsets(s Services) []toolset {
	return []toolset{
		// These have no source, because the attempt makes them from the run's sandbox, skills, memory and log.
		{declared: slices.Concat(files.Declared, shell.Declared, memory.Declared, skill.Declared, results.Declared)},
		{web.Declared, web.New(s.Dialer).Source},
		{browser.Declared, s.Browser},
		{sessions.Declared, s.Sessions},
		{message.Declared, message.Source(s.Messages)},
		{cron.Declared, cron.Source(s.Jobs)},
		{selfupdate.Declared, s.Gateway.Source},
		{lsp.Declared, s.LSP},
		{declared: toolpool.Declared}, // the pool adds these when some tools load on demand
	}
}

// Sources returns the sources that offer the built-in tools to a run.
func Sources(s Services) (sources []toolpool.Source) {
	for _, set := range toolsets(s) {
		if set.source != nil {
			sources = append(sources, set.source)
		}
	}
	return sources
}

// All returns the declarations of all built-in tools, whether or not a run has them. No plugin,
// server or client may use their names. The caller must not change the result.
func All() tool.Catalog { return catalog() }

var catalog = sync.OnceValue(func() (all tool.Catalog) {
	for _, set := range toolsets(Services{}) {
		all = append(all, set.declared...)
	}
	// These tools exist only in OpenClaw. They are listed so that its policies load, and so that no
	// other source can take a name that such a policy allows.
	absent := func(group tool.Group, names ...string) {
		for _, name := range names {
			all = append(all, tool.Tool{ToolSpec: llm.ToolSpec{Name: name}, Traits: tool.Traits{Group: group, Risk: tool.MediumRisk}})
		}
	}
	absent(tool.GroupRuntime, "code_execution")
	absent(tool.GroupWeb, "x_search")
	absent(tool.GroupSessions, "sessions_yield", "sessions_search", "subagents")
	absent(tool.GroupUI, "canvas")
	return slices.Clip(all)
})
