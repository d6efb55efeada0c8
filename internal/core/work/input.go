// Package work defines the inputs that chela is given and the outcomes that they end with.
//
// The JSON names here are what the store holds and what chela's own clients are sent.
package work

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

// Input is one message for one session.
type Input struct {
	// ID is the idempotency key, and the id of the run that the input starts.
	ID         string `json:"id"`
	SessionKey string `json:"sessionKey"`
	// SessionID names the transcript if this input is its session's first and the name is free.
	SessionID string      `json:"sessionId,omitempty"`
	Message   llm.Message `json:"message"`
	From      Sender      `json:"from"`
	// Profile is the sender's username, roles and server, for access rules that are applied again later.
	Profile Profile `json:"profile,omitzero"`
	// Route is the chat that the reply goes to. Without one, the reply is for whoever waits for it.
	Route    Route    `json:"route,omitzero"`
	Delivery Delivery `json:"delivery,omitempty"`
	Voice    bool     `json:"voice,omitempty"` // it came as a voice note
	// GatherMs makes the input wait that long for more messages from its sender. They then share its turn, in any
	// queue mode.
	GatherMs int  `json:"gatherMs,omitempty"`
	Lane     Lane `json:"lane,omitempty"`
	// Mode says what the input does to a busy session. If it is empty, the session's or the config's mode applies. A
	// caller that waits for a reply of its own uses Followup.
	Mode    QueueMode `json:"mode,omitempty"`
	Options Options   `json:"options,omitzero"`
	// TimeoutSeconds replaces the configured time limit of the run. Negative means no limit.
	TimeoutSeconds int `json:"timeoutSeconds,omitempty"`
	// Compact asks for a summary of the history in place of a reply. Message says what to keep.
	Compact bool `json:"compact,omitempty"`
	// Retry says that the input takes up the session's last turn, which failed. Message is chela's note about that.
	Retry bool `json:"retry,omitempty"`
	// History is the conversation before Message, from a client that keeps its own. Any of it that the session does
	// not have is added to the transcript first.
	History []llm.Message `json:"history,omitempty"`
	// Call is a tool call to make in place of asking a model. Its result is the reply.
	Call *tool.Call `json:"call,omitempty"`
	// Answer is the reply that the message has already had in another session. Both are added, and no model is asked.
	Answer string `json:"answer,omitempty"`
	// Routine is set for a heartbeat or a job in a session of its own, which gets a small prompt and tool list.
	Routine *Routine `json:"routine,omitempty"`
	// CanAsk says that somebody who may answer a request for approval will see it.
	CanAsk bool `json:"canAsk,omitempty"`
	// Expanded says that Message is what a skill or a plugin made of a chat command, and not what the sender wrote.
	Expanded bool `json:"expanded,omitempty"`
	// NoLateReplies says that the sender can be answered only while it waits, so no later turn is started for it.
	NoLateReplies bool `json:"noLateReplies,omitempty"`
	// Origin is set if the end of a background command led to this input. It is the id of the input that began the chain.
	Origin string `json:"origin,omitempty"`
	// Headline is news for the user, which is sent even if the run fails.
	Headline string `json:"headline,omitempty"`
	// Written is the part of Message that the sender wrote. If it is nil, that is the first block, unless the message is
	// untrusted. Only hosts that the owner wrote here count as named.
	Written *string `json:"written,omitempty"`
	// Hosts and Addresses stay open to the session once it is marked: the hosts that the owner named, and the web
	// addresses that came with the message.
	Hosts     []string `json:"hosts,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// Dropped holds previews of the earlier messages that were dropped from a full queue to make room for this one.
	Dropped []string `json:"dropped,omitempty"`
}

// Routine describes a heartbeat or a job. What is known of its other runs decides which cache is worth paying for.
type Routine struct {
	Key string `json:"key"` // the same for all of them
	// Gap is the time to the nearest of them, or 0 if there is none.
	Gap time.Duration `json:"gapNs,omitempty"`
	// SeveralSteps says that the last one asked the model more than once.
	SeveralSteps bool `json:"severalSteps,omitempty"`
	// Named are the tools that its instructions name, which are therefore listed.
	Named []string `json:"named,omitempty"`
}

// Direct reports whether the input is answered without a model.
func (in Input) Direct() bool { return in.Call != nil || in.Answer != "" }

// Unattended reports whether the input's run counts as work that nobody has just asked for.
func (in Input) Unattended() bool { return in.Lane != Chat || in.Origin != "" }

// ForWake returns the input with which the end of a background command wakes the session. It has the authority, the
// options and the route of in, and no message yet.
func (in Input) ForWake() Input {
	wake := Input{
		SessionKey: in.SessionKey, From: in.From, Profile: in.Profile, Route: in.Route, Delivery: in.Delivery, Lane: in.Lane, Mode: Followup,
		Options: in.Options, TimeoutSeconds: in.TimeoutSeconds, CanAsk: in.CanAsk, Origin: cmp.Or(in.Origin, in.ID),
		NoLateReplies: in.NoLateReplies || in.Options.ActsFor != "",
	}
	wake.Options.ClientTools, wake.Options.ActsFor = nil, ""
	return wake
}

// Sender says who an input is from. The zero Sender is a guest.
type Sender struct {
	Channel string `json:"channel"` // "cli", "webchat", "api", ...
	ID      string `json:"id,omitempty"`
	Owner   bool   `json:"owner,omitempty"`
	// Local is set for a sender at the terminal or with the gateway's credential, as opposed to one in a chat app or a schedule.
	Local bool `json:"local,omitempty"`
	// MayApprove lets the sender list and answer requests for approval with a chat command.
	MayApprove bool `json:"mayApprove,omitempty"`
}

// LocalOwner is the owner at the terminal, or through a client that has the gateway's credential.
func LocalOwner(channel string) Sender {
	return Sender{Channel: channel, Owner: true, Local: true, MayApprove: true}
}

// VisibleInChat reports whether the message appears, exactly as it is, in the chat that its reply goes to.
func (in Input) VisibleInChat() bool {
	return in.Lane == Chat && in.From.Channel == in.Route.Channel && !in.Expanded && !in.Message.Synthetic
}

// Options override the session's and the config's settings for one run.
type Options struct {
	Model     string            `json:"model,omitempty"`
	Thinking  llm.ThinkingLevel `json:"thinking,omitempty"`
	Workspace string            `json:"workspace,omitempty"` // absolute
	// System is added to the end of the system prompt.
	System     string     `json:"system,omitempty"`
	PromptMode PromptMode `json:"promptMode,omitempty"`
	Tools      ToolFilter `json:"tools,omitzero"`
	// ClientTools are for the sender to run, when the model calls them.
	ClientTools []llm.ToolSpec `json:"clientTools,omitempty"`
	// Public says that people other than the owner may read the reply, whichever session the run is in.
	Public bool `json:"public,omitempty"`
	// ActsFor is the session that the run's tools act for, if that is not the run's own.
	ActsFor string `json:"for,omitempty"`
}

// ToolFilter narrows one run's tools beyond what policy does. Letter case is ignored.
type ToolFilter struct {
	Allow      []string `json:"allow,omitzero"` // names, groups or globs; nil allows all, and empty none
	Deny       []string `json:"deny,omitempty"`
	DenyPrefix []string `json:"denyPrefix,omitempty"`
	Simple     bool     `json:"simple,omitempty"` // only exec, read and edit
	NoMCP      bool     `json:"noMcp,omitempty"`
	// Ceiling lists the tools of the run that created this one. This run gets no tool outside the list. Nil sets no
	// limit.
	Ceiling []string `json:"ceiling,omitzero"`
}

// IsZero reports whether the options override nothing.
func (o Options) IsZero() bool { return reflect.ValueOf(o).IsZero() }

// PromptMode says how much of a system prompt a run gets.
type PromptMode string

// The prompt modes.
const (
	FullPrompt    PromptMode = ""
	MinimalPrompt PromptMode = "minimal" // tooling, workspace and runtime
	NoPrompt      PromptMode = "none"    // one line of identity
)

// ParsePromptMode reads a mode as a user typed it.
func ParsePromptMode(name string) (PromptMode, error) {
	switch mode := PromptMode(strings.ToLower(name)); mode {
	case FullPrompt, "full":
		return FullPrompt, nil
	case MinimalPrompt, NoPrompt:
		return mode, nil
	default:
		return "", fmt.Errorf("unknown prompt mode %q; use full, minimal or none", name)
	}
}

// Joins reports whether in may become part of the run that was started by first. Both must have the same authority,
// chat and settings, so that joining changes neither what a message may do nor who is answered.
func (in Input) Joins(first Input) bool {
	sameAuthority := in.From == first.From || in.From.Owner && first.From.Owner
	return sameAuthority && in.Route.Chat() == first.Route.Chat() && reflect.DeepEqual(in.Options, first.Options) &&
		in.Lane == first.Lane && in.isMessage() && first.isMessage()
}

func (in Input) isMessage() bool { return !in.Compact && !in.Direct() }

// Interrupts reports whether in stops the run that was started by first. Guests can stop only their own runs.
func (in Input) Interrupts(first Input) bool {
	return in.Mode == Interrupt && (in.From.Owner || in.From == first.From)
}

// Interrupted is the error of a run that an input interrupted.
const Interrupted = "interrupted by a newer message"

// Lane names the pool of slots that a run waits for.
type Lane string

// The lanes. Each has slots of its own, so no lane can starve another, and a run never waits for a slot that its
// parent holds.
const (
	Chat       Lane = ""
	Background Lane = "background" // nobody is watching
	Nested     Lane = "nested"     // started by another run
)

// QueueMode says what a message does to a busy session.
type QueueMode string

// The queue modes.
const (
	Steer     QueueMode = "steer"     // join the run in progress
	Followup  QueueMode = "followup"  // get a turn of its own, later
	Collect   QueueMode = "collect"   // share one later turn with the others that waited
	Interrupt QueueMode = "interrupt" // stop the run in progress and start afresh
)

// ParseQueueMode reads a mode as a user typed it.
func ParseQueueMode(name string) (QueueMode, error) {
	switch mode := QueueMode(strings.ToLower(name)); mode {
	case Steer, Followup, Collect, Interrupt:
		return mode, nil
	default:
		return "", fmt.Errorf("unknown queue mode %q; use steer, followup, collect or interrupt", name)
	}
}
