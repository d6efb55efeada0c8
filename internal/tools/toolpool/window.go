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
	slices.SortStableFunc(order, func(a, b *member) int { return cmp.Compare(b.priority(), a.priority()) })
	for _, m := range order {
		if !m.onDemand {
			room -= SpecBytes(m.ToolSpec)
			m.onDemand = m.priority() < tool.AlwaysListed && room < 0
		}
	}
}

// priority puts the tools of servers and plugins behind all of chela's own.
func (m member) priority() int {
	if m.external() {
		return -1
	}
	return m.Priority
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
