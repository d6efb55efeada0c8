package llm

// Usage counts the tokens of one or more model calls. The three input counts do not overlap.
type Usage struct {
	Input      int  `json:"input"` // neither read from the cache nor written to it
	Output     int  `json:"output"`
	CacheRead  int  `json:"cacheRead"`
	CacheWrite int  `json:"cacheWrite"`
	Total      int  `json:"totalTokens"`
	Cost       Cost `json:"cost"`
	Estimated  bool `json:"estimated,omitempty"` // the server reported nothing
}

// Cost is in US dollars. It is zero where the model's price is unknown.
type Cost struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
	Total      float64 `json:"total"`
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
}

// Prompt is the size of the request, with cached tokens counted once.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite }

// Priced fills in Total and Cost from the four counts.
func (u Usage) Priced(p Price) Usage {
	const million = 1e6
	u.Total = u.Prompt() + u.Output
	u.Cost = Cost{
		Input:      float64(u.Input) * p.Input / million,
		Output:     float64(u.Output) * p.Output / million,
		CacheRead:  float64(u.CacheRead) * p.CacheRead / million,
		CacheWrite: float64(u.CacheWrite) * p.CacheWrite / million,
	}
	u.Cost.Total = u.Cost.Input + u.Cost.Output + u.Cost.CacheRead + u.Cost.CacheWrite
	return u
}

// Plus adds two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Input:      u.Input + v.Input,
		Output:     u.Output + v.Output,
		CacheRead:  u.CacheRead + v.CacheRead,
		CacheWrite: u.CacheWrite + v.CacheWrite,
		Total:      u.Total + v.Total,
		Estimated:  u.Estimated || v.Estimated,
		Cost: Cost{
			Input:      u.Cost.Input + v.Cost.Input,
			Output:     u.Cost.Output + v.Cost.Output,
			CacheRead:  u.Cost.CacheRead + v.Cost.CacheRead,
			CacheWrite: u.Cost.CacheWrite + v.Cost.CacheWrite,
			Total:      u.Cost.Total + v.Cost.Total,
		},
	}
}

// BytesPerToken is close for code, English and Chinese alike, which a count of characters is not.
const BytesPerToken = 4

const (
	imageTokens   = 1600 // about what providers charge for a picture at their largest useful size
	messageTokens = 4    // role markers
)

// EstimateTokens guesses the size of messages that no provider has counted yet.
func EstimateTokens(messages ...Message) int {
	tokens := 0
	for _, m := range messages {
		size := len(m.Preamble)
		for _, b := range m.Content {
			size += len(b.Text) + len(b.Thinking) + len(b.Name) + len(b.Arguments)
			if b.Type == ImageBlock {
				tokens += imageTokens
			}
		}
		tokens += messageTokens + size/BytesPerToken
	}
	return tokens
}

// FixedTokens guesses the size of what every request of a session repeats: prompt and tools.
func (r Request) FixedTokens() int {
	size := len(r.System)
	for _, t := range r.Tools {
		size += len(t.Name) + len(t.Description) + len(t.Schema)
	}
	return size / BytesPerToken
}
