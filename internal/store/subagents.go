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
	reportPrefix   = "report-" // a report's input id is this followed by its task's id
	maxReportBytes = 50_000
	// maxRounds keeps a model that answers each report with a new sub-agent from going on for ever.
	maxRounds = 10
)

// SpawnRequest asks for a sub-agent.
type SpawnRequest struct {
	RunID string     // the id of the run that asks
	Task  work.Input // the first input of the sub-agent's session
	Label string
	// Report is the input that the parent gets in the end. The store adds its id and content.
	Report                work.Input
	MaxDepth, MaxChildren int
}

// Spawn commits a sub-agent and its task, unless that would exceed a limit. A task whose id was accepted
// before adds nothing.
func (s *Store) Spawn(ctx context.Context, sp SpawnRequest) (Accepted, error) {
	parent := sp.Report.SessionKey
	return writeResult(ctx, s, func(tx *tx) (Accepted, error) {
		if known, err := findInput(tx.querier, sp.Task); !errors.Is(err, ErrNotFound) {
			return known, err
		}
		origin, err := value[string](tx.querier, `SELECT coalesce((SELECT origin FROM subagents WHERE ?2 || id = ?1 AND id = substr(?1, length(?2) + 1)), id)
			FROM runs WHERE id = ?1 AND state = 'running'`, sp.RunID, reportPrefix)
		if !tx.found(err) {
			return Accepted{}, ErrStale
		}
		var depth, working, ever int
		tx.check(tx.row(`SELECT 1 + coalesce((SELECT depth FROM subagents WHERE child_key = ?1), 0),
			(SELECT count(*) FROM subagents WHERE parent_key = ?1 AND state = 'working'),
			(SELECT count(*) FROM subagents WHERE parent_key = ?1 AND origin = ?2)`, parent, origin).scan(&depth, &working, &ever))
		switch {
		case depth > sp.MaxDepth:
			return Accepted{}, fmt.Errorf("sub-agents go only %d deep (subagents.maxSpawnDepth); do this task yourself", sp.MaxDepth)
		case working >= sp.MaxChildren:
			return Accepted{}, fmt.Errorf("%d sub-agents of this session are working, which is the most (subagents.maxChildrenPerAgent); wait for a report", working)
		case ever/maxRounds >= sp.MaxChildren:
			return Accepted{}, fmt.Errorf("one message has led to %d sub-agents, which is the most; tell the user how far the work is", ever)
		}
		accepted, err := tx.accept(sp.Task, QueueLimits{MaxWaiting: 1})
		tx.check(err)
		tx.exec(`UPDATE sessions SET settings = ? WHERE key = ?`, asJSON{Settings{Label: sp.Label}}, sp.Task.SessionKey)
		tx.exec(`INSERT INTO subagents (id, child_key, parent_key, run_id, origin, depth, state, report) VALUES (?, ?, ?, ?, ?, ?, 'working', ?)`,
			sp.Task.ID, sp.Task.SessionKey, parent, sp.RunID, origin, depth, asJSON{sp.Report})
		return accepted, nil
	})
}

// SubagentEffects is what a transaction did to the sub-agents or the parent of its session.
type SubagentEffects struct {
	Stopped []Ended // the work of sub-agents, and their reports that were waiting
	// Parent is the key of the session that was sent a report, and Seq is that input's sequence number.
	Parent string
	Seq    int64
}

// updateSubagents is the last step of ending a run or an input. If the run was stopped, so are its sub-agents.
// If the session is a sub-agent with nothing left to do, it reports to its parent.
func (tx *tx) updateSubagents(o work.Outcome) (effects SubagentEffects) {
	if o.Status == work.Aborted && o.Error != work.Interrupted {
		effects.Stopped = tx.stopChildren(o.SessionKey, o.RunID)
	}
	tx.reportToParent(o, &effects)
	return effects
}

