package attempt

import (
	"context"
	"time"

	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/engine/prompt"
	"chela/internal/store"
	"chela/internal/tools/toolpool"
)

// Preview is what a run would start with.
type Preview struct {
	Request llm.Request // with the session's messages so far
	Prompt  prompt.Prompt
	Pool    *toolpool.Pool
	Notices []string
	Stages  []work.Stage
}

// Preview runs the same stages as a run of in would, up to opening the session, and asks no model. For a session that
// does not exist yet, only the key needs to be set.
func (b *Builtin) Preview(ctx context.Context, snapshot Snapshot, agent config.Agent, session store.Session, in work.Input) (p Preview, err error) {
	job := Job{Snapshot: snapshot, Agent: &agent, Emit: func(e event.Event) { p.Notices = append(p.Notices, e.Text) }}
	a := &attempt{Builtin: b, Job: job, in: in, sessionInfo: session, stageStart: time.Now()}
	s, err := a.prepare(ctx)
	if err != nil {
		return p, err
	}
	entries, err := b.Store.VisibleEntries(ctx, session, transcript.NewView(session.Key, "", in.Audience()))
	p.Request, p.Prompt, p.Pool, p.Stages = s.request, s.prompt, s.pool, a.stages
	p.Request.Messages = transcript.Messages(transcript.Mask(entries, b.Secrets))
	return p, err
}
