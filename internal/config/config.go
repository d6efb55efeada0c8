// Package config reads and edits chela.json: JSON5, with OpenClaw's keys.
//
// The structs are the schema. A field's json tag is its key, and its doc tag is the description
// that `chela config schema` and the manual show.
package config

// Config is a loaded, checked configuration with its defaults filled in. It never changes; a
// reload makes a new one.
type Config struct {
	Models   Models   `json:"models"`
	Agents   Agents   `json:"agents"`
	Tools    Tools    `json:"tools"`
	Session  Session  `json:"session"`
	Messages Messages `json:"messages"`
	Gateway  Gateway  `json:"gateway"`
	Spending Spending `json:"spending"`
	Logging  Logging  `json:"logging"`

	Paths Paths `json:"-"`
	// Env is the process's environment, with its gaps filled from .env and env.vars.
	Env Env `json:"-"`
	// Secrets holds the value of every credential that the config and .env name.
	Secrets []string `json:"-"`
	// Files lists what was read or looked for, so that a change to any can cause a reload.
	Files []string `json:"-"`
	// Warnings are the problems that did not stop the load.
	Warnings []Problem `json:"-"`
}

// Paths are where chela keeps its things. All are absolute.
type Paths struct {
	Home   string
	State  string
	Config string
}

// Env is a set of environment variables.
type Env map[string]string

// Problem is one thing wrong with a config file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Key     string `json:"key"`
	Message string `json:"message"`
}

// Spending sets ceilings on what models may use. Zero means no ceiling.
type Spending struct {
	PerRun     Ceiling `json:"perRun" doc:"Ceiling for one run."`
	PerDay     Ceiling `json:"perDay" doc:"Ceiling for all runs of a day."`
	Unattended Ceiling `json:"unattendedPerDay" doc:"Ceiling for a day's runs that nobody is watching."`
}

// Ceiling is an amount of tokens and of money; reaching either stops the work.
type Ceiling struct {
	Tokens int     `json:"tokens" doc:"Tokens, cached ones included; 0 for no ceiling."`
	USD    float64 `json:"usd" doc:"US dollars, for models with a known price; 0 for no ceiling."`
}

// Logging configures the gateway's log.
type Logging struct {
	Level string `json:"level" doc:"Least level that is logged."` // debug, info (default), warn, error
}
