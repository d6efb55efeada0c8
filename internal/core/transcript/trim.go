package transcript

import (
	"cmp"
	"slices"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

// applyTrims returns copies of the messages in entries, as later trims leave them.
func applyTrims(entries []Entry) []llm.Message {
	messages := make([]llm.Message, 0, len(entries))
	trims, stale := indexTrims(entries), false
	for i, e := range slices.Backward(entries) {
		stale = stale || e.Rewrites()
		if e.Message == nil || e.Is(llm.Assistant) && e.Message.Provider == NoticeProvider {
			continue
		}
		m := *e.Message
		m.Stale = stale
		if t := trims.at(i); t.Stubs && !t.Refused && e.Stubbable() {
			m.Content = stub(e)
		} else if t != (Trim{}) {
			m.Content = t.apply(m)
		}
		messages = append(messages, m)
	}
	slices.Reverse(messages)
	return messages
}

// trimIndex is a segment tree over a log's entries, so that applying many trims does not take one pass over the log
// for each.
type trimIndex []Trim

func indexTrims(entries []Entry) (index trimIndex) {
	for i, e := range entries {
		if e.Trim == nil {
			continue
		}
		if index == nil {
			index = make(trimIndex, 2*len(entries))
		}
		leaf := func(seq int64) int {
			at, _ := slices.BinarySearchFunc(entries[:i], seq, func(e Entry, seq int64) int { return cmp.Compare(e.Seq, seq) })
			return len(entries) + at
		}
		for from, to := leaf(e.Trim.From), leaf(e.Trim.To); from < to; from, to = (from+1)/2, to/2 {
			if from%2 == 1 {
				index[from].add(*e.Trim)
			}
			if to%2 == 1 {
				index[to-1].add(*e.Trim)
			}
		}
	}
	return index
}

// at returns the combination of the trims that cover the i-th entry.
func (index trimIndex) at(i int) (all Trim) {
	for node := len(index)/2 + i; index != nil && node > 0; node /= 2 {
		all.add(index[node])
	}
	return all
}

func (t *Trim) covers(e Entry) bool { return t.From <= e.Seq && e.Seq < t.To }

func (t *Trim) add(other Trim) {
	t.Images, t.Thinking, t.Refused = t.Images || other.Images, t.Thinking || other.Thinking, t.Refused || other.Refused
	t.Stubs = t.Stubs || other.Stubs
	if other.ResultBytes > 0 && (t.ResultBytes == 0 || other.ResultBytes < t.ResultBytes) {
		t.ResultBytes = other.ResultBytes
	}
}

func (t *Trim) apply(m llm.Message) []llm.Block {
	if t.Refused && m.Role != llm.Assistant {
		return []llm.Block{llm.Text(refusedContent)}
	}
	var kept []llm.Block
	for _, b := range m.Content {
		switch {
		case t.Images && b.Type == llm.ImageBlock:
			b = llm.Text(rejectedImage)
		case t.Thinking && b.Type == llm.ThinkingBlock:
			continue
		case t.Thinking:
			b.TextSignature, b.ThoughtSignature = "", ""
		}
		if t.ResultBytes > 0 && m.Role == llm.ToolResult {
			b.Text = texts.ElideMiddle(b.Text, t.ResultBytes)
		}
		kept = append(kept, b)
	}
	return kept
}
