package attempt

import (
	"bytes"
	"context"
	"slices"

	"chela/internal/base/secret"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/toolpool"
)

// masked returns add, which passes a reply's pieces to onDelta with the secrets removed. Text that may be the start of
// a secret is held back until more text arrives or flush is called.
func masked(secrets *secret.Set, onDelta func(llm.Delta)) (add func(llm.Delta), flush func(cutOff bool)) {
	text, thinking := secret.Stream{Set: secrets}, secret.Stream{Set: secrets}
	pass := func(d llm.Delta) {
		if d != (llm.Delta{}) && onDelta != nil {
			onDelta(d)
		}
	}
	add = func(d llm.Delta) {
		switch {
		case d.Reset:
			text, thinking = secret.Stream{Set: secrets}, secret.Stream{Set: secrets}
			pass(d)
		case d.Thinking != "":
			pass(llm.Delta{Thinking: thinking.Add(d.Thinking)})
		default:
			pass(llm.Delta{Thinking: thinking.Flush(false)})
			pass(llm.Delta{Text: text.Add(d.Text)})
		}
	}
	return add, func(cutOff bool) {
		pass(llm.Delta{Thinking: thinking.Flush(cutOff)})
		pass(llm.Delta{Text: text.Flush(cutOff)})
	}
}

const placeholderNote = "[The arguments held " + secret.Placeholder + ", which stands for a key that you are not shown. " +
	"The tool got those very words, and not the key. A command can use a key only through a variable that it has been given.]"

// placeholderNotes is a pool that tells the model when a call ran without the key that it named.
// Keys are masked in a reply before its calls are stored or run.
type placeholderNotes struct{ *toolpool.Pool }

func (p placeholderNotes) Run(ctx context.Context, call tool.Call) tool.Result {
	result := p.Pool.Run(ctx, call)
	if result.Wait == nil && bytes.Contains(call.Arguments, []byte(secret.Placeholder)) {
		result.Content = append(slices.Clip(result.Content), llm.Text(placeholderNote))
	}
	return result
}
