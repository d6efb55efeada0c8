// Package sessions has the tools with which a run starts sub-agents, and reads and messages other sessions.
package sessions

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

// Declared lists the tools of this package.
var Declared = tool.Catalog{listTool, historyTool, sendTool, spawnTool, statusTool}

//go:embed *.md
var files embed.FS

func readText(name string) string {
	text, _ := files.ReadFile(name + ".md") // embedded
	return strings.TrimSpace(string(text))
}

// Store is the part of the database that the tools read.
type Store interface {
	Session(ctx context.Context, key string) (store.Session, error)
	Sessions(ctx context.Context, f store.SessionFilter) (page []store.Session, total int, err error)
	Transcript(ctx context.Context, id string) (store.Session, error)
	Entries(ctx context.Context, session store.Session, from, to int64) ([]transcript.Entry, error)
	Workload(ctx context.Context, key string) (store.Workload, error)
	Ancestors(ctx context.Context, key string) ([]string, error)
	StableCallID(ctx context.Context, runID, callID string) (string, error)
	SessionOf(ctx context.Context, inputID string) (string, error)
	Outcome(ctx context.Context, inputID string) (*work.Outcome, error)
}

// Host is the part of the running program that the tools act on.
type Host struct {
	Store Store
	// Spawn and Send check an input and accept it.
	Spawn func(context.Context, store.SpawnRequest) error
	Send  func(context.Context, work.Input) error
	// Status describes the session of an input. If model is not empty, it first sets the session's model.
	Status func(ctx context.Context, in work.Input, model string) (string, error)
	// OneShot says that the process may exit when the run ends, so a sent message cannot be left to run in the
	// background.
	OneShot bool
}

// tools implements the session tools for one run.
type tools struct {
	Host
	run  toolpool.Scope
	self string
}

// Source offers the five tools. The pool keeps them from a guest who has no grant.
func (h Host) Source(_ context.Context, run toolpool.Scope) toolpool.Offer {
	t := &tools{Host: h, run: run, self: run.Place.SessionKey}
	return toolpool.Offer{Tools: []tool.Tool{
		toolkit.Bind(spawnTool, t.spawn), toolkit.Bind(sendTool, t.send),
		toolkit.Bind(listTool, t.list), toolkit.Bind(historyTool, t.history), toolkit.Bind(statusTool, t.status),
	}}
}

// childInput returns an input that has this run's authority and at most its tools. The input's id is the same each
// time a given call runs, so repeating the call after a crash adds no second input.
func (t *tools) childInput(ctx context.Context, call tool.Call, without ...string) (work.Input, error) {
	callID, err := t.Store.StableCallID(ctx, t.run.RunID, call.ID)
	ceiling := slices.DeleteFunc(append([]string{}, t.run.Allowed()...), func(name string) bool { return slices.Contains(without, name) })
	return work.Input{
		ID: uuid.NewSHA1(uuid.NameSpaceOID, []byte(t.run.RunID+callID)).String(), From: t.run.Input.From, Lane: work.Nested, Mode: work.Followup,
		Options: work.Options{Tools: work.ToolFilter{Ceiling: ceiling}, Public: !t.run.Private},
	}, err
}

func (t *tools) visibility() string {
	set := t.run.Agent.Tools.Sessions.Visibility
	if !t.run.Private && set != "self" {
		return "tree"
	}
	return set
}

// canAccess reports whether the run may access the session with this key.
func (t *tools) canAccess(ctx context.Context, key string) bool {
	visibility, agent := t.visibility(), work.AgentOf(key)
	switch {
	case key == t.self:
		return true
	case visibility == "self":
		return false
	case visibility != "tree" && agent == t.run.Agent.ID:
		return true
	case visibility == "all" && t.allowsAgentToAgent(agent) && t.allowsAgentToAgent(t.run.Agent.ID):
		return true
	case !work.IsSubagent(key):
		return false
	}
	ancestors, err := t.Store.Ancestors(ctx, key)
	return err == nil && slices.Contains(ancestors, t.self)
}

func (t *tools) allowsAgentToAgent(agent string) bool {
	rule := t.run.Agent.Tools.AgentToAgent
	return rule.Enabled && (rule.Allow == nil || matchesAny(rule.Allow, agent))
}

func matchesAny(patterns []string, agent string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(strings.TrimSpace(pattern)), agent) // a broken pattern matches nothing
		return matched
	})
}

// key turns the name that a model gave for a session into a full session key.
func (t *tools) key(agent, name string) string {
	if name = strings.TrimSpace(name); name == "" || name == "current" {
		return t.self
	}
	key := work.SessionKey(cmp.Or(agent, t.run.Agent.ID), name)
	if work.NameOf(key) == "main" {
		return work.SessionKey(work.AgentOf(key), t.run.Config.Session.MainKey)
	}
	return key
}

// find returns a session by its key or its transcript's id. A session that the run may not access gives the same
// error as one that does not exist.
func (t *tools) find(ctx context.Context, agent, name string) (store.Session, error) {
	session, err := t.Store.Session(ctx, t.key(agent, name))
	if errors.Is(err, store.ErrNotFound) {
		session, err = t.Store.Transcript(ctx, name)
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && !t.canAccess(ctx, session.Key) {
		return store.Session{}, fmt.Errorf("there is no session %q within reach (tools.sessions.visibility is %s for this run); sessions_list shows those that are",
			name, t.visibility())
	}
	return session, err
}

type object = map[string]any

// jsonResult returns value as JSON, both as the text for the model and as the details for clients.
func jsonResult(value object) (tool.Result, error) {
	data, err := texts.JSON(value)
	result := tool.Text(string(data))
	result.Details = data
	return result, err
}
