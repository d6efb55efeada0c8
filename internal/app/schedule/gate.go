package schedule

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // prose for the model
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/cron"
	"chela/internal/tools/shell"
)

//go:embed gate.md
var gateNote string

const (
	gateOutputBytes = 8000
	gateSetUpTime   = 60 // seconds that a gate's run may take beside its command
)

// verdict is the result of a gate. If state has news, the gate is open. Otherwise it is shut, or it has failed.
type verdict struct {
	state   cron.GateState
	skipped string       // why it is shut
	outcome work.Outcome // of a gate that is not open, for the history
}

// gateSession returns the session in which the gate of an input runs. The clean-up knows its name, in case it is left behind.
func gateSession(in work.Input) string {
	return work.SessionKey(work.AgentOf(in.SessionKey), "hook:run:gate:"+in.ID)
}

// checkGate runs a gate's command as a call of the exec tool with the rights of in, so that the sandbox, the mark and the
// approval policy apply as they would to the model. Called again for the same input, it uses the stored result.
func (s *scheduler) checkGate(ctx context.Context, gate config.Gate, state cron.GateState, in work.Input) (v verdict, err error) {
	if v.state = state.For(gate); v.state.News != nil {
		return v, nil
	}
	call := gateInput(gate, in)
	ran, err := s.runTurn(ctx, call)
	if err != nil {
		return v, err
	}
	result, err := s.toolResult(ctx, call.ID)
	if err != nil {
		return v, err
	}
	v.outcome = work.Outcome{Status: work.OK, Untrusted: ran.Untrusted, StartedAt: ran.StartedAt, EndedAt: ran.EndedAt}
	printed, code, file := shell.ParseResult(result)
	output := cron.GateOutput{Digest: digestOf(printed, file), Text: cutMiddle(printed), Untrusted: ran.Untrusted}
	switch {
	case code == 1 && gate.When == cron.WhenSuccess:
		v.skipped = "The gate exited with 1: " + texts.Line(printed, 200)
	case code != 0:
		// Unless the config or a person stopped it, another try may work.
		v.outcome.Status, v.outcome.Cause = work.Failed, work.CauseInternal
		if ran.Cause == work.CauseConfig || ran.Cause == work.CauseStopped {
			v.outcome.Status, v.outcome.Cause = ran.Status, ran.Cause
		}
		v.outcome.Error = "its gate failed: " + lastWords(cmp.Or(result.Text(), ran.Error))
	case gate.When == cron.WhenSuccess:
		v.state.Last, v.state.News = output, &cron.GateNews{}
	case output.Digest == v.state.Last.Digest:
		v.skipped = "The gate's output has not changed."
	default:
		v.state.Last, v.state.News = output, &cron.GateNews{Before: v.state.Last}
	}
	return v, nil
}

// lastWords returns the last two lines of a result, which are the command's complaint and its status. Any advice from the
// sandbox, which is a first line in brackets, follows them.
func lastWords(result string) string {
	lines := strings.Split(strings.TrimSpace(result), "\n")
	last := lines[max(len(lines)-2, 0):]
	text := texts.Line(texts.Tail(strings.Join(last, " "), 240), 240)
	if len(lines) > 2 && strings.HasPrefix(lines[0], "[") {
		text += " " + texts.Line(lines[0], 240)
	}
	return text
}

func gateInput(gate config.Gate, in work.Input) work.Input {
	arguments, _ := json.Marshal(map[string]any{"command": gate.Command, "timeoutSeconds": gate.TimeoutSeconds}) // a string and a number always encode
	call := work.Input{
		ID: in.ID + ":gate", SessionKey: gateSession(in), Message: llm.UserText("Gate: " + gate.Command),
		From: in.From, Profile: in.Profile, Hosts: in.Hosts, Lane: work.Background, Mode: work.Followup,
		Call: &tool.Call{Name: shell.ExecTool.Name, Arguments: arguments}, TimeoutSeconds: gate.TimeoutSeconds + gateSetUpTime, NoLateReplies: true,
		// With no other tool, exec waits for the command's end.
		Options: work.Options{Model: in.Options.Model, Public: in.Options.Public,
			Tools: work.ToolFilter{Allow: []string{shell.ExecTool.Name}, Ceiling: in.Options.Tools.Ceiling, NoMCP: true}},
	}
	if in.From.Channel != "heartbeat" { // a heartbeat's mark is that of its earlier alerts, which the gate does not read
		call.Message.Untrusted = in.Message.Untrusted
	}
	return call
}

// toolResult returns the first tool result of a run, or the zero message if it has none.
func (s *scheduler) toolResult(ctx context.Context, runID string) (llm.Message, error) {
	record, err := s.db.RunRecord(ctx, runID)
	if err != nil {
		return llm.Message{}, store.IgnoreNotFound(err)
	}
	entries, err := s.db.EntriesOfRun(ctx, record)
	for _, e := range entries {
		if e.Is(llm.ToolResult) {
			return *e.Message, nil
		}
	}
	return llm.Message{}, err
}

// digestOf returns the digest of a command's output. If that was cut, file holds all of it, and text has the file's
// name, which differs each time.
func digestOf(text, file string) string {
	digest := sha256.New()
	if whole, err := os.Open(file); err == nil {
		defer whole.Close()
		_, _ = io.Copy(digest, whole) // output that cannot be read counts as changed
	}
	if file != "" {
		text = strings.ReplaceAll(text, file, "")
	}
	fmt.Fprint(digest, text)
	return fmt.Sprintf("%.16x", digest.Sum(nil))
}

func cutMiddle(text string) string {
	if len(text) <= gateOutputBytes {
		return text
	}
	return texts.Head(text, gateOutputBytes/2) + "\n[The middle is cut; run the command to see all of it.]\n" + texts.Tail(text, gateOutputBytes/2)
}

// withGateNews adds to an input what opened its gate.
func withGateNews(in work.Input, state cron.GateState) work.Input {
	text := strings.TrimSpace(gateNote) + "\n" + texts.Fenced(state.Command) + "\n"
	before := state.News.Before
	if before.Digest != "" {
		text += "Before:\n" + texts.Untrusted("the gate", before.Text) + "\nNow:\n"
	}
	in = withMark(in, cmp.Or(state.Last.Untrusted, before.Untrusted))
	in.Message.Content = append(slices.Clip(in.Message.Content), llm.Text(text+texts.Untrusted("the gate", state.Last.Text)))
	return in
}

// withMark marks an input for text that is added to it. The hosts that its own text names stay named.
func withMark(in work.Input, source string) work.Input {
	if in.Written == nil && in.Message.Untrusted == "" {
		in.Written = new(in.Message.Content[0].Text)
	}
	in.Message.Untrusted = cmp.Or(in.Message.Untrusted, source)
	return in
}
