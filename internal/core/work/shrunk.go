package work

import "time"

// Shrunk records how the history was made smaller before a request that the cache could not answer.
type Shrunk struct {
	Pause   time.Duration `json:"pauseNs"`
	Expired bool          `json:"expired,omitempty"` // the pause was the cause, and not a change to the prefix

	Results  int `json:"results,omitempty"`  // tool results that were shortened
	Messages int `json:"messages,omitempty"` // messages that became a summary

	// These are estimates of the request's size, and of the dollars that the difference would have cost.
	TokensBefore int     `json:"tokensBefore"`
	TokensAfter  int     `json:"tokensAfter"`
	Saved        float64 `json:"saved,omitempty"`
}
