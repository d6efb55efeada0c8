package store

import (
	"fmt"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
)

// Call is a tool call that has no result yet.
type Call struct {
	ID, Name string
	Started  bool
	Answer   *tool.Answer // set if the call has parked the run and its wait has ended
}

func (tx *tx) logCalls(run int64, e transcript.Entry) {
	switch {
	case e.Is(llm.ToolResult):
		tx.moveCall(run, e.Message.ToolCallID, "finished")
	case e.Is(llm.Assistant):
		for i, call := range e.Message.Calls() {
			tx.exec(`INSERT INTO calls (run, entry_seq, position, id, name, state) VALUES (?, ?, ?, ?, ?, 'requested')`,
				run, e.Seq, i, call.ID, call.Name)
		}
	}
}

func (tx *tx) moveCall(run int64, id, state string) {
	if tx.exec(`UPDATE calls SET state = ? WHERE run = ? AND id = ? AND state != 'finished'`, state, run, id) == 0 {
		tx.check(fmt.Errorf("the tool call %q is not open", id))
	}
}

func (tx *tx) openCalls(run int64) []Call {
	const query = `SELECT id, name, state = 'started', answer FROM calls WHERE run = ? AND state != 'finished' ORDER BY entry_seq, position`
	calls, err := collect(tx.querier, query, []any{run}, func(c *Call) []any { return []any{&c.ID, &c.Name, &c.Started, asJSON{&c.Answer}} })
	tx.check(err)
	return calls
}

func (tx *tx) closeCalls(run runRow, session Session) {
	for _, call := range tx.openCalls(run.n) {
		why := transcript.NotRun
		if call.Started {
			why = transcript.Interrupted
		}
		result := viewOf(run.id, run.input).Mark(transcript.Of(transcript.Failure(call.ID, call.Name, why)))
		tx.appendEntry(session, run.id, result)
		tx.moveCall(run.n, call.ID, "finished")
	}
}
