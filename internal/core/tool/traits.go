package tool

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

// Traits is what a tool declares about itself. Policy, scheduling and the user interfaces read it,
// so that they need no lists of tool names. Each zero value is the cautious one.
type Traits struct {
	// Group is the NAME in a policy's group:NAME entry.
	Group Group
	// GoesWith names a tool that can do what this one does. A policy's entry with that name covers both.
	GoesWith string
	// Profiles are the presets that include the tool. Every tool is in the profile "full".
	Profiles Profiles
	Risk     Risk
	// OwnerOnly keeps the tool from guests and sub-agents even if a policy grants it.
	OwnerOnly bool
	// ReadOnly says that a call changes nothing, so it may run in parallel and again after a crash.
	ReadOnly bool
	// Idempotent says that repeating a call has no further effect, so it too may run in parallel and again.
	Idempotent bool
	// Paths returns the files or folders that a call's arguments name. A file tool needs it only if it names them
	// elsewhere than in an argument called "path".
	Paths func(arguments json.RawMessage) []string

	// Priority decides which tools a request lists when the model's window is too small for all of
	// them. Higher values come first, up to AlwaysListed. The other tools load on demand.
	Priority int
	// Brief, if set, is what requests list in place of the tool's long description and schema. It must tell the model
	// how to get those. Arguments are still checked against the whole schema.
	Brief *llm.ToolSpec
	// Unlisted names parameters that are accepted, as OpenClaw's skills may use them, but are too rarely needed to be
	// worth their room in every request.
	Unlisted []string
	// Keywords are words that people use to ask for the tool. They serve searches and are not sent to a model.
	Keywords string

	// Kind tells an editor how to show a call.
	Kind Kind
	// MainArgument names the argument that the terminal and the web page show beside the tool's name.
	MainArgument string
	// Icon names one of the web page's icons, which web/vendor.js lists. If it is empty, the page shows a wrench.
	Icon string
}

// PathsOf returns the files or folders that a call names, as the model wrote them.
func (t Traits) PathsOf(call Call) []string {
	if t.Paths != nil {
		return t.Paths(call.Arguments)
	}
	if path := gjson.GetBytes(call.Arguments, "path").Str; path != "" && t.Group == GroupFS {
		return []string{path}
	}
	return nil
}

// AlwaysListed is the Priority of a tool that never loads on demand.
const AlwaysListed = 100

// Group is a set of tools that a policy can name in one entry.
type Group string

// The groups of built-in tools. Their names are OpenClaw's.
const (
	GroupFS         Group = "fs"
	GroupRuntime    Group = "runtime"
	GroupWeb        Group = "web"
	GroupMemory     Group = "memory"
	GroupSessions   Group = "sessions"
	GroupMessaging  Group = "messaging"
	GroupAutomation Group = "automation"
	GroupUI         Group = "ui"
	// GroupOpenClaw contains all other groups. A tool that fits none of them declares this one.
	GroupOpenClaw Group = "openclaw"
)

// Profiles is a set of presets, combined with |.
type Profiles uint8

// The presets. Simple is chosen by a run's --simple flag, and the others by tools.profile.
const (
	Coding Profiles = 1 << iota
	Messaging
	Minimal
	Simple
)

// Risk says how much harm a call can do.
type Risk int

// The levels of risk.
const (
	// HighRisk tools run commands, start other runs or reconfigure chela. POST /tools/invoke refuses
	// such a built-in tool unless gateway.tools.allow names it.
	HighRisk Risk = iota
	// MediumRisk tools have side effects, such as a changed file or a sent message.
	MediumRisk
	// LowRisk tools do no harm when repeated. A failed job is retried only if it called no other tools.
	LowRisk
)

// Kind is what sort of thing a tool does. The values are those of the Agent Client Protocol.
type Kind string

// The kinds. A tool that fits none of them leaves Kind empty.
const (
	KindRead    Kind = "read"
	KindEdit    Kind = "edit"
	KindSearch  Kind = "search"
	KindExecute Kind = "execute"
	KindFetch   Kind = "fetch"
)

// Catalog is a list of declared tools. They have no Run function.
type Catalog []Tool

// Find returns the tool with exactly this name, or the zero Tool if there is none.
func (c Catalog) Find(name string) Tool {
	if i := slices.IndexFunc(c, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return c[i]
	}
	return Tool{}
}

// HasGroup reports whether any tool declares the group.
func (c Catalog) HasGroup(group string) bool {
	return group != "" && slices.ContainsFunc(c, func(t Tool) bool { return string(t.Group) == group })
}
