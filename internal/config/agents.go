package config

// Agents holds the defaults and the named agents.
type Agents struct {
	Defaults AgentDefaults `json:"defaults"`
}

// AgentDefaults are the settings that every agent starts from.
type AgentDefaults struct {
	Model           ModelChoice           `json:"model" doc:"The model, as provider/model, or {primary, fallbacks}."`
	Models          map[string]ModelEntry `json:"models" doc:"Aliases, by provider/model."`
	Workspace       string                `json:"workspace" doc:"The folder that the agent works in."`
	TimeoutSeconds  int                   `json:"timeoutSeconds" doc:"Time limit of a run; 0 for none."` // 600
	MaxModelCalls   int                   `json:"maxModelCalls" doc:"Most model calls in one run."`      // 200
	MaxConcurrent   int                   `json:"maxConcurrent" doc:"Runs at once, across sessions."`    // 4
	UserTimezone    string                `json:"userTimezone" doc:"IANA time zone; the host's if unset."`
	ThinkingDefault string                `json:"thinkingDefault" doc:"How hard models reason, unless a session or run says."`
	Compaction      Compaction            `json:"compaction"`
	Subagents       Subagents             `json:"subagents"`

	BootstrapMaxChars      int `json:"bootstrapMaxChars" doc:"Most characters of one workspace file in the prompt."`       // 20000
	BootstrapTotalMaxChars int `json:"bootstrapTotalMaxChars" doc:"Most characters of all workspace files in the prompt."` // 60000
}

// ModelChoice is a model and those to try when it fails.
type ModelChoice struct {
	Primary   string   `json:"primary" doc:"The model, as provider/model."`
	Fallbacks []string `json:"fallbacks" doc:"Models to try, in order, when the primary fails."`
}

// ModelEntry holds per-model settings.
type ModelEntry struct {
	Alias string `json:"alias" doc:"A short name for --model and /model."`
}

// Compaction configures how a long history is summarised.
type Compaction struct {
	Enabled          bool   `json:"enabled" doc:"Compact by itself when the window fills."`                     // true
	KeepRecentTokens int    `json:"keepRecentTokens" doc:"Recent history kept word for word."`                  // 20000
	ReserveTokens    int    `json:"reserveTokens" doc:"Room kept free in the window; at most a quarter of it."` // 20000
	Model            string `json:"model" doc:"The model that writes summaries; the session's if unset."`
	TimeoutSeconds   int    `json:"timeoutSeconds" doc:"Time limit of one summary request."` // 180
}

// Subagents configures nested work.
type Subagents struct {
	MaxConcurrent int `json:"maxConcurrent" doc:"Nested runs at once."` // 8
}

// Agent is one agent's settings, with the defaults applied and Workspace absolute.
type Agent struct {
	AgentDefaults
	ID      string
	Name    string
	Default bool
	// Tools holds the global tool settings with the agent's own on top. Its ToolPolicy and
	// ByProvider stay the global ones; see Policies.
	Tools Tools
}
