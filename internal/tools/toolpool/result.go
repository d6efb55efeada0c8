package toolpool

import (
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

// finish prepares a result to be stored and sent. Its text becomes one leading block of valid UTF-8 that has no
// secrets, is not empty and is within the limits.
func (p *Pool) finish(result tool.Result, limits toolkit.Limits) tool.Result {
	text := p.scope.Secrets.Mask(strings.ToValidUTF8(llm.JoinText(result.Content), "\uFFFD"))
	text = strings.ReplaceAll(text, "\x00", "\uFFFD")
	others := slices.DeleteFunc(slices.Clone(result.Content), func(b llm.Block) bool { return b.Type == llm.TextBlock })
	switch blank := strings.TrimSpace(text) == ""; {
	case blank && len(others) > 0:
		text = "(no text)"
	case blank && result.IsError:
		text = "(the tool failed and gave no reason)"
	case blank:
		text = "(no output)"
	case !limits.Fits(text):
		if result.Fingerprint == "" {
			result.Fingerprint = toolkit.Fingerprint(text)
		}
		spill := toolkit.NewSpill(p.place.SpillDir)
		spill.Add([]byte(text))
		spill.Close()
		text = limits.Cut(text, spill.Hint())
	}
	result.Content = append([]llm.Block{llm.Text(text)}, others...)
	result.Details = p.maskDetails(result.Details)
	return result
}

// maskDetails masks secrets in the decoded strings, where JSON escapes cannot hide them. It drops details that are
// not JSON, because the transcript could not be written with them.
func (p *Pool) maskDetails(details json.RawMessage) json.RawMessage {
	value, err := decode(string(details))
	if err != nil {
		return nil
	}
	masked, err := json.Marshal(p.maskValue(value))
	if err != nil {
		return nil
	}
	return masked
}

func (p *Pool) maskValue(value any) any {
	switch v := value.(type) {
	case string:
		return p.scope.Secrets.Mask(v)
	case []any:
		for i := range v {
			v[i] = p.maskValue(v[i])
		}
	case map[string]any:
		masked := make(map[string]any, len(v))
		for key, item := range v {
			masked[p.scope.Secrets.Mask(key)] = p.maskValue(item)
		}
		return masked
	}
	return value
}
