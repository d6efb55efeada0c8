package shell

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // the description
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
)

//go:embed process.md
var processDescription string

var processTool = toolkit.Declare("process", processDescription, processSchema, tool.Traits{
	Group: tool.GroupRuntime, Profiles: tool.Coding, Risk: tool.HighRisk, Priority: 50,
	Unlisted: []string{"hex", "bracketed", "literal", "limit"},
	Kind:     tool.KindExecute, MainArgument: "action", Icon: "terminal",
	Keywords: "background job running kill poll output log server still 后台 进程 杀掉 终止 日志 输出",
})

const processSchema = `{"type":"object","properties":{` +
	`"action":{"type":"string","enum":["list","poll","log","write","send-keys","submit","paste","kill","remove"]},"sessionId":{"type":"string"},` +
	`"timeout":{"type":"number","minimum":0,"description":"poll: milliseconds to wait"},` +
	`"data":{"type":"string"},"eof":{"type":"boolean","description":"write: then close its input"},` +
	`"keys":{"type":"array","items":{"type":"string"},"description":"As in tmux: Enter, Up, C-c"},` +
	`"literal":{"type":"string"},"hex":{"type":"array","items":{"type":"string"}},"text":{"type":"string"},"bracketed":{"type":"boolean"},` +
	`"offset":{"type":"integer","minimum":0,"description":"log: first line, from 1"},` +
	`"limit":{"type":"integer","minimum":0}},"required":["action"]}`

type processArgs struct {
	Action, SessionID, Data string
	Timeout                 *float64
	EOF                     bool
	Offset, Limit           int
	Keys, Hex               []string
	Literal, Text           string
	Bracketed               *bool
}

const (
	defaultPoll = 5 * time.Second
	maxPoll     = 5 * time.Minute
)

func (s *runTools) process(ctx context.Context, args processArgs, call tool.Call) (tool.Result, error) {
	jobs, earlier := s.visible(ctx)
	if args.Action == "list" {
		return tool.Text(s.list(ctx, jobs, earlier)), nil
	}
	id := strings.TrimSpace(args.SessionID)
	if i := slices.IndexFunc(earlier, func(c store.BackgroundCommand) bool { return c.ID == id }); i >= 0 {
		return s.recall(ctx, earlier[i]), nil
	}
	i := slices.IndexFunc(jobs, func(j *job) bool { return j.id == id })
	if i < 0 {
		return tool.Errorf("%s needs the sessionId of a background command, and %q is not one.\n%s", args.Action, args.SessionID, s.list(ctx, jobs, nil)), nil
	}
	j := jobs[i]
	switch args.Action {
	case "poll":
		return s.poll(ctx, j, args.Timeout, call), nil
	case "log":
		if args.Offset == 0 && args.Limit == 0 {
			return s.report(ctx, j, view{all: true}, call), nil
		}
		if isClosed(j.exited) && s.isRecorded(j) {
			s.markSeen(ctx, j.id)
		}
		return j.page(max(args.Offset, 1), args.Limit, toolkit.LimitsFor(s.place, call).Minus(160, 1))
	case "write", "send-keys", "submit", "paste":
		data, err := j.encodeInput(args)
		if err = cmp.Or(err, s.guard.checkInput(ctx, j.spec)); err != nil {
			return tool.Result{}, err
		}
		return j.write(ctx, data, args.EOF)
	default: // kill or remove
		j.stop("was killed")
		<-j.gone
		<-j.exited
		result := s.report(ctx, j, view{}, call)
		if result.IsError = false; args.Action == "remove" {
			s.forget(j)
		}
		return result, nil
	}
}

