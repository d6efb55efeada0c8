package memory

import (
	"context"
	_ "embed"
	"slices"

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/tools/toolkit"
)

var (
	//go:embed search.md
	searchDescription string
	//go:embed get.md
	getDescription string
)

const (
	corpusSchema = `"corpus":{"type":"string","enum":["memory","sessions","all"]}`
	searchSchema = `{"type":"object","properties":{"query":{"type":"string"},"since":{"type":"string"},"until":{"type":"string"},` +
		`"maxResults":{"type":"integer"},"minScore":{"type":"number"},` + corpusSchema + `},"required":["query"]}`
	getSchema = `{"type":"object","properties":{"path":{"type":"string"},"from":{"type":"integer"},` +
		`"lines":{"type":"integer"},` + corpusSchema + `},"required":["path"]}`
)

var searchTool = toolkit.Declare(transcript.SearchTool, searchDescription, searchSchema, tool.Traits{
	Group: tool.GroupMemory, Profiles: tool.Coding, Risk: tool.LowRisk, ReadOnly: true, Priority: 80,
	Unlisted: []string{"minScore"},
	Kind:     tool.KindSearch, MainArgument: "query", Icon: "brain",
	Keywords: "remember recall earlier previously last time decided tell told said mentioned notes preference 记得 记忆 回忆 之前 上次 以前 说过 笔记 偏好",
})

var getTool = toolkit.Declare("memory_get", getDescription, getSchema, tool.Traits{
	Group: tool.GroupMemory, Profiles: tool.Coding, Risk: tool.LowRisk, ReadOnly: true, Priority: 45,
	Unlisted: []string{"corpus"},
	Kind:     tool.KindRead, MainArgument: "path",
	Keywords: "memory note daily diary lines 记忆 笔记 日记",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{searchTool, getTool}

// SearchesConversations reports whether the settings let a search cover conversations.
func SearchesConversations(settings config.MemorySearch) bool {
	return len(settings.Sources) == 0 || slices.Contains(settings.Sources, corpusSessions)
}

// Tools returns memory_search and memory_get for an asker, or nil if the config turns them off or
// leaves the asker nothing to search.
func (s *Service) Tools(scope Scope) []tool.Tool {
	if !scope.Agent.MemorySearch.Enabled || scope.checkAccess(corpusNotes) != nil && scope.checkAccess(corpusSessions) != nil {
		return nil
	}
	search := toolkit.Bind(searchTool,
		func(ctx context.Context, q Query, _ tool.Call) (tool.Result, error) {
			found, err := s.Search(ctx, scope, q)
			if err != nil {
				return tool.Result{}, err
			}
			result := tool.Text(found.String())
			result.Untrusted = found.untrusted
			return result, nil
		})
	get := toolkit.Bind(getTool,
		func(ctx context.Context, args getArgs, call tool.Call) (tool.Result, error) {
			return s.get(ctx, scope, args, call.MaxBytes)
		})
	return []tool.Tool{search, get}
}
