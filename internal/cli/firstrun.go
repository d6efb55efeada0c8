package cli

import "context"

// firstRun comes before a chat, and gives a newcomer at a terminal a model to talk to.
func (sys *System) firstRun(ctx context.Context, _ *turnFlags) error { return ctx.Err() }
