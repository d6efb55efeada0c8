package attempt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/engine/prompt"
	"chela/internal/model/catalog"
)

// recorder notes what each request was made of, so that it can be built again and so that a break
// in the prefix has a reason.
type recorder struct {
	*attempt
	setup setup

	fixed work.Prefix       // the parts that hold for the whole attempt
	last  work.Prefix       // of the last request that was answered
	specs map[string]string // snapshots of the models, by name
	// shrunk is what was done to the history, until a request of the conversation has recorded it.
	shrunk *work.Shrunk
}

func (a *attempt) newRecorder(s setup) *recorder {
	r := &recorder{attempt: a, last: a.sessionInfo.Prefix, specs: map[string]string{}}
	r.use(s)
	if r.fixed.Prompt != r.last.Prompt { // the owner is told of a cut once, and not on every turn
		for _, part := range s.prompt {
			if part.Cut != "" {
				a.notifyOwner(part.Cut)
			}
		}
	}
	return r
}

// use tells the recorder which prompt and tools the next requests have.
func (r *recorder) use(s setup) {
	r.setup = s
	r.fixed = work.Prefix{Prompt: r.Run.AddSnapshot(s.prompt), Tools: r.Run.AddSnapshot(s.request.Tools), Thinking: s.request.Thinking}
	if s.memory.inPrompt {
		r.fixed.Memory, r.fixed.MemoryAge = r.Run.AddSnapshot(s.memory.file), s.memory.age
	}
}

func (r *recorder) describe(ctx context.Context, call *work.ModelCall, req llm.Request, answered bool) {
	call.Request = work.Request{ModelSpec: r.spec(req.Model), MaxTokens: req.MaxTokens, CacheKey: req.CacheKey}
	if call.Purpose != "" {
		call.Request.Prefix = work.Prefix{
			Model: req.Model.Ref(), Cache: req.Cache, Thinking: req.Thinking, Tools: r.Run.AddSnapshot(req.Tools),
			Prompt: r.Run.AddSnapshot(prompt.Prompt{{Kind: prompt.SectionPart, Name: call.Purpose, Text: req.System}}),
		}
		call.Request.Messages = r.Run.AddPrivateSnapshot(transcript.ToStored(req.Messages))
		return
	}
	entries := r.session.Entries()
	call.Request.Prefix = r.prefix(req.Model)
	call.Request.Cache, call.Request.Omitted = req.Cache, transcript.OlderPictures(req.Messages)
	call.Request.From, call.Request.To = entries[0].Seq, entries[len(entries)-1].Seq+1
	call.Request.Audience = r.in.Audience()
	call.PrefixBreak = strings.Join(r.differences(ctx, call.Request.Prefix), "; ")
	if answered {
		r.last = call.Request.Prefix
		call.Shrunk, r.shrunk = r.shrunk, nil
	}
	if s := call.Shrunk; s != nil {
		cost := func(tokens int) float64 {
			return llm.Usage{CacheWrite: tokens}.Priced(req.Model.Price.For(req.Cache)).Cost.Total
		}
		s.Saved = cost(s.TokensBefore) - cost(s.TokensAfter)
	}
}

// spec returns the snapshot of a model, without the parts of its address and headers that may be credentials.
func (r *recorder) spec(model llm.Model) string {
	if r.specs[model.Ref()] == "" {
		model.Headers, model.BaseURL = nil, catalog.Address(model.BaseURL)
		r.specs[model.Ref()] = r.Run.AddSnapshot(model)
	}
	return r.specs[model.Ref()]
}

func (r *recorder) prefix(model llm.Model) work.Prefix {
	p := r.fixed
	p.Model = model.Ref()
	if rewrite := lastRewrite(r.session.Entries()); rewrite != nil {
		p.Rewrite = rewrite.Seq
	}
	return p
}

func lastRewrite(entries []transcript.Entry) *transcript.Entry {
	for i, e := range slices.Backward(entries) {
		if e.Rewrites() {
			return &entries[i]
		}
	}
	return nil
}

// differences says, for people, how a prefix differs from the last one.
func (r *recorder) differences(ctx context.Context, now work.Prefix) (reasons []string) {
	last := r.last
	if last.Model == "" {
		return nil
	}
	if now.Model != last.Model {
		reasons = append(reasons, fmt.Sprintf("the model changed from %s to %s", last.Model, now.Model))
	}
	if now.Tools != last.Tools {
		var before []llm.ToolSpec
		reasons = append(reasons, "the tools changed"+r.detail(ctx, last.Tools, &before, func() []string { return changedTools(before, r.setup.request.Tools) }))
	}
	if now.Prompt != last.Prompt {
		var before prompt.Prompt
		reasons = append(reasons, "the prompt changed"+r.detail(ctx, last.Prompt, &before, func() []string { return r.setup.prompt.Changes(before) }))
	}
	if now.Thinking != last.Thinking {
		reasons = append(reasons, "the thinking level changed")
	}
	if rewrite := lastRewrite(r.session.Entries()); now.Rewrite != last.Rewrite && rewrite != nil {
		reasons = append(reasons, rewrite.Reason())
	}
	if now.Omitted > last.Omitted {
		reasons = append(reasons, "older pictures were left out to make room for newer ones")
	}
	return reasons
}

func (r *recorder) detail(ctx context.Context, hash string, before any, changed func() []string) string {
	const maxNames = 8
	if r.Store.Snapshot(ctx, hash, before) != nil {
		return ""
	}
	names := changed()
	if len(names) > maxNames {
		names = append(names[:maxNames], "...")
	}
	return " (" + strings.Join(names, ", ") + ")"
}

func changedTools(before, after []llm.ToolSpec) (names []string) {
	for _, spec := range slices.Concat(before, after) {
		same := func(other llm.ToolSpec) bool { return other.Name == spec.Name && other.Description == spec.Description }
		if (!slices.ContainsFunc(before, same) || !slices.ContainsFunc(after, same)) && !slices.Contains(names, spec.Name) {
			names = append(names, spec.Name)
		}
	}
	return names
}
