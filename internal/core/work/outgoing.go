package work

import (
	"strings"
	"unicode/utf8"

	"chela/internal/core/approval"
)

// Outgoing is something to be sent to a chat.
type Outgoing struct {
	Route Route `json:"route"`
	// Text is Markdown, and may hold reply tags and MEDIA lines if it is a Reply.
	Text    string   `json:"text,omitempty"`
	Files   []string `json:"files,omitempty"` // absolute paths; once the message is queued, they point to chela's own copies
	Buttons []Button `json:"buttons,omitempty"`
	Silent  bool     `json:"silent,omitempty"` // send it without a notification
	Speak   bool     `json:"speak,omitempty"`  // also send it as a voice note
	// NoteTo is the session whose model is told if it cannot be delivered.
	NoteTo string `json:"noteTo,omitempty"`

	// Reply is set if the message ends a run. It then replaces that run's live preview.
	Reply *ReplyInfo `json:"reply,omitempty"`
}

// ReplyInfo is what delivery needs to know about the run that a message ends.
type ReplyInfo struct {
	SessionKey string `json:"sessionKey"`
	Workspace  string `json:"workspace,omitempty"` // if it is not the agent's own
	Owner      bool   `json:"owner,omitempty"`     // only the owner's runs may attach files
	ToVoice    bool   `json:"toVoice,omitempty"`   // it answers a voice note
	// Attached holds the files and links from the MEDIA lines, as of the time when the reply was queued.
	Attached *Attached `json:"attached,omitempty"`
}

// Attached is the result of resolving the MEDIA lines of a reply.
type Attached struct {
	Files    []string `json:"files,omitempty"`    // chela's own copies
	Links    []string `json:"links,omitempty"`    // these are sent as links, because chela never fetches an address that a reply names
	Failures []string `json:"failures,omitempty"` // a sentence for each file that cannot be sent
}

// Delivery says which outcomes of an input are sent to its route.
type Delivery string

// The kinds of delivery.
const (
	DeliverAll     Delivery = ""        // replies and errors, since somebody is waiting
	DeliverReplies Delivery = "replies" // only replies; the creator of the input handles a failure
	DeliverAlerts  Delivery = "alerts"  // only replies, except a heartbeat's all-clear
)

// HeartbeatSession is the name of the session that an agent's heartbeats run in.
const HeartbeatSession = "heartbeat:run"

// AllClearToken is a heartbeat's way to say that nothing needs attention.
const AllClearToken = "HEARTBEAT_OK"

// Alert returns the part of a heartbeat's reply that is worth sending. If the reply begins or ends with AllClearToken,
// the token is removed, and a remainder that is too short to be more than a pleasantry is dropped too.
func Alert(reply string) string {
	const maxPleasantry, decoration = 300, " \t\r\n*_`.!"
	bare := strings.Trim(reply, decoration)
	rest, atStart := strings.CutPrefix(bare, AllClearToken)
	rest, atEnd := strings.CutSuffix(rest, AllClearToken)
	if !atStart && !atEnd {
		return reply
	}
	if rest = strings.Trim(rest, decoration); utf8.RuneCountInString(rest) > maxPleasantry {
		return rest
	}
	return ""
}

// Outgoing returns the message for the chat that in came from, given its outcome. It reports false if nothing is to be
// sent.
func (in Input) Outgoing(o Outcome) (Outgoing, bool) {
	out := Outgoing{Route: in.Route, Text: o.Reply, Reply: &ReplyInfo{
		SessionKey: in.SessionKey, Workspace: in.Options.Workspace, Owner: in.From.Owner && o.Status == OK && o.Harness != "", ToVoice: in.Voice,
		Attached: o.Attached,
	}}
	private := in.From.Owner && !Shared(in.SessionKey)
	switch {
	case o.Status == OK && (in.Delivery == DeliverAlerts || strings.TrimSpace(o.Reply) == AllClearToken):
		out.Text = Alert(o.Reply)
	case o.Status == OK:
	case in.Delivery != DeliverAll, o.Status == Aborted: // whoever stopped it has been answered
	case o.Cause == CauseLimit && !in.From.Owner: // only the owner may see the figures and the config keys
		out.Text = "⚠️ I have reached a usage limit and cannot answer this now. Try again later, or ask the owner."
	case private || o.Harness == "":
		out.Text = "⚠️ " + o.Error
	default: // a provider's error may name accounts, addresses and paths
		out.Text = "⚠️ That did not work (" + string(o.Cause) + "). The owner can see why with /explain."
	}
	if o.Status == Failed && in.Headline != "" {
		out.Text = strings.TrimSpace(in.Headline + "\n\n" + out.Text)
	}
	if out.Text != "" && private && in.Delivery == DeliverAll {
		for _, notice := range o.Notices {
			out.Text += "\n\nℹ️ " + strings.Join(strings.Fields(notice), " ")
		}
	}
	return out, out.Text != "" && in.Route.Channel != ""
}

// ApprovalMessage returns the chat message that shows a request, with a button for each decision.
func ApprovalMessage(r approval.Request, route Route) Outgoing {
	out := Outgoing{Route: route, Text: r.Markdown()}
	for _, d := range r.AllowedDecisions {
		out.Buttons = append(out.Buttons, Button{Label: d.Label(), Command: "/approve " + r.ID + " " + string(d)})
	}
	return out
}
