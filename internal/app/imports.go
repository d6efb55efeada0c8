package app

import "chela/internal/store"

// ImportPart stores some of a conversation that another program wrote, without its secrets.
func (a *App) ImportPart(part store.Part) error {
	for i := range part.Entries {
		a.maskEntry(&part.Entries[i])
		if m := part.Entries[i].Message; m != nil {
			m.Preamble = a.Secrets.Mask(m.Preamble)
		}
	}
	return a.store.ImportPart(part)
}
