package app

import "chela/internal/toolpool"

// sources are where a run's tools come from, beside the file, command, skill and memory tools that
// the attempt makes itself.
func (a *App) sources() []toolpool.Source {
	return []toolpool.Source{}
}
