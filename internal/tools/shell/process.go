package shell

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // the description
	"fmt"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

//go:embed process.md
var processDescription string

var processTool = toolkit.Declare("process", processDescription, processSchema, tool.Traits{
	Group: tool.GroupRuntime, Profiles: tool.Coding, Risk: tool.HighRisk, Priority: 50,
	Kind: tool.KindExecute, MainArgument: "action", Icon: "terminal",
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
	if args.Action == "list" {
		return tool.Text(s.list(ctx)), nil
	}
	jobs := s.find(func(j *job) bool { return j.session == s.place.SessionKey && j.id == strings.TrimSpace(args.SessionID) })
	if len(jobs) == 0 {
		return tool.Errorf("%s needs the sessionId of a background command, and %q is not one. Commands end when chela exits.\n%s",
			args.Action, args.SessionID, s.list(ctx)), nil
	}
	j := jobs[0]
	switch args.Action {
	case "poll":
		return s.poll(ctx, j, args.Timeout, call), nil
	case "log":
		if args.Offset == 0 && args.Limit == 0 {
			return s.report(ctx, j, true, false, call), nil
		}
		return j.page(max(args.Offset, 1), args.Limit, toolkit.LimitsFor(s.place, call).Minus(160, 1))
	case "write", "send-keys", "submit", "paste":
		data, err := j.encodeInput(args)
		if err != nil {
			return tool.Result{}, err
		}
		return j.write(ctx, data, args.EOF)
	default: // kill or remove
		j.stop("was killed")
		<-j.gone
		<-j.exited
		result := s.report(ctx, j, false, false, call)
		if result.IsError = false; args.Action == "remove" {
			s.forget(j)
		}
		return result, nil
	}
}

func (s *runTools) list(ctx context.Context) string {
	var lines []string
	for _, j := range s.find(func(j *job) bool { return j.session == s.place.SessionKey }) {
		status, _ := j.status()
		lines = append(lines, fmt.Sprintf("%s [%s] %s", j.id, status, texts.Line(toolkit.ScopeOf(ctx).Secrets.Mask(j.script), 100)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "This session has no background commands.")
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
	result := s.report(ctx, j, false, false, call)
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
