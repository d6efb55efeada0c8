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

func (tx *tx) logCalls(run int64, e transcript.Entry) error {
	if e.Is(llm.ToolResult) {
		return tx.moveCall(run, e.Message.ToolCallID, "finished")
	}
	if !e.Is(llm.Assistant) {
		return nil
	}
	for i, call := range e.Message.Calls() {
		err := tx.exec(`INSERT INTO calls (run, entry_seq, position, id, name, state) VALUES (?, ?, ?, ?, ?, 'requested')`,
			run, e.Seq, i, call.ID, call.Name)
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *tx) moveCall(run int64, id, state string) error {
	changed, err := tx.update(`UPDATE calls SET state = ? WHERE run = ? AND id = ? AND state != 'finished'`, state, run, id)
	if err == nil && changed == 0 {
		return fmt.Errorf("the tool call %q is not open", id)
	}
	return err
}

func openCalls(q querier, run int64) ([]Call, error) {
	var calls []Call
	err := q.each(`SELECT id, name, state = 'started', answer FROM calls WHERE run = ? AND state != 'finished' ORDER BY entry_seq, position`,
		[]any{run}, func(scan func(...any) error) error {
			var call Call
			err := scan(&call.ID, &call.Name, &call.Started, asJSON{&call.Answer})
			calls = append(calls, call)
			return err
		})
	return calls, err
}

func (tx *tx) closeCalls(run runRow, session Session) error {
	calls, err := openCalls(tx.querier, run.n)
	if err != nil {
		return err
	}
	for _, call := range calls {
		why := transcript.NotRun
		if call.Started {
			why = transcript.Interrupted
		}
		result := viewOf(run.id, run.input).Mark(transcript.Of(transcript.Failure(call.ID, call.Name, why)))
		if _, err := tx.appendEntry(session, run.id, result); err != nil {
			return err
		}
		if err := tx.moveCall(run.n, call.ID, "finished"); err != nil {
			return err
		}
	}
	return nil
}
