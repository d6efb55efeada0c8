package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

const (
	reportPrefix   = "report-" // before a task's id, makes the id of its report
	maxReportBytes = 50_000
	// maxRounds keeps a model that answers each report with a new sub-agent from going on for ever.
	maxRounds = 10
)

// SpawnRequest asks for a sub-agent.
type SpawnRequest struct {
	RunID string     // of the run that asks
	Task  work.Input // to a new session
	Label string
	// Report is the input that the parent gets in the end. The store adds its id and content.
	Report                work.Input
	MaxDepth, MaxChildren int
}

// Spawn commits a sub-agent and its task, within the caps. A task whose id is known adds nothing.
func (s *Store) Spawn(ctx context.Context, sp SpawnRequest) (accepted Accepted, err error) {
	parent := sp.Report.SessionKey
	err = s.write(ctx, func(tx *tx) (err error) {
		if accepted, err = findInput(tx.querier, sp.Task); !errors.Is(err, ErrNotFound) {
			return err
		}
		var origin string
		err = tx.row(`SELECT coalesce((SELECT origin FROM subagents WHERE ?2 || id = ?1 AND id = substr(?1, length(?2) + 1)), id)
			FROM runs WHERE id = ?1 AND state = 'running'`, sp.RunID, reportPrefix).scan(&origin)
		if errors.Is(err, ErrNotFound) {
			return ErrStale
		} else if err != nil {
			return err
		}
		var depth, working, ever int
		err = tx.row(`SELECT 1 + coalesce((SELECT depth FROM subagents WHERE child_key = ?1), 0),
			(SELECT count(*) FROM subagents WHERE parent_key = ?1 AND state = 'working'),
			(SELECT count(*) FROM subagents WHERE parent_key = ?1 AND origin = ?2)`, parent, origin).scan(&depth, &working, &ever)
		switch {
		case err != nil:
			return err
		case depth > sp.MaxDepth:
			return fmt.Errorf("sub-agents go only %d deep (subagents.maxSpawnDepth); do this task yourself", sp.MaxDepth)
		case working >= sp.MaxChildren:
			return fmt.Errorf("%d sub-agents of this session are working, which is the most (subagents.maxChildrenPerAgent); wait for a report", working)
		case ever/maxRounds >= sp.MaxChildren:
			return fmt.Errorf("one message has led to %d sub-agents, which is the most; tell the user how far the work is", ever)
		}
		if accepted, err = tx.accept(sp.Task, QueueLimits{MaxWaiting: 1}); err != nil {
			return err
		}
		if err := tx.exec(`UPDATE sessions SET settings = ? WHERE key = ?`, asJSON{Settings{Label: sp.Label}}, sp.Task.SessionKey); err != nil {
			return err
		}
		return tx.exec(`INSERT INTO subagents (id, child_key, parent_key, run_id, origin, depth, state, report) VALUES (?, ?, ?, ?, ?, ?, 'working', ?)`,
			sp.Task.ID, sp.Task.SessionKey, parent, sp.RunID, origin, depth, asJSON{sp.Report})
	})
	return accepted, err
}

// SubagentEffects is what a transaction did to the relatives of its session.
type SubagentEffects struct {
	Stopped []Ended // the work of sub-agents, and their reports that were waiting
	// Parent is the session that got a report, whose order of arrival is Seq.
	Parent string
	Seq    int64
}

// updateSubagents is the last step of an ending. A run that was stopped takes its sub-agents with it, and a
// sub-agent that has nothing left to do reports.
func (tx *tx) updateSubagents(ended Ended, err error) (Ended, error) {
	o := ended.Outcome
	if err == nil && o.Status == work.Aborted && o.Error != work.Interrupted {
		ended.Subagents.Stopped, err = tx.stopChildren(o.SessionKey, o.RunID)
	}
	if err == nil {
		err = tx.reportToParent(o, &ended.Subagents)
	}
	return ended, err
}

// stopSubagents stops a session's sub-agents, or with an inputID those that this input led to.
func (tx *tx) stopSubagents(key, inputID string) (kin SubagentEffects, err error) {
	waiting, err := listJSON[work.Input](tx.querier, `SELECT envelope FROM inputs CROSS JOIN subagents ON subagents.id = substr(inputs.id, length(?3) + 1)
		WHERE session_key = ?1 AND inputs.run_id IS NULL AND parent_key = ?1 AND ?2 IN ('', origin)`, key, inputID, reportPrefix)
	if err == nil {
		kin.Stopped, err = tx.stopChildren(key, inputID)
	}
	if err == nil && len(kin.Stopped) > 0 {
		err = tx.reportToParent(stoppedOutcome(key), &kin)
	}
	for i := 0; err == nil && i < len(waiting); i++ {
		var ended Ended
		ended, err = tx.settle(waiting[i], stoppedOutcome(key))
		kin.Stopped = append(kin.Stopped, ended)
	}
	return kin, err
}

func stoppedOutcome(key string) work.Outcome {
	return work.Outcome{SessionKey: key, Status: work.Aborted, Cause: work.CauseStopped, Error: "stopped"}
}

