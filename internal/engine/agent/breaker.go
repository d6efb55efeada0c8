package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

const (
	warnAtRepeat = 4
	stopAtRepeat = 8

	warningStart = "[Warning: you have repeated this call"
)

// breaker notices a model that is stuck in a loop: it makes the same calls with the same results, with nothing new in
// between. A test that is rerun after each of many different edits is progress.
type breaker struct {
	mu           sync.Mutex
	step         int
	lastProgress int // the last step that brought something new
	seen         map[[sha256.Size]byte]repeat
	stuck        string // the tool that reached stopAtRepeat
}

type repeat struct{ times, lastStep int }

func (b *breaker) nextStep() { b.step++ }

// count records a finished call, and returns a warning for the model if the call has been repeated too often.
func (b *breaker) count(call tool.Call, result tool.Result) string {
	key := fingerprint(call, result)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.seen == nil {
		b.seen = map[[sha256.Size]byte]repeat{}
	}
	r, known := b.seen[key]
	switch {
	case !known:
		b.lastProgress, r.times = b.step, 1
	case r.lastStep < b.lastProgress:
		r.times = 1
	case r.lastStep < b.step:
		r.times++
	}
	r.lastStep = b.step
	b.seen[key] = r

	if r.times >= stopAtRepeat {
		b.stuck = call.Name
	}
	if r.times < warnAtRepeat {
		return ""
	}
	return fmt.Sprintf(warningStart+" %d times with the same result. Try something else, "+
		"or tell the user what is in the way. The run ends at %d.]", r.times, stopAtRepeat)
}

// withoutWarning returns a stored result's content as the tool gave it.
func withoutWarning(content []llm.Block) []llm.Block {
	if last := len(content) - 1; last > 0 && strings.HasPrefix(content[last].Text, warningStart) {
		return content[:last]
	}
	return content
}

func (b *breaker) tripped() error {
	if b.stuck == "" {
		return nil
	}
	return limitError(fmt.Sprintf("the run was stopped because the model was stuck in a loop: it repeated the same %s call "+
		"%d times with the same result", b.stuck, stopAtRepeat))
}

func fingerprint(call tool.Call, result tool.Result) [sha256.Size]byte {
	var arguments any // decoded, so that key order and spacing do not count
	if json.Unmarshal(call.Arguments, &arguments) != nil {
		arguments = string(call.Arguments)
	}
	var outcome any = result.Content
	if result.Fingerprint != "" {
		outcome = result.Fingerprint
	}
	data, _ := json.Marshal([]any{call.Name, arguments, outcome}) // all three came from JSON or are plain
	return sha256.Sum256(data)
}
