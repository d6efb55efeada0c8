package toolpool

import (
	"cmp"
	"slices"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

// specOverhead is the bytes that a request spends around each tool.
const specOverhead = 60

// SpecBytes is the room that a list of tools takes in a request.
func SpecBytes(specs ...llm.ToolSpec) (size int) {
	for _, spec := range specs {
		size += specOverhead + len(spec.Name) + len(spec.Description) + len(spec.Schema)
	}
	return size
}

// FitWindow lists as many tools as a fifth of a model's window holds, and has the others load on
// demand. A window of 0 is unknown, and sets no limit. It must not be called while a tool runs.
func (p *Pool) FitWindow(window int) {
	p.tools, p.removed, p.scope.Withheld = slices.Clone(p.allowed), slices.Clip(p.denied), nil
	for _, e := range p.removed {
		p.scope.Withheld = append(p.scope.Withheld, e.Name)
	}
	if p.opts.ListBytes == 0 {
		return
	}
	external := 0
	for _, m := range p.tools {
		if m.external() {
			external += SpecBytes(m.ToolSpec)
		}
	}
	for i, m := range p.tools {
		p.tools[i].onDemand = m.external() && external > p.opts.ListBytes
	}
	if room := window * llm.BytesPerToken / 5; window > 0 && SpecBytes(p.Specs()...) > room {
		p.listWithin(room - doorBytes)
	}
	p.addDoors()
}

// listWithin keeps the most useful tools in the list. The servers' and plugins' tools are the first to go.
func (p *Pool) listWithin(room int) {
	order := make([]*member, len(p.tools))
	for i := range p.tools {
		order[i] = &p.tools[i]
	}
	slices.SortStableFunc(order, func(a, b *member) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, m := range order {
		if !m.onDemand {
			room -= SpecBytes(m.ToolSpec)
			m.onDemand = m.rank() > 0 && room < 0
		}
	}
}

// rank orders tools by their claim to a place in a short list. Those of rank 0 always have one: the
// four that most work needs, and a client's, which cannot be called any other way.
func (m member) rank() int {
	useful := []string{"web_search", "web_fetch", "memory_search", "skill_search", "cron", "message", "grep", "glob", "process", "memory_get"}
	switch i := slices.Index(useful, m.Name); {
	case m.Source == tool.FromClient || slices.Contains([]string{"read", "write", "edit", "exec"}, m.Name):
		return 0
	case i >= 0:
		return 1 + i
	case m.external():
		return 2 + len(useful)
	}
	return 1 + len(useful)
}

// Unlisted names chela's own tools that load on demand, which they do only in a small window.
func (p *Pool) Unlisted() (names []string) {
	for _, m := range p.tools {
		if m.onDemand && !m.external() {
			names = append(names, m.Name)
		}
	}
	return names
}
