package api

import (
	"math"
	"slices"
	"strings"

	"chela/internal/tools/toolcatalog"
	"chela/internal/tools/toolpool"
)

// Match is a command or a tool that fits a prompt.
type Match struct {
	Kind   string  `json:"kind"`
	Name   string  `json:"name"`
	Score  float64 `json:"score"`
	Source string  `json:"source"`
}

// Route lists the commands that a prompt names, then the best-matching command, the best-matching tool, and the rest
// by score.
func (s Surface) Route(prompt string, limit int) []Match {
	var candidates []toolpool.Candidate
	var all []Match
	for _, c := range s.Commands {
		candidates = append(candidates, toolpool.Candidate{Name: "/" + c.Name, Description: c.Summary, BuiltIn: c.Source == BuiltIn})
		all = append(all, Match{Kind: "command", Name: c.Name, Source: string(c.Source)})
	}
	for _, t := range s.Tools {
		candidates, all = append(candidates, t.Candidate(toolcatalog.All())), append(all, Match{Kind: "tool", Name: t.Name, Source: t.Source})
	}
	var named, best, rest []int
	words := strings.FieldsFunc(strings.ToLower(prompt), func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(",:;?!`\"'()", r) })
	for at, word := range words {
		name, slash := strings.CutPrefix(strings.TrimSuffix(word, "."), "/")
		i := slices.IndexFunc(s.Commands, func(c Command) bool { return c.HasName(name) })
		if (slash || at == 0 && len(words) == 1) && i >= 0 && !slices.Contains(named, i) {
			named = append(named, i)
		}
	}
	top := 1.0
	for _, found := range toolpool.Rank(candidates, prompt) {
		all[found.Index].Score, top = math.Round(found.Score*1000)/1000, max(top, math.Ceil(found.Score))
		if !slices.Contains(named, found.Index) {
			rest = append(rest, found.Index)
		}
	}
	for _, i := range named {
		all[i].Score = top + 1
	}
	for _, kind := range []string{"command", "tool"} {
		if at := slices.IndexFunc(rest, func(i int) bool { return all[i].Kind == kind }); at >= 0 && (kind == "tool" || named == nil) {
			best = append(best, rest[at])
			rest = slices.Delete(rest, at, at+1)
		}
	}
	matches := []Match{}
	for _, i := range slices.Concat(named, best, rest) {
		matches = append(matches, all[i])
	}
	return matches[:min(len(matches), limit)]
}
