package api

import "chela/internal/host/undo"

// The operations on what turns did to files.
var (
	UndoTurn = Op[undo.Request, undo.Report]{Name: "chela.undo", Needs: Write, Detached: true}
	DiffTurn = Op[undo.DiffRequest, undo.Diff]{Name: "chela.diff", Needs: Write}
)
