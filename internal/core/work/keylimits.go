package work

import "time"

// KeyLimits is what a provider's errors have shown that one model does not take on one key.
type KeyLimits struct {
	// Until is when they are forgotten, since a plan can be raised.
	Until time.Time `json:"until"`
	// Tokens bounds the estimate of the prompt and the output limit together, unless it is zero.
	Tokens int `json:"tokens,omitempty"`
	// Output bounds the output limit alone, unless it is zero.
	Output       int  `json:"output,omitempty"`
	NoSummary    bool `json:"noSummary,omitempty"`
	NoEagerInput bool `json:"noEagerInput,omitempty"`
}
