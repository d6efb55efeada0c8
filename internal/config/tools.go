package config

// Tools configures what a model may call.
type Tools struct {
	ToolPolicy
	ByProvider map[string]ToolPolicy `json:"byProvider" doc:"A further policy for a provider or a provider/model."`
	Exec       Exec                  `json:"exec"`
	FS         FS                    `json:"fs"`

	MaxResultBytes int `json:"maxResultBytes" doc:"Most bytes of one result that the model is sent."` // 50000
	MaxResultLines int `json:"maxResultLines" doc:"Most lines of one result that the model is sent."` // 2000
}

// ToolPolicy narrows the set of tools.
type ToolPolicy struct {
	Profile   string   `json:"profile" doc:"A preset list of tools."` // full, coding, messaging, minimal
	Allow     []string `json:"allow" doc:"Only these tools: names, group:NAME or globs."`
	AlsoAllow []string `json:"alsoAllow" doc:"Tools added to the profile."`
	Deny      []string `json:"deny" doc:"Tools that are removed, whatever allows them."`
}

// NamedPolicy is a policy with the config key that it came from.
type NamedPolicy struct {
	Key string
	ToolPolicy
}

// Exec configures the exec tool.
type Exec struct {
	TimeoutSeconds int      `json:"timeoutSeconds" doc:"Time limit of a command."`                                       // 1800
	BackgroundMs   int      `json:"backgroundMs" doc:"A command still running after this long moves to the background."` // 10000
	PathPrepend    []string `json:"pathPrepend" doc:"Folders put at the front of a command's PATH."`
}

// FS configures the file tools.
type FS struct {
	WorkspaceOnly bool `json:"workspaceOnly" doc:"File tools reach only the workspace."`
}
