package config

// Session configures how conversations are named and when they start afresh.
type Session struct {
	MainKey        string           `json:"mainKey" doc:"Name of an agent's main session."` // main
	Reset          Reset            `json:"reset"`
	ResetByType    map[string]Reset `json:"resetByType" doc:"Reset policy for direct, group or thread sessions."`
	ResetByChannel map[string]Reset `json:"resetByChannel" doc:"Reset policy for the sessions of one channel."`
	ResetTriggers  []string         `json:"resetTriggers" doc:"Further words that work as /new does."`
}

// Reset says when a session starts afresh by itself. After a load, Mode is set wherever the user
// wrote a policy, and AtHour is 4 unless given.
type Reset struct {
	Mode        string `json:"mode" doc:"When a session starts afresh."` // none (default), daily, idle
	AtHour      int    `json:"atHour" doc:"Hour of the daily reset."`
	IdleMinutes int    `json:"idleMinutes" doc:"Idle time before a reset; with daily, whichever comes first."`
}

// Messages configures how inputs are handled.
type Messages struct {
	Queue Queue `json:"queue"`
}

// Queue says what happens to a message that arrives while its session is busy.
type Queue struct {
	Mode                string            `json:"mode" doc:"What a message does to a busy session."` // steer (default), followup, collect, interrupt
	ByChannel           map[string]string `json:"byChannel" doc:"The mode for one channel."`
	DebounceMs          int               `json:"debounceMs" doc:"Quiet time before messages that had to wait start their turn."` // 500
	DebounceMsByChannel map[string]int    `json:"debounceMsByChannel" doc:"The quiet time for one channel."`
	Cap                 int               `json:"cap" doc:"Most waiting messages before drop applies; 0 drops nothing."`
	Drop                string            `json:"drop" doc:"What gives way at the cap."`                          // summarize (default), old, new
	MaxWaiting          int               `json:"maxWaiting" doc:"Waiting messages past which more are refused."` // 1000
}
