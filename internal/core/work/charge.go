package work

import "chela/internal/core/llm"

// AssumedPrice is what spending ceilings count for a model whose price is unknown. It is the price of a large hosted
// model, so that a ceiling is reached too early rather than too late.
func AssumedPrice() llm.Price {
	return llm.Price{Input: 5, Output: 25, CacheRead: 0.5, CacheWrite: 6.25}
}

// Charge is usage as the spending ceilings count it.
type Charge struct {
	Tokens int
	USD    float64 // the known cost, and the assumed one where the price is unknown
}

// Plus adds two charges.
func (c Charge) Plus(d Charge) Charge { return Charge{c.Tokens + d.Tokens, c.USD + d.USD} }

// ChargeOf adds up what calls count toward the ceilings.
func ChargeOf(calls ...ModelCall) (total Charge) {
	for _, call := range calls {
		u := call.Usage
		if u.UnpricedTokens > 0 {
			u = u.Priced(AssumedPrice())
		}
		total = total.Plus(Charge{u.Total, u.Cost.Total})
	}
	return total
}
