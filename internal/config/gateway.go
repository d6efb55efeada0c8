package config

// Gateway configures the server, and where commands find it.
type Gateway struct {
	Mode           string      `json:"mode" doc:"Whether commands use a gateway on this machine or gateway.remote."` // local (default), remote
	Port           int         `json:"port" doc:"Port for HTTP and WebSocket."`                                      // 18789
	Bind           string      `json:"bind" doc:"Which addresses to listen on."`                                     // loopback (default), lan, tailnet, auto, custom
	CustomBindHost string      `json:"customBindHost" doc:"The address, when bind is custom."`
	Auth           GatewayAuth `json:"auth"`
	Remote         Remote      `json:"remote"`
	HTTP           GatewayHTTP `json:"http"`
	ControlUI      ControlUI   `json:"controlUi"`
	Reload         Reload      `json:"reload"`
	MaxBodyBytes   int         `json:"maxBodyBytes" doc:"Largest request body or frame."`           // 20 MiB
	DrainSeconds   int         `json:"drainSeconds" doc:"How long runs get to finish at shutdown."` // 25
}

// GatewayAuth says how clients prove who they are.
type GatewayAuth struct {
	Mode      string    `json:"mode" doc:"The kind of proof; password if only that is set, else token."` // token, password, none
	Token     string    `json:"token" secret:"true" doc:"The token; made on first start if unset."`
	Password  string    `json:"password" secret:"true" doc:"The password."`
	RateLimit RateLimit `json:"rateLimit"`
}

// RateLimit limits failed logins from one address.
type RateLimit struct {
	MaxAttempts    int  `json:"maxAttempts" doc:"Failed logins allowed in a window."`  // 10
	WindowMs       int  `json:"windowMs" doc:"Length of the window."`                  // 60000
	LockoutMs      int  `json:"lockoutMs" doc:"How long the address is then refused."` // 300000
	ExemptLoopback bool `json:"exemptLoopback" doc:"Do not limit this machine."`
}

// Remote is a gateway on another machine.
type Remote struct {
	URL      string `json:"url" doc:"Its ws:// or wss:// address."`
	Token    string `json:"token" secret:"true" doc:"Its token."`
	Password string `json:"password" secret:"true" doc:"Its password."`
}

// GatewayHTTP switches the OpenAI-compatible endpoints.
type GatewayHTTP struct {
	Endpoints struct {
		ChatCompletions Switch `json:"chatCompletions"` // false
		Responses       Switch `json:"responses"`       // false
	} `json:"endpoints"`
}

// Switch turns a feature on or off.
type Switch struct {
	Enabled bool `json:"enabled" doc:"Whether it is on."`
}

// ControlUI configures access from browsers.
type ControlUI struct {
	AllowedOrigins []string `json:"allowedOrigins" doc:"Further browser origins that may connect; their host names are accepted as Host too."`
}

// Reload says whether the gateway follows changes to the config.
type Reload struct {
	Mode string `json:"mode" doc:"off ignores changes until the next start; any other value applies them live."` // off, hybrid (default), hot, restart
}