// stopSubagents stops a session's sub-agents and withdraws their waiting reports. If inputID is set, it does
// so only for the sub-agents which that input led to.
func (tx *tx) stopSubagents(key, inputID string) (effects SubagentEffects) {
	waiting, err := listJSON[work.Input](tx.querier, `SELECT envelope FROM inputs CROSS JOIN subagents ON subagents.id = substr(inputs.id, length(?3) + 1)
		WHERE session_key = ?1 AND inputs.run_id IS NULL AND parent_key = ?1 AND ?2 IN ('', origin)`, key, inputID, reportPrefix)
	tx.check(err)
	if effects.Stopped = tx.stopChildren(key, inputID); len(effects.Stopped) > 0 {
		tx.reportToParent(stoppedOutcome(key), &effects)
	}
	for _, in := range waiting {
		effects.Stopped = append(effects.Stopped, tx.settle(in, stoppedOutcome(key)))
	}
	return effects
}

func stoppedOutcome(key string) work.Outcome {
	return work.Outcome{SessionKey: key, Status: work.Aborted, Cause: work.CauseStopped, Error: "stopped"}
}

// stopChildren ends the work of a session's sub-agents and of theirs. Each is marked as stopped first, so that
// none reports to its parent.
func (tx *tx) stopChildren(key, inputID string) (stopped []Ended) {
	children, err := list[string](tx.querier, `UPDATE subagents SET state = 'stopped', report = NULL
		WHERE parent_key = ?1 AND state = 'working' AND ?2 IN ('', run_id, origin) RETURNING child_key`, key, inputID)
	tx.check(err)
	for _, child := range children {
		stopped = append(stopped, tx.stopChildren(child, "")...)
		tx.endBackground(child, key, "was ended with its sub-agent")
		if run, err := activeRun(tx.querier, child); tx.found(err) {
			stopped = append(stopped, tx.endRun(run, stoppedOutcome(child)))
		}
		for {
			in, err := firstWaiting(tx.querier, child, noLimit)
			if !tx.found(err) {
				break
			}
			stopped = append(stopped, tx.settle(in.Input, stoppedOutcome(child)))
		}
	}
	return stopped
}

// reportToParent queues a sub-agent's result as an input to its parent, if the sub-agent has no work left.
func (tx *tx) reportToParent(last work.Outcome, effects *SubagentEffects) {
	key := last.SessionKey
	if !work.IsSubagent(key) {
		return
	}
	var id string
	var in work.Input
	var cutShort bool
	err := tx.row(`SELECT id, report, EXISTS (SELECT 1 FROM subagents WHERE parent_key = ?1 AND state = 'stopped')
		FROM subagents WHERE child_key = ?1 AND state = 'working'
		AND NOT EXISTS (SELECT 1 FROM subagents WHERE parent_key = ?1 AND state = 'working')`, key).scan(&id, asJSON{&in}, &cutShort)
	if !tx.found(err) {
		return
	}
	if waiting, active := tx.backlog(key); waiting+active > 0 {
		return
	}
	if cutShort && last.Status == work.OK { // its run ended by itself before the stop reached it
		last = stoppedOutcome(key)
	}
	outcomes, err := listJSON[work.Outcome](tx.querier, `SELECT outcome FROM runs WHERE session_key = ? ORDER BY n`, key)
	tx.check(err)
	parent := tx.ensureSession(in.SessionKey, "")
	text := reportText(outcomes, last)
	if left := tx.handOver(key, in); len(left) > 0 {
		text += "\n\nIts background commands are now yours:\n" + DescribeCommands(left, true)
	}
	in.ID, in.Message.Timestamp = reportPrefix+id, now()
	in.Message.Untrusted = tx.sessionOrZero(key).Untrusted
	for _, o := range outcomes {
		in.Message.Untrusted = cmp.Or(in.Message.Untrusted, o.Untrusted)
	}
	in.Message.Content = []llm.Block{llm.Text(text)}
	// The queue's limits do not apply, because the limits on sub-agents already bound the number of reports.
	effects.Seq = tx.insertInput(in, parent.transcript, fromMillis(now()), false)
	effects.Parent = parent.Key
	tx.exec(`UPDATE subagents SET state = 'reported', report = NULL WHERE id = ?`, id)
}

// reportText joins the replies of all of a sub-agent's turns, because the last one alone may not hold the
// result.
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

// Subagent describes a session that another session has given a task.
type Subagent struct {
	Key, Origin string
	State       string // "working", "reported" or "stopped"
	ReportID    string // the id of the input that carries its report
}

// Subagents lists the sub-agents that a session's run led to, oldest first. If runID is empty, it lists those
// that are still working.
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
