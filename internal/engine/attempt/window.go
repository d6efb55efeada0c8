package attempt

import (
	"context"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/engine/compact"
	"chela/internal/engine/prompt"
	"chela/internal/tools/skill"
	"chela/internal/tools/toolpool"
)

// resultBytes is the room for the results of one step's calls together: a quarter of the window, but
// no more than half of what the prompt and the tools leave for the conversation.
func (a *attempt) resultBytes(s setup) int {
	window := s.models.first().ContextWindow
	conversation := compact.Limit(window, a.Agent.Compaction) - s.request.FixedTokens()
	return min(window/4, conversation/2) * llm.BytesPerToken
}

// listSkills returns the skills that a window has room to list, and how many more there are.
func listSkills(skills *skill.Set, window int) (listed []prompt.Skill, more int) {
	all, more := skills.Listing()
	for _, one := range all {
		listed = append(listed, prompt.Skill(one))
	}
	count := prompt.ListedSkills(listed, window)
	return listed[:count], more + len(all) - count
}

// skillTools returns skill_search if the prompt cannot list every skill.
func skillTools(skills *skill.Set, window int) []tool.Tool {
	if _, more := listSkills(skills, window); more == 0 {
		return nil
	}
	return []tool.Tool{skills.SearchTool()}
}

// fitToModel returns a function that adapts a request to the model that is about to be tried. The prompt and the tool
// list were made for the first model's window. A fallback's window may be too small for them, and so may the window
// that a server names when it refuses a request.
func (a *attempt) fitToModel(ctx context.Context, first setup, requests *recorder) func(*llm.Request) {
	fixed := len(first.request.System) + toolpool.SpecBytes(first.request.Tools...)
	same := func(a, b llm.Model) bool { return a.Ref() == b.Ref() && a.ContextWindow == b.ContextWindow }
	current := first
	return func(req *llm.Request) {
		model := first.request.Model
		if window := req.Model.ContextWindow; window < model.ContextWindow && fixed > prompt.FixedBytes(window) {
			model = req.Model
		}
		if !same(model, current.request.Model) {
			first.pool.FitWindow(model.ContextWindow)
			if current = first; !same(model, first.request.Model) {
				current = a.promptFor(ctx, first, model)
			}
			requests.use(current)
		}
		req.System, req.Tools = current.request.System, current.request.Tools
	}
}