// visible returns the session's commands that the run may see: those that this process has, and the records of the rest.
// A guest sees only their own.
func (s *runTools) visible(ctx context.Context) (jobs []*job, earlier []store.BackgroundCommand) {
	me := s.guard.Run.Input.From
	maySee := func(owner work.Sender) bool { return me.Owner || me == owner }
	if s.Records != nil {
		earlier, _ = s.Records.OfSession(ctx, s.place.SessionKey) // the commands in memory must be in reach even if this fails
	}
	earlier = slices.DeleteFunc(earlier, func(c store.BackgroundCommand) bool { return !maySee(c.Input.From) })
	jobs = s.find(func(j *job) bool {
		i := slices.IndexFunc(earlier, func(c store.BackgroundCommand) bool { return c.ID == j.id })
		if i >= 0 {
			earlier = slices.Delete(earlier, i, i+1)
		}
		return i >= 0 || j.session == s.place.SessionKey && maySee(j.spec.owner)
	})
	return jobs, earlier
}

// list leaves out the records of commands that have ended, which may be from before /new or have been removed.
func (s *runTools) list(ctx context.Context, jobs []*job, earlier []store.BackgroundCommand) string {
	var lines []string
	for _, j := range jobs {
		status, d := j.status()
		if d.Status != store.CommandRunning && s.isRecorded(j) {
			s.markSeen(ctx, j.id)
		}
		lines = append(lines, fmt.Sprintf("%s [%s] %s", j.id, status, texts.Line(toolkit.ScopeOf(ctx).Secrets.Mask(j.spec.script), 100)))
	}
	if elsewhere := slices.DeleteFunc(earlier, func(c store.BackgroundCommand) bool { return !c.Running() }); len(elsewhere) > 0 {
		lines = append(lines, store.DescribeCommands(elsewhere, true))
	}
	return cmp.Or(strings.Join(lines, "\n"), "This session has no background commands.")
}

// recall answers for a command of which this process has only the record.
func (s *runTools) recall(ctx context.Context, c store.BackgroundCommand) tool.Result {
	if c.Running() {
		return tool.Errorf("Another chela process runs this command, so it is out of reach here. The user can end it with /jobs stop %s.", c.ID)
	}
	s.markSeen(ctx, c.ID)
	return tool.Text(cmp.Or(strings.TrimSuffix(c.Output, "\n"), "(no output was kept)") + "\n[" + c.Status + "]")
}

// poll waits for the command to end if a timeout is given. Otherwise it waits briefly for any new output.
func (s *runTools) poll(ctx context.Context, j *job, timeoutMs *float64, call tool.Call) tool.Result {
	began, wait := time.Now(), defaultPoll
	if timeoutMs != nil {
		wait = min(duration(*timeoutMs, time.Millisecond), maxPoll)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	end := j.exited
	if isClosed(end) {
		end = j.gone
	}
	for ready := false; !ready && waiting.Err() == nil; {
		select {
		case <-end:
			ready = true
		case <-waiting.Done():
		case <-time.After(quietTime):
			ready = timeoutMs == nil && j.output.hasUnread()
		}
	}
	result := s.report(ctx, j, view{}, call)
	if time.Since(began) >= time.Second {
		// Polling a long build gives the same result many times, but must not be mistaken for a loop.
		result.Fingerprint += time.Since(j.started).String()
	}
	return result
}

// page returns lines of the output, from line first.
func (j *job) page(first, limit int, limits toolkit.Limits) (tool.Result, error) {
	status, _ := j.status()
	log, err := j.output.open()
	if err != nil {
		return tool.Result{}, fmt.Errorf("the saved output is gone (%w); log with no offset or limit still has its start and end", err)
	}
	defer log.Close()
	limit = min(cmp.Or(limit, limits.Lines), limits.Lines)
	var text []byte
	in := bufio.NewReaderSize(log, limits.Bytes)
	for line := 1; ; {
		piece, err := in.ReadSlice('\n')
		if len(piece) == 0 {
			break
		}
		if line-first >= limit || (len(text) > 0 && len(text)+len(piece) > limits.Bytes) {
			status += fmt.Sprintf("; go on with offset=%d", max(line, first+1))
			break
		}
		if line >= first {
			text = append(text, piece...)
		}
		if err == nil {
			line++
		}
	}
	return tool.Text(cmp.Or(strings.TrimSuffix(j.output.clean(string(text)), "\n"), "(no output there)") + "\n[" + status + "]"), nil
}
