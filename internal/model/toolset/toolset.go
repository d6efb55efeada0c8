// Package toolset fits a request's tools to what its provider accepts, since one tool that is
// refused fails the whole request. Names that had to change are changed back in the reply.
package toolset

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

const maxName = 64

// Dialect holds a provider's requirements for tools, beyond those that all providers share.
type Dialect struct {
	MaxTools int // 0 for no limit
	// Google wants names to start with a letter or _, parameters to be identifiers, and each
	// required parameter to be described.
	Google bool
	// Moonshot wants each schema to have a type or anyOf but not both, and each required parameter
	// to be described.
	Moonshot bool
}

// IsMoonshot reports whether Moonshot may be what serves a model, directly or behind a router.
func IsMoonshot(model llm.Model) bool {
	names := strings.ToLower(model.Provider + " " + model.ID + " " + model.BaseURL)
	return strings.Contains(names, "moonshot") || strings.Contains(names, "kimi")
}

func (d Dialect) describesRequired() bool { return d.Google || d.Moonshot }

// Set is the tools of one request as they are sent.
type Set struct {
	// Skipped holds a sentence for each tool, or run of tools, that is left out.
	Skipped []string

	tools   []llm.ToolSpec
	renamed []renamedTool
}

// renamedTool is a tool that is sent under another name, or with some parameters renamed.
type renamedTool struct {
	original, sent string
	keys           *keyAliases
}

// Fit adapts tools to a dialect. The same tools always give the same set.
func Fit(tools []llm.ToolSpec, d Dialect) Set {
	s := Set{tools: make([]llm.ToolSpec, 0, len(tools))}
	for i, t := range tools {
		if i > 0 && t.Name == tools[i-1].Name { // they are sorted
			s.skip(t.Name, "another tool has its name")
			continue
		}
		schema, keys, err := d.schema(t.Schema)
		if err != nil {
			s.skip(t.Name, err.Error())
			continue
		}
		sent := t.Name
		if !d.validToolName(sent) {
			sent = alias(t.Name, func(name string) bool {
				named := func(t llm.ToolSpec) bool { return t.Name == name }
				return slices.ContainsFunc(tools, named) || slices.ContainsFunc(s.tools, named)
			})
		}
		if sent != t.Name || keys != nil {
			s.renamed = append(s.renamed, renamedTool{t.Name, sent, keys})
		}
		s.tools = append(s.tools, llm.ToolSpec{Name: sent, Description: t.Description, Schema: schema})
	}
	if d.MaxTools > 0 && len(s.tools) > d.MaxTools {
		s.trim(d.MaxTools)
	}
	return s
}

func (s *Set) skip(name, why string) {
	s.Skipped = append(s.Skipped, fmt.Sprintf("the tool %q is not offered to the model: %s", texts.Head(name, 2*maxName), why))
}

// trim drops tools until limit remain. It drops those from MCP servers, named server__tool, first, because simply
// cutting the end of the sorted list would drop read and write.
func (s *Set) trim(limit int) {
	const maxListed = 10
	var dropped []string
	for _, mark := range []string{"__", ""} {
		for i := len(s.tools) - 1; i >= 0 && len(s.tools) > limit; i-- {
			if strings.Contains(s.tools[i].Name, mark) {
				dropped = append(dropped, s.tools[i].Name)
				s.tools = slices.Delete(s.tools, i, i+1)
			}
		}
	}
	slices.Sort(dropped)
	names := strings.Join(dropped[:min(len(dropped), maxListed)], ", ")
	if len(dropped) > maxListed {
		names += fmt.Sprintf(" and %d more", len(dropped)-maxListed)
	}
	s.Skipped = append(s.Skipped, fmt.Sprintf("the provider takes %d tools, so the model is not offered %s; choose what to leave out with tools.deny", limit, names))
}

// Request returns req with the set's tools, and its past calls under the names that are sent.
func (s Set) Request(req llm.Request) llm.Request {
	req.Tools = s.tools
	if len(s.renamed) == 0 {
		return req
	}
	req.Messages = slices.Clone(req.Messages)
	for i := range req.Messages {
		m := &req.Messages[i]
		if m.Role == llm.Assistant {
			m.Content = slices.Clone(m.Content)
		}
		for _, c := range s.renamed {
			if m.ToolName == c.original {
				m.ToolName = c.sent
			}
			for j := range m.Content {
				if b := &m.Content[j]; b.Type == llm.ToolCallBlock && b.Name == c.original {
					b.Name, b.Arguments = c.sent, c.keys.rename(b.Arguments, true)
				}
			}
		}
	}
	return req
}

// Restore gives the calls in a reply the names that their tools know.
func (s Set) Restore(reply *llm.Message) {
	for _, c := range s.renamed {
		for i := range reply.Content {
			if b := &reply.Content[i]; b.Type == llm.ToolCallBlock && b.Name == c.sent {
				b.Name, b.Arguments = c.original, c.keys.rename(b.Arguments, false)
			}
		}
	}
}

func isLetter(c rune) bool { return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isWord(c rune) bool { return isLetter(c) || '0' <= c && c <= '9' }

func (d Dialect) validToolName(name string) bool {
	return wire.IsName(name) && (!d.Google || isLetter(rune(name[0])))
}

func (d Dialect) validPropertyName(name string) bool {
	for i, c := range name {
		if d.Google && !isLetter(c) && (i == 0 || !isWord(c)) || !isWord(c) && c != '.' && c != '-' {
			return false
		}
	}
	return name != "" && len(name) <= maxName
}

// alias derives a tool or parameter name that every provider accepts and that is not already taken.
func alias(name string, taken func(string) bool) string {
	base := strings.Join(strings.FieldsFunc(name, func(c rune) bool { return !isWord(c) }), "_")
	if base == "" || !isLetter(rune(base[0])) {
		base = "_" + base
	}
	short := base
	for try := 0; short == "_" || len(short) > maxName || taken(short); try++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", name, try))
		short = fmt.Sprintf("%s_%x", base[:min(len(base), maxName-7)], sum[:3])
	}
	return short
}
