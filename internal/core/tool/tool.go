// Package tool defines the types for tools, which are the functions that a model can call.
package tool

import (
	"context"
	"encoding/json"
	"fmt"

	"chela/internal/core/llm"
)

// Tool is a function that a model can call.
type Tool struct {
	llm.ToolSpec
	Traits
	Source Source
	Origin string // the server or plugin that provides it
	// Run receives arguments that are valid for Schema. An error is sent to the model as a failed result. When ctx
	// ends, Run stops its work and returns what it has so far.
	Run func(ctx context.Context, call Call) (Result, error)
}

// Source says where a tool comes from.
type Source string

// The sources.
const (
	BuiltIn    Source = ""
	FromMCP    Source = "mcp"
	FromLSP    Source = "lsp"
	FromClient Source = "client"
	FromPlugin Source = "plugin"
)

// Call is one use of a tool.
type Call struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	// Answer is set when the call runs again after it returned a Wait.
	Answer *Answer `json:"-"`
	// MaxBytes lowers the limit on this result's text, so that a batch fits the model's window.
	// Zero keeps the configured limit.
	MaxBytes int `json:"-"`
}

// Result is what a call gives back to the model.
type Result struct {
	Content []llm.Block     `json:"content"`
	IsError bool            `json:"isError"`
	Details json.RawMessage `json:"details,omitempty"` // for people and clients, such as an exit code
	// Denied marks an error as a refusal: by policy, the sandbox, the owner or a hook.
	Denied bool `json:"denied,omitempty"`
	// Fingerprint is compared in place of the text when the loop looks for repeated results. A tool sets it when its
	// text contains parts that differ on every call, such as a process id or a generated file name.
	Fingerprint string `json:"-"`
	// Untrusted says where text in the result came from that somebody other than the owner may have written, such as
	// "a web page". The session is marked in the commit that stores the result.
	Untrusted string `json:"-"`
	// Addresses are the web addresses that the result gives, such as a page's links, which a marked session may then
	// open. They must come from outside, and not from a file, a command or anything else that the model can write to.
	Addresses []string `json:"-"`
	// Wait parks the run in place of a result. When the wait ends, the tool is called again from its start, with an Answer.
	Wait *Wait `json:"-"`
}

// Text makes a successful result.
func Text(text string) Result { return Result{Content: []llm.Block{llm.Text(text)}} }

// Errorf makes a failed result.
func Errorf(format string, args ...any) Result {
	return Result{Content: []llm.Block{llm.Text(fmt.Sprintf(format, args...))}, IsError: true}
}

// Deniedf makes the result of a call that was refused.
func Deniedf(format string, args ...any) Result {
	result := Errorf(format, args...)
	result.Denied = true
	return result
}

// DeniedError is how a tool's error says that the call was refused, rather than that it failed.
type DeniedError struct{ Reason error }

func (e DeniedError) Error() string { return e.Reason.Error() }
func (e DeniedError) Unwrap() error { return e.Reason }

// InsteadError is the error of a check that has a result to give in place of the tool's own: a refusal, or a Wait for
// the owner's decision. The tool returns the error, and the pool then uses the result.
type InsteadError struct{ Result Result }

func (e InsteadError) Error() string {
	if e.Result.Wait != nil {
		return "this waits for the owner's approval"
	}
	return llm.JoinText(e.Result.Content)
}

// Place describes the folders, environment and limits that the tools of one run work with.
type Place struct {
	Workspace  string   // absolute; relative paths start here
	Home       string   // what "~" stands for
	SpillDir   string   // where output too long for the model is kept; made on first use
	CacheDir   string   // where tools keep what can be made again, out of the reach of commands
	ReadDirs   []string // further folders that stay readable when tools are confined
	Hidden     []string // files and folders that confined tools cannot reach, though the agent's other runs can
	Env        []string // the whole environment of commands, already free of secrets
	SessionKey string   // the session that owns the run's background commands
	Images     bool     // the model can see pictures
	MaxBytes   int      // limits on one result's text
	MaxLines   int

	// Owner is false for a guest's run, whose confined tools see none of the owner's folders and get no grants.
	Owner bool
	// Conversation is the id of the session's transcript. Confined tools have a temp folder for each.
	Conversation string
	// Untrusted says that the session holds untrusted text, so what it installs is kept from sessions that hold none.
	Untrusted bool
	// Readable and Writable are the folders and files that the owner has granted, as real paths.
	Readable, Writable []string
	// ReadOnly are paths in writable folders that confined tools may not change. They need not exist.
	ReadOnly []string

	// HomeWorkspace is the agent's own workspace, if the run works in another folder and may use the owner's notes.
	// Tools have the same access to it as to Workspace.
	HomeWorkspace string
}
