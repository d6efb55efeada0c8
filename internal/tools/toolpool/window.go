package toolpool

import (
	"cmp"
	"slices"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

// specOverhead is the bytes that a request spends around each tool.
const specOverhead = 60

// SpecBytes returns the space that a list of tools takes in a request.
func SpecBytes(specs ...llm.ToolSpec) (size int) {
	for _, spec := range specs {
		size += specOverhead + len(spec.Name) + len(spec.Description) + len(spec.Schema)
	}
	return size
}

// FitWindow lists as many tools as fit in a fifth of the model's context window, and makes the others load on
// demand. A window of 0 means unknown and sets no limit. FitWindow must not be called while a tool is running.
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
	if p.opts.Routine != nil {
		p.listMostUsed()
	}
	if room := window * llm.BytesPerToken / 5; window > 0 && SpecBytes(p.Specs()...) > room {
		p.listWithin(room - onDemandToolBytes)
	}
	p.addOnDemandTools()
}

// listMostUsed makes the built-in tools that routine work seldom needs load on demand, unless that saves too little.
func (p *Pool) listMostUsed() {
	const mostUsed = 75 // the priority from which tools read the web, the notes and the skills
	rare := func(m member) bool {
		return !m.external() && m.Priority < mostUsed && !slices.Contains(p.opts.Routine.Named, m.Name)
	}
	saved := 0
	for _, m := range p.tools {
		if rare(m) {
			saved += SpecBytes(m.listedSpec())
		}
	}
	for i, m := range p.tools {
		p.tools[i].onDemand = m.onDemand || rare(m) && saved > 2*onDemandToolBytes
	}
}

// listWithin lists the tools of highest priority that fit in room bytes, and makes the others load on demand.
func (p *Pool) listWithin(room int) {
	order := make([]*member, len(p.tools))
	for i := range p.tools {
		order[i] = &p.tools[i]
	}
	slices.SortStableFunc(order, func(a, b *member) int { return cmp.Compare(b.priority(), a.priority()) })
	for _, m := range order {
		if !m.onDemand {
			room -= SpecBytes(m.listedSpec())
			m.onDemand = m.priority() < tool.AlwaysListed && room < 0
		}
	}
}

// listedSpec returns what a request says of the tool.
func (m member) listedSpec() llm.ToolSpec {
	if m.Brief != nil {
		return *m.Brief
	}
	return m.ToolSpec
}

// priority puts the tools of servers and plugins behind all of chela's own.
func (m member) priority() int {
	if m.external() {
		return -1
	}
	return m.Priority
}

// Unlisted names the built-in tools that load on demand. There are some only when the window is small, or the
// run is routine.
func (p *Pool) Unlisted() (names []string) {
	for _, m := range p.tools {
		if m.onDemand && !m.external() {
			names = append(names, m.Name)
		}
	}
	return names
}
