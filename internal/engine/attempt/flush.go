package attempt

import (
	"cmp"
	"context"
	_ "embed" // the request to save
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/memory"
)

//go:embed flush.md
var flushRequest string

// memoryFlush returns the turn in which the agent saves what matters before a compaction, or nil
// where it has no notes to save to.
//
// The turn uses the conversation's prompt and tools, so that the provider can answer from its cache, but it is not
// added to the transcript. Its calls do not reach the tool pool. They can only append to a memory file, and appending
// the same text twice adds nothing, so no log is needed to recover from a crash.
func (a *attempt) memoryFlush(s setup, meter meter) func(context.Context, llm.Request) error {
	canWrite := slices.ContainsFunc(s.request.Tools, func(t llm.ToolSpec) bool { return t.Name == "write" })
	if !a.Agent.Compaction.MemoryFlush.Enabled || !a.private() || !canWrite || a.in.Options.PromptMode != work.FullPrompt {
		return nil
	}
	meter.purpose = "memory"
	return func(ctx context.Context, req llm.Request) error {
		ask := llm.UserText(strings.ReplaceAll(strings.TrimSpace(flushRequest), "{date}", store.Day(time.Now().In(meter.zone))))
		chain := a.newChain(s.models, req, meter, nil)
		chain.Health, chain.Notify = readOnlyHealth{a.Store}, func(string) {}
		limited, cancel := context.WithTimeout(ctx, time.Duration(a.Agent.Compaction.TimeoutSeconds)*time.Second)
		defer cancel()
		reply, err := chain.Complete(limited, append(slices.Clip(req.Messages), ask), func(llm.Delta) {})
		if _, fromModel := errors.AsType[*llm.Error](err); ctx.Err() == nil && (fromModel || limited.Err() != nil) {
			return nil // the summary matters more, and explain shows the failure
		} else if err != nil {
			return err
		}
		for _, call := range reply.Calls() {
			a.saveNote(ctx, a.Agent.Workspace, call)
		}
		return nil
	}
}

func (a *attempt) saveNote(ctx context.Context, workspace string, call llm.Block) {
	arguments := gjson.ParseBytes(call.Arguments)
	path, text := cmp.Or(arguments.Get("path").Str, arguments.Get("file_path").Str), arguments.Get("content").Str
	if call.Name != "write" || strings.TrimSpace(text) == "" {
		return
	}
	if a.Agent.MemoryInPrompt && a.guard.Limited(ctx) { // MEMORY.md would then steer later sessions, and nobody can be asked now
		path = "memory/" + store.Day(time.Now().In(a.Agent.Location())) + ".md"
	}
	file, err := memory.NotePath(workspace, path)
	if err == nil {
		err = a.guard.WritesNote(ctx, file)
	}
	if err == nil {
		err = memory.Append(workspace, path, a.Secrets.Mask(text))
	}
	if err != nil {
		a.notify("A note could not be saved before the compaction: " + err.Error())
	}
}
