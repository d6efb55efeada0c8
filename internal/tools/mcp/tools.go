package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
)

const (
	maxName        = 64 // what every provider takes
	maxServerName  = 30
	maxTools       = 10_000
	maxDescription = 16 << 10
)

// remoteTool is a tool as its server describes it.
type remoteTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	ReadOnly    bool            `json:"readOnly,omitzero"`
	// OpenWorld is the server's hint on whether the tool deals with the outside world, or nil if it gave none.
	OpenWorld *bool `json:"openWorld,omitempty"`

	modelName string // the name that the model sees
}

// list reads every page of a server's tools.
func list(ctx context.Context, session *sdk.ClientSession, secrets *secret.Set) ([]remoteTool, error) {
	// Some servers have tools but do not declare that capability. An error from such a server means only that it has
	// none.
	can := session.InitializeResult().Capabilities
	declared := can != nil && can.Tools != nil
	var tools []remoteTool
	seen := map[string]bool{} // a cursor that comes twice would never end
	for cursor := ""; !seen[cursor]; {
		seen[cursor] = true
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if refusal := serverError(err); refusal != nil && (refusal.Code == jsonrpc.CodeMethodNotFound || !declared) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, t := range page.Tools {
			if t != nil && t.Name != "" {
				tools = append(tools, describe(t, secrets))
			}
		}
		if len(tools) > maxTools || len(seen) > maxTools {
			return nil, fmt.Errorf("it lists more than the limit of %d tools", maxTools)
		}
		cursor = page.NextCursor
	}
	return tools, nil
}

func describe(t *sdk.Tool, secrets *secret.Set) remoteTool {
	schema := json.RawMessage(`{"type":"object"}`)
	if object, ok := t.InputSchema.(map[string]any); ok {
		written, _ := json.Marshal(object) // it was JSON a moment ago
		if masked := []byte(secrets.Mask(string(written))); json.Valid(masked) {
			schema = masked
		}
	}
	hints := cmp.Or(t.Annotations, &sdk.ToolAnnotations{})
	return remoteTool{
		Name: t.Name, Schema: schema, ReadOnly: hints.ReadOnlyHint, OpenWorld: hints.OpenWorldHint,
		Description: texts.Head(secrets.Mask(cmp.Or(strings.TrimSpace(t.Description), t.Title, t.Name)), maxDescription),
	}
}

// withModelNames sorts tools and names each one server__tool. The result does not depend on the order in which the
// server listed them.
func withModelNames(server string, tools []remoteTool) []remoteTool {
	slices.SortStableFunc(tools, func(a, b remoteTool) int { return strings.Compare(a.Name, b.Name) })
	tools = slices.CompactFunc(tools, func(a, b remoteTool) bool { return a.Name == b.Name })
	prefix := safeName(server, maxServerName) + "__"
	if prefix[0] <= '9' { // the name starts with a digit or "-", and Gemini requires a letter
		prefix = safeName("mcp-"+server, maxServerName) + "__"
	}
	room, uses := maxName-len(prefix), map[string]int{}
	for _, t := range tools {
		uses[safeName(t.Name, room)]++
	}
	for i, t := range tools {
		name := safeName(t.Name, room)
		if uses[name] > 1 && name != t.Name {
			name = withHash(name, t.Name, room)
		}
		tools[i].modelName = prefix + name
	}
	return tools
}

// safeName replaces the characters that a provider would refuse with "-". It appends a hash if the name is too long
// or is not ASCII.
func safeName(name string, room int) string {
	plain := strings.Map(func(r rune) rune {
		if r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '-'
	}, name)
	if len(plain) > room || utf8.RuneCountInString(name) != len(name) {
		return withHash(strings.Trim(plain, "-"), name, room)
	}
	return plain
}

func withHash(plain, original string, room int) string {
	const digits = 8
	return texts.Head(plain, room-digits-1) + "-" + digest(original, digits)
}

// offered returns the tools that the server's filter lets through.
func (s *server) offered() []remoteTool {
	filter := s.options.Load().ToolFilter
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.cache.Tools), func(t remoteTool) bool { return !passes(filter, t) })
}

func passes(filter config.MCPToolFilter, t remoteTool) bool {
	fits := func(pattern string) bool { return matches(pattern, t.Name) || matches(pattern, t.modelName) }
	return (len(filter.Include) == 0 || slices.ContainsFunc(filter.Include, fits)) && !slices.ContainsFunc(filter.Exclude, fits)
}

// matches reports whether name matches a pattern, ignoring case. Only * is a wildcard.
func matches(pattern, name string) bool {
	literal := strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`, "/", "\x00")
	ok, _ := path.Match(literal.Replace(strings.ToLower(strings.TrimSpace(pattern))), strings.ReplaceAll(strings.ToLower(name), "/", "\x00"))
	return ok
}
