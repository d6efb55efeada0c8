package toolkit

import "context"

// Undo lets a tool add to the record for undo what a look at the files before and after its call would miss. A nil
// function means that nothing is recorded.
type Undo struct {
	// Writing is called before the tool writes a real path that its arguments do not name, and done afterwards.
	Writing func(path string) (done func())
	// CommandEnded is called when a command ends that was meant to end within the call, but outlived it. It waits for
	// the call to return.
	CommandEnded func(killed bool)
}

type undoKey struct{}

// WithUndo attaches an Undo to the context of a call.
func WithUndo(ctx context.Context, undo Undo) context.Context {
	return context.WithValue(ctx, undoKey{}, undo)
}

// UndoOf returns the Undo of a call, whose functions are never nil.
func UndoOf(ctx context.Context) Undo {
	undo, _ := ctx.Value(undoKey{}).(Undo)
	if undo.Writing == nil {
		undo.Writing = func(string) func() { return func() {} }
	}
	if undo.CommandEnded == nil {
		undo.CommandEnded = func(bool) {}
	}
	return undo
}
