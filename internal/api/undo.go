package api

import "chela/internal/host/undo"

// The operations on what turns did to files.
var (
	UndoTurn = Op[undo.Request, undo.Report]{Name: "chela.undo", Needs: Write, Detached: true}
	DiffTurn = Op[undo.DiffRequest, undo.Diff]{Name: "chela.diff", Needs: Write}
	// ListChanges lists no turns while undo is off.
	ListChanges = Op[undo.HistoryRequest, undo.History]{Name: "chela.changes", Needs: Read}
)
