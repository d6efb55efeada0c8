package memory

import (
	"context"
	_ "embed"
	"strings"

	"chela/internal/core/tool"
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
	searchSchema = `{"type":"object","properties":{"query":{"type":"string"},"maxResults":{"type":"integer"},` +
		`"minScore":{"type":"number"},` + corpusSchema + `},"required":["query"]}`
	getSchema = `{"type":"object","properties":{"path":{"type":"string"},"from":{"type":"integer"},` +
		`"lines":{"type":"integer"},` + corpusSchema + `},"required":["path"]}`
)

// Tools returns memory_search and memory_get for an asker, or nil if the config turns them off or
// leaves the asker nothing to search.
func (s *Service) Tools(scope Scope) []tool.Tool {
	if !scope.Agent.MemorySearch.Enabled || scope.allows(corpusNotes) != nil && scope.allows(corpusSessions) != nil {
		return nil
	}
	search := toolkit.Define("memory_search", strings.TrimSpace(searchDescription), searchSchema,
		func(ctx context.Context, q Query, _ tool.Call) (tool.Result, error) {
			found, err := s.Search(ctx, scope, q)
			if err != nil {
				return tool.Result{}, err
			}
			return tool.Text(found.String()), nil
		})
	get := toolkit.Define("memory_get", strings.TrimSpace(getDescription), getSchema,
		func(ctx context.Context, args getArgs, call tool.Call) (tool.Result, error) {
			text, err := s.get(ctx, scope, args, call.MaxBytes)
			if err != nil {
				return tool.Result{}, err
			}
			return tool.Text(text), nil
		})
	search.ReadOnly, get.ReadOnly = true, true
	return []tool.Tool{search, get}
}
