package work

import "time"

// KeyLimits are the limits of one model on one API key, as learned from the provider's errors.
type KeyLimits struct {
	// Until is when the limits are forgotten, since the user may move to a larger plan.
	Until time.Time `json:"until"`
	// Tokens bounds the estimate of the prompt and the output limit together, unless it is zero.
	Tokens int `json:"tokens,omitempty"`
	// Output bounds the output limit alone, unless it is zero.
	Output       int  `json:"output,omitempty"`
	NoSummary    bool `json:"noSummary,omitempty"`
	NoEagerInput bool `json:"noEagerInput,omitempty"`
}
