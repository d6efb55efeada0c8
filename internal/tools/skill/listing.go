package skill

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"chela/internal/base/rank"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

// These limit the characters of a description. The short limit applies when the list would not fit otherwise.
const (
	longDescription  = 1024
	shortDescription = 160
)

// Listed is one skill in the prompt.
type Listed struct {
	Name string
	XML  string
}

type listing struct {
	entries []Listed
	more    int
}

// Listing returns the sorted skills that the prompt lists, and the number of other skills that only a search can
// find. The skills of lowest precedence are left out first.
func (s *Set) Listing() (entries []Listed, more int) {
	l := s.listing()
	return slices.Clone(l.entries), l.more
}

// offered returns the skills that the model may choose by itself.
func (s *Set) offered() []*Skill {
	var skills []*Skill
	for skill := range s.eligible {
		if skill.ModelInvocable {
			skills = append(skills, skill)
		}
	}
	return skills
}

func (s *Set) list() listing {
	skills := s.offered()
	wanted := skills[:min(len(skills), s.limits.MaxSkillsInPrompt)]
	entries := fit(wanted, longDescription, s.limits.MaxSkillsPromptChars)
	if len(entries) < len(wanted) {
		entries = fit(wanted, shortDescription, s.limits.MaxSkillsPromptChars)
	}
	slices.SortFunc(entries, func(a, b Listed) int { return strings.Compare(a.Name, b.Name) })
	return listing{entries, len(skills) - len(entries)}
}

// fit lists as many skills as fit in chars characters, counting a line end for each.
func fit(skills []*Skill, description, chars int) []Listed {
	var entries []Listed
	for _, skill := range skills {
		element := skill.element(description)
		if chars -= utf8.RuneCountInString(element) + 1; chars < 0 {
			break
		}
		entries = append(entries, Listed{skill.Name, element})
	}
	return entries
}

func (s *Skill) element(description int) string {
	return "<skill><name>" + escape(s.Name) + "</name><description>" + escape(shorten(s.Description, description)) +
		"</description><location>" + escape(s.Path) + "</location></skill>"
}

// escape escapes text for XML. It leaves quotes alone, because they are harmless between tags and cost tokens as
// entities.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\n", "&#10;", "\r", "&#13;").Replace

// shorten keeps at most n characters, an ellipsis included.
func shorten(text string, n int) string {
	if utf8.RuneCountInString(text) <= n {
		return text
	}
	return strings.TrimSpace(string([]rune(text)[:n-1])) + "…"
}

//go:embed skill_search.md
var searchDescription string

const (
	searchSchema  = `{"type":"object","properties":{"query":{"type":"string","description":"Keywords for the task"}},"required":["query"]}`
	searchResults = 8
)

var searchTool = toolkit.Declare("skill_search", searchDescription, searchSchema, tool.Traits{
	Group: tool.GroupOpenClaw, Profiles: tool.Coding, Risk: tool.LowRisk, ReadOnly: true, Priority: 75, MainArgument: "query",
	Keywords: "skill ability capability 技能 能力",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{searchTool}

// SearchTool returns skill_search.
func (s *Set) SearchTool() tool.Tool { return toolkit.Bind(searchTool, s.runSearch) }

func (s *Set) newIndex() *rank.Index {
	var items []rank.Item
	for _, skill := range s.offered() {
		items = append(items, rank.Item{{Text: skill.Name, Weight: 3}, {Text: shorten(skill.Description, 4*longDescription), Weight: 1}})
	}
	return rank.New(items)
}

func (s *Set) runSearch(_ context.Context, args struct{ Query string }, _ tool.Call) (tool.Result, error) {
	if strings.TrimSpace(args.Query) == "" {
		return tool.Errorf("Give query: a few keywords for the task."), nil
	}
	skills := s.offered()
	var found []string
	for _, match := range s.index().Search(args.Query, searchResults) {
		found = append(found, skills[match.Index].element(longDescription))
	}
	if found == nil {
		return tool.Text(fmt.Sprintf("None of the %d skills matches. Try other words, or go on without a skill.", len(skills))), nil
	}
	return tool.Text(strings.Join(found, "\n")), nil
}