// stopChildren ends all work below a session. Each child is marked first, so that none reports.
func (tx *tx) stopChildren(key, inputID string) (stopped []Ended, err error) {
	children, err := list[string](tx.querier, `UPDATE subagents SET state = 'stopped', report = NULL
		WHERE parent_key = ?1 AND state = 'working' AND ?2 IN ('', run_id, origin) RETURNING child_key`, key, inputID)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		below, err := tx.stopChildren(child, "")
		if err != nil {
			return nil, err
		}
		for stopped = append(stopped, below...); ; {
			ended, err := tx.stopNext(child)
			if errors.Is(err, ErrNotFound) {
				break
			} else if err != nil {
				return nil, err
			}
			stopped = append(stopped, ended)
		}
	}
	return stopped, nil
}

// stopNext ends a session's run, or else its first waiting input.
func (tx *tx) stopNext(key string) (Ended, error) {
	if run, err := activeRun(tx.querier, key); err == nil {
		return tx.endRun(run, stoppedOutcome(key))
	} else if !errors.Is(err, ErrNotFound) {
		return Ended{}, err
	}
	in, err := firstWaiting(tx.querier, key, noLimit)
	if err != nil {
		return Ended{}, err
	}
	return tx.settle(in.Input, stoppedOutcome(key))
}

// reportToParent gives a sub-agent's parent the result, if last was the end of all its work.
func (tx *tx) reportToParent(last work.Outcome, kin *SubagentEffects) error {
	key := last.SessionKey
	if !work.IsSubagent(key) {
		return nil
	}
	var id string
	var in work.Input
	var cutShort bool
	err := tx.row(`SELECT id, report, EXISTS (SELECT 1 FROM subagents WHERE parent_key = ?1 AND state = 'stopped')
		FROM subagents WHERE child_key = ?1 AND state = 'working'
		AND NOT EXISTS (SELECT 1 FROM subagents WHERE parent_key = ?1 AND state = 'working')`, key).scan(&id, asJSON{&in}, &cutShort)
	if err != nil {
		return ignoreNotFound(err)
	}
	if waiting, active, err := backlog(tx.querier, key); err != nil || waiting+active > 0 {
		return err
	}
	if cutShort && last.Status == work.OK { // its run ended by itself before the stop reached it
		last = stoppedOutcome(key)
	}
	outcomes, err := listJSON[work.Outcome](tx.querier, `SELECT outcome FROM runs WHERE session_key = ? ORDER BY n`, key)
	if err != nil {
		return err
	}
	parent, err := tx.ensureSession(in.SessionKey, "")
	if err != nil {
		return err
	}
	in.ID, in.Message.Timestamp = reportPrefix+id, now()
	in.Message.Content = []llm.Block{llm.Text(reportText(outcomes, last))}
	// No cap applies: the caps on sub-agents bound the reports.
	if kin.Seq, err = tx.insertInput(in, parent.transcript, fromMillis(now()), false); err != nil {
		return err
	}
	kin.Parent = parent.Key
	return tx.exec(`UPDATE subagents SET state = 'reported', report = NULL WHERE id = ?`, id)
}

// reportText has what each of a sub-agent's turns came to, since its last may add nothing.
func reportText(turns []work.Outcome, last work.Outcome) string {
	var parts []string
	for _, o := range turns {
		if o.Status != work.OK && o.RunID != last.RunID {
			parts = append(parts, "(One of its turns did not finish: "+o.Error+")")
		} else if o.Reply != "" && o.Harness != "" { // a chat command has no harness
			parts = append(parts, o.Reply)
		}
	}
	said := texts.ElideMiddle(strings.Join(parts, "\n\n"), maxReportBytes)
	if last.Status != work.OK {
		return strings.TrimSpace("The sub-agent did not finish: " + last.Error + "\n\n" + said)
	}
	return cmp.Or(said, "(It finished and had nothing to say.)")
}

// Subagent is a sub-agent.
type Subagent struct {
	Key, Origin string
	State       string // "working", "reported" or "stopped"
	ReportID    string // of the input that it reports with
}

// Subagents lists the sub-agents that a session's run led to, oldest first. With no runID it lists
// those that are working.
func (s *Store) Subagents(ctx context.Context, key, runID string) ([]Subagent, error) {
	const columns = `SELECT child_key, origin, state, '` + reportPrefix + `' || id FROM subagents WHERE parent_key = ? `
	query, args := columns+`AND origin = ? ORDER BY rowid`, []any{key, runID}
	if runID == "" {
		query, args = columns+`AND state = 'working'`, args[:1]
	}
	return collect(s.shortRead(ctx), query, args, func(c *Subagent) []any { return []any{&c.Key, &c.Origin, &c.State, &c.ReportID} })
}

// Ancestors lists the sessions above a sub-agent, its parent first.
func (s *Store) Ancestors(ctx context.Context, key string) ([]string, error) {
	return list[string](s.reader(ctx), `WITH RECURSIVE above (key) AS (
			SELECT parent_key FROM subagents WHERE child_key = ?
			UNION SELECT parent_key FROM subagents JOIN above ON child_key = above.key)
		SELECT key FROM above`, key)
}
