package llm

import "math"

// Usage counts the tokens of one or more model calls. The three input counts do not overlap.
type Usage struct {
	Input      int  `json:"input"` // neither read from the cache nor written to it
	Output     int  `json:"output"`
	CacheRead  int  `json:"cacheRead"`
	CacheWrite int  `json:"cacheWrite"`
	Total      int  `json:"totalTokens"`
	Cost       Cost `json:"cost"`
	Estimated  bool `json:"estimated,omitempty"` // the server reported nothing

	// CostReported says that Cost.Total is what the provider charged, and not worked out from a price.
	CostReported bool `json:"costReported,omitempty"`
	// UnpricedTokens is how many of the tokens Cost leaves out, because their price is unknown.
	UnpricedTokens int `json:"unpricedTokens,omitempty"`
}

// Cost is in US dollars. It is zero where the model's price is unknown.
type Cost struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
	Fees       float64 `json:"fees,omitempty"` // what is charged apart from tokens, as for a search
	Total      float64 `json:"total"`
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
	// Tiers are the prices of requests with long prompts.
	Tiers []PriceTier `json:"tiers,omitempty"`
	// Unknown distinguishes a model with no known price from a free model. The rates are then zero.
	Unknown bool `json:"unknown,omitempty"`
}

// PriceTier prices the whole of a request whose prompt has more than Above tokens.
type PriceTier struct {
	Above      int     `json:"above"`
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
}

// Free reports whether the model is known to cost nothing.
func (p Price) Free() bool {
	return !p.Unknown && p.Input+p.Output+p.CacheRead+p.CacheWrite == 0 && len(p.Tiers) == 0
}

// tierFor returns the rates for a prompt of the given size.
func (p Price) tierFor(prompt int) PriceTier {
	rates := PriceTier{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite}
	for _, tier := range p.Tiers {
		if prompt > tier.Above && tier.Above >= rates.Above {
			rates = tier
		}
	}
	return rates
}

// Prompt is the size of the request, with cached tokens counted once.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite }

// WithReportedCost records the charge that the provider reported, in dollars. Zero is a valid charge; a negative
// or infinite one is ignored.
func (u Usage) WithReportedCost(dollars float64) Usage {
	if dollars >= 0 && !math.IsInf(dollars, 0) {
		u.Cost, u.CostReported, u.UnpricedTokens = Cost{Total: dollars}, true, 0
	}
	return u
}

// WithFee adds a charge in dollars that does not depend on tokens. A reported cost includes it already.
func (u Usage) WithFee(dollars float64) Usage {
	if !u.CostReported {
		u.Cost.Fees, u.Cost.Total = u.Cost.Fees+dollars, u.Cost.Total+dollars
	}
	return u
}

// Priced fills in Total, Cost and UnpricedTokens from the four counts of one call. It leaves a
// reported cost as it is.
func (u Usage) Priced(price Price) Usage {
	const million = 1e6
	u.Total, u.UnpricedTokens = u.Prompt()+u.Output, 0
	if u.CostReported {
		return u
	}
	if price.Unknown {
		u.UnpricedTokens = u.Total
	}
	p := price.tierFor(u.Prompt())
	u.Cost = Cost{
		Input:      float64(u.Input) * p.Input / million,
		Output:     float64(u.Output) * p.Output / million,
		CacheRead:  float64(u.CacheRead) * p.CacheRead / million,
		CacheWrite: float64(u.CacheWrite) * p.CacheWrite / million,
		Fees:       u.Cost.Fees,
	}
	u.Cost.Total = u.Cost.Input + u.Cost.Output + u.Cost.CacheRead + u.Cost.CacheWrite + u.Cost.Fees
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
		// The sum's cost counts as reported only if every non-empty part's cost was reported.
		CostReported:   u.CostReported && (v.CostReported || v == Usage{}) || v.CostReported && u == Usage{},
		UnpricedTokens: u.UnpricedTokens + v.UnpricedTokens,
		Cost: Cost{
			Input:      u.Cost.Input + v.Cost.Input,
			Output:     u.Cost.Output + v.Cost.Output,
			CacheRead:  u.Cost.CacheRead + v.Cost.CacheRead,
			CacheWrite: u.Cost.CacheWrite + v.Cost.CacheWrite,
			Fees:       u.Cost.Fees + v.Cost.Fees,
			Total:      u.Cost.Total + v.Cost.Total,
		},
	}
}

// BytesPerToken is the average size of a token. Counting bytes gives a fair estimate for code, English and Chinese
// alike, which counting characters does not.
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

// EstimateTokens guesses the size of the whole request.
func (r Request) EstimateTokens() int { return r.FixedTokens() + EstimateTokens(r.Messages...) }

// FixedTokens guesses the size of the system prompt and the tools, which every request of a session repeats.
func (r Request) FixedTokens() int {
	size := len(r.System)
	for _, t := range r.Tools {
		size += len(t.Name) + len(t.Description) + len(t.Schema)
	}
	return size / BytesPerToken
}
