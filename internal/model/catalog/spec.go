package catalog

import (
	"cmp"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/core/llm"
)

// spec is what the catalogue knows of a model. Its ID is empty if the model has no row of its own.
type spec = config.CatalogueModel

func isPattern(m spec) bool { return strings.HasSuffix(m.ID, "*") }

func isModel(m spec, name string) bool {
	return strings.EqualFold(m.ID, name) || containsFold(m.Aliases, name)
}

func acceptsImages(input []string) bool { return containsFold(input, "image") }

func mergeSpec(base, over spec) spec {
	merged := overlay(base, over)
	merged.Aliases = slices.Concat(base.Aliases, over.Aliases)
	merged.Compat = overlay(base.Compat, over.Compat)
	if hasRates(over.Cost) {
		merged.Cost, merged.NextCost = mergeCost(base.Cost, over.Cost), over.NextCost
	}
	return merged
}

// row finds a model's own row in the catalogue. A dated snapshot with no row uses the row of its base model.
func (s *service) row(id string) (spec, bool) {
	i := slices.IndexFunc(s.Models, func(m spec) bool { return !isPattern(m) && isModel(m, id) })
	if at := strings.LastIndex(id, "-20"); i < 0 && at > 0 && strings.Trim(id[at:], "-0123456789") == "" {
		return s.row(id[:at])
	}
	if i < 0 {
		return spec{}, false
	}
	return s.Models[i], true
}

// ownSpec applies to base the patterns that match a model, shortest first, and then the model's own row.
func (s *service) ownSpec(base spec, id string) spec {
	row, _ := s.row(id)
	name := strings.ToLower(cmp.Or(row.ID, id))
	var patterns []spec
	for _, m := range s.Models {
		if prefix, ok := strings.CutSuffix(m.ID, "*"); ok && strings.HasPrefix(name, strings.ToLower(prefix)) {
			patterns = append(patterns, m)
		}
	}
	slices.SortStableFunc(patterns, func(a, b spec) int { return len(a.ID) - len(b.ID) })
	for _, m := range patterns {
		m.ID = ""
		base = mergeSpec(base, m)
	}
	return mergeSpec(base, row)
}

// spec describes a model at one of the providers, which may be nil.
func (all services) spec(s *service, id string) spec {
	if s == nil {
		return spec{}
	}
	m := s.ownSpec(spec{}, id)
	if maker, name := all.makerOf(s, id); maker != nil {
		made := maker.ownSpec(spec{}, name)
		made.API = ""
		// A reseller that translates requests does not accept the maker's switches, except
		// RequiresReasoningContent, which it passes on.
		if maker.API == "" || maker.API != cmp.Or(m.API, s.API) {
			made.Compat = llm.Compat{RequiresReasoningContent: maker.Compat.RequiresReasoningContent}
		}
		if m = s.ownSpec(made, id); made.ID != "" {
			row, _ := s.row(id) // the maker's window is better than the reseller's general default
			m.ID, m.ContextWindow = made.ID, cmp.Or(row.ContextWindow, made.ContextWindow)
		}
	}
	return withThinking(m)
}

// withThinking has a model that cannot stop thinking do the least instead.
func withThinking(m spec) spec {
	if llm.On(m.AlwaysThinks) && m.Compat.ReasoningEffortMap == nil {
		m.Compat.ReasoningEffortMap = map[string]string{"off": "low"}
	}
	return m
}

// makerOf finds the original provider of a model that s resells, and the model's id there. The reseller's id may
// be maker/model or the bare model name.
func (all services) makerOf(s *service, id string) (*service, string) {
	if !s.resells() {
		return nil, ""
	}
	prefix, name, hasMaker := strings.Cut(id, "/")
	if !hasMaker {
		name = id
	}
	for _, maker := range all {
		if !maker.featured() || maker.resells() || maker.local() {
			continue
		}
		own := name
		if maker.API == apiAnthropic { // resellers write claude-opus-4.6 for claude-opus-4-6
			own = strings.ReplaceAll(name, ".", "-")
		}
		if hasMaker {
			if maker.isNamed(prefix) {
				return maker, own
			}
		} else if _, listed := maker.row(own); listed {
			return maker, own
		}
	}
	return nil, ""
}
