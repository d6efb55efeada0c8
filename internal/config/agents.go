package config

// Agents holds the defaults and the named agents.
type Agents struct {
	Defaults  AgentDefaults         `json:"defaults"`
	Entries   map[string]AgentEntry `json:"entries" keys:"lower" doc:"The agents, by id. With none there is one, main."`
	List      []AgentEntry          `json:"list" doc:"The agents as a list, each with an id."`
	Ownership string                `json:"ownership" enum:"explicit" doc:"With explicit, several agents and no named default cause a warning."`
}

// AgentEntry is one named agent. Loading fills each key that the entry leaves out from agents.defaults, and each key
// under tools from the global tools.
type AgentEntry struct {
	ID              string      `json:"id" doc:"The agent's id; in entries, the key gives it."`
	Default         bool        `json:"default" doc:"Use this agent when none is named; else the first is used."`
	Name            string      `json:"name" doc:"A name for people."`
	Workspace       string      `json:"workspace" path:"true" doc:"Its folder; workspace-ID in the state folder unless it is the default agent."`
	Model           ModelChoice `json:"model" doc:"Its model. Naming one inherits no fallbacks."`
	ThinkingDefault string      `json:"thinkingDefault" enum:"off,minimal,low,medium,high,xhigh,adaptive,max,ultra" doc:"How hard its models reason."`
	Tools           Tools       `json:"tools" access:"true" doc:"Its tool settings. A profile replaces the global one; allow and deny narrow further."`

	Params       ModelParams  `json:"params" doc:"Its own settings for requests."`
	AgentRuntime AgentRuntime `json:"agentRuntime" doc:"Its own choice of harness."`

	Subagents SubagentSettings `json:"subagents" doc:"What its sub-agents run as."`
	Heartbeat Heartbeat        `json:"heartbeat" doc:"Its own heartbeat settings."`

	Sandbox Sandbox `json:"sandbox" access:"true" doc:"Its own sandbox settings."`

	Memory       Memory       `json:"memory" doc:"Its own memory settings."`
	MemorySearch MemorySearch `json:"memorySearch" doc:"The older place of its memory.search."`

	Skills       []string         `json:"skills" doc:"The only skills that it gets, in place of the default list."`
	SkillsLimits AgentSkillLimits `json:"skillsLimits"`
}

// SystemAgent names the default agent.
type SystemAgent struct {
	AgentID string `json:"agentId" doc:"The agent to use when none is named."`
}

// AgentDefaults are the settings that every agent starts from.
type AgentDefaults struct {
	Model           ModelChoice           `json:"model" doc:"The model, as provider/model, or {primary, fallbacks}."`
	Models          map[string]ModelEntry `json:"models" doc:"Aliases and settings, by provider/model."`
	Params          ModelParams           `json:"params"`
	Workspace       string                `json:"workspace" path:"true" doc:"The folder that the agent works in."`
	TimeoutSeconds  int                   `json:"timeoutSeconds" default:"600" min:"0" doc:"Time limit of a run; 0 for none."`
	MaxModelCalls   int                   `json:"maxModelCalls" default:"200" min:"1" doc:"Most model calls in one run."`
	MaxConcurrent   int                   `json:"maxConcurrent" default:"4" min:"1" doc:"Runs at once, across sessions."`
	UserTimezone    string                `json:"userTimezone" doc:"IANA time zone; the host's if unset."`
	ThinkingDefault string                `json:"thinkingDefault" enum:"off,minimal,low,medium,high,xhigh,adaptive,max,ultra" doc:"How hard models reason, unless a session or run says."`
	Sandbox         Sandbox               `json:"sandbox" access:"true"`
	AgentRuntime    AgentRuntime          `json:"agentRuntime"`
	Compaction      Compaction            `json:"compaction"`
	ContextPruning  ContextPruning        `json:"contextPruning"`
	Subagents       Subagents             `json:"subagents"`
	Skills          []string              `json:"skills" doc:"The only skills that agents get, by name; all if unset, none if empty."`
	Heartbeat       Heartbeat             `json:"heartbeat"`
	SystemAgent     SystemAgent           `json:"systemAgent"`
	MemorySearch    MemorySearch          `json:"memorySearch" doc:"The older place of memory.search; what is set here wins."`

	SkipBootstrap          bool `json:"skipBootstrap" doc:"Put no starter files in a new workspace."`
	MemoryInPrompt         bool `json:"memoryInPrompt" doc:"Put MEMORY.md in the owner's prompt, as it was when the conversation began, was compacted or went on after a pause."`
	BootstrapMaxChars      int  `json:"bootstrapMaxChars" default:"20000" min:"1" doc:"Most characters of one workspace file in the prompt."`
	BootstrapTotalMaxChars int  `json:"bootstrapTotalMaxChars" default:"60000" min:"1" doc:"Most characters of all workspace files in the prompt."`
}

// ModelChoice is a model and the fallbacks to try when it fails.
type ModelChoice struct {
	Primary   string   `json:"primary" short:"true" doc:"The model, as provider/model."`
	Fallbacks []string `json:"fallbacks" doc:"Models to try, in order, when the primary fails."`
}

// ModelEntry holds per-model settings.
type ModelEntry struct {
	Alias  string      `json:"alias" doc:"A short name for --model and /model."`
	Params ModelParams `json:"params"`
}

// Compaction configures how a long history is summarised.
type Compaction struct {
	Enabled          bool        `json:"enabled" default:"true" doc:"Summarise by itself, when the window fills and when the cache has expired."`
	KeepRecentTokens int         `json:"keepRecentTokens" default:"20000" min:"0" doc:"Recent history kept word for word."`
	ReserveTokens    int         `json:"reserveTokens" alias:"reserveTokensFloor" default:"20000" min:"0" doc:"Room kept free in the window; at most a quarter of it."`
	Model            string      `json:"model" doc:"The model that writes summaries. If unset: the session's, or after a pause its provider's small model."`
	TimeoutSeconds   int         `json:"timeoutSeconds" default:"180" min:"1" doc:"Time limit of one summary request."`
	MemoryFlush      MemoryFlush `json:"memoryFlush"`
}

// MemoryFlush configures the turn in which an agent saves notes before a compaction.
type MemoryFlush struct {
	Enabled bool `json:"enabled" default:"true" doc:"Before a compaction, give the agent a turn to append to its notes."`
}

// Agent is one agent's settings, with the defaults applied and Workspace absolute.
type Agent struct {
	AgentDefaults
	ID      string
	Name    string
	Default bool
	// Tools holds the global tool settings, overridden by the agent's own. Its ToolPolicy and ByProvider are always
	// the global ones, because Policies applies the agent's separately.
	Tools Tools

	key string // where the config defines the agent
	own Tools  // for the agent's own policies
}
