package config

// Browser configures the browser tool.
type Browser struct {
	Enabled         bool              `json:"enabled" default:"true" access:"true" doc:"Offer the browser tool."`
	EvaluateEnabled bool              `json:"evaluateEnabled" default:"true" access:"true" doc:"Let the model run its own JavaScript in a page."`
	ExecutablePath  string            `json:"executablePath" doc:"The browser's program, by path or name; if unset, the first of Chrome, Chromium, Brave and Edge that is installed."`
	Headless        bool              `json:"headless" default:"true" doc:"Run with no window. Where there is no display, it always does."`
	NoSandbox       bool              `json:"noSandbox" doc:"Switch the browser's own sandbox off, as some containers need. It is always off for root."`
	ActionTimeoutMs int               `json:"actionTimeoutMs" default:"30000" min:"100" max:"300000" doc:"How long an action waits for a page, unless the call says otherwise."`
	IdleMinutes     int               `json:"idleMinutes" default:"15" min:"1" max:"10080" doc:"How long a session's tabs stay open unused. The browser ends with the last of them."`
	MaxDownloadMB   int               `json:"maxDownloadMb" default:"100" min:"1" max:"100000" doc:"Largest file that is downloaded."`
	SSRFPolicy      BrowserSSRFPolicy `json:"ssrfPolicy" access:"true"`
}

// BrowserSSRFPolicy says which addresses the browser's pages reach.
type BrowserSSRFPolicy struct {
	SSRFPolicy
	HostnameAllowlist []string `json:"hostnameAllowlist" doc:"If set, the only hosts that pages reach: names or *.domain."`
}
