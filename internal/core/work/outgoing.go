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
	Files   []string `json:"files,omitempty"` // absolute paths; once it is queued, of chela's own copies
	Buttons []Button `json:"buttons,omitempty"`
	Silent  bool     `json:"silent,omitempty"` // with no notification
	Speak   bool     `json:"speak,omitempty"`  // as a voice note too
	// NoteTo is the session whose model is told if it cannot be delivered.
	NoteTo string `json:"noteTo,omitempty"`

	// Reply is set for the end of a run, which takes the place of that run's preview.
	Reply *ReplyOf `json:"reply,omitempty"`
}

// ReplyOf is what delivery needs to know of the run that it ends.
type ReplyOf struct {
	SessionKey string `json:"sessionKey"`
	Workspace  string `json:"workspace,omitempty"` // if it is not the agent's own
	Owner      bool   `json:"owner,omitempty"`     // only the owner's runs may attach files
	ToVoice    bool   `json:"toVoice,omitempty"`   // it answers a voice note
	// Attached is what its MEDIA lines came to when it was queued.
	Attached *Attached `json:"attached,omitempty"`
}

// Attached is what became of the MEDIA lines of a reply.
type Attached struct {
	Files    []string `json:"files,omitempty"`    // chela's own copies
	Links    []string `json:"links,omitempty"`    // they stay links: chela fetches nothing on a reply's word
	Failures []string `json:"failures,omitempty"` // a sentence for each file that cannot be sent
}

// Delivery says which endings of an input are sent to its route.
type Delivery string

// The kinds of delivery.
const (
	DeliverAll     Delivery = ""        // a reply or an error: somebody is waiting
	DeliverReplies Delivery = "replies" // whoever made the input deals with a failure
	DeliverAlerts  Delivery = "alerts"  // as replies, less a heartbeat's all-clear
)

// HeartbeatSession is the name of the session that an agent's heartbeats run in.
const HeartbeatSession = "heartbeat:run"

// AllClearToken is a heartbeat's way to say that nothing needs attention.
const AllClearToken = "HEARTBEAT_OK"

// Alert returns what a heartbeat's reply has to tell. At either end, the token is removed, and takes
// with it a remainder too short to be more than a pleasantry.
func Alert(reply string) string {
	const pleasantry, decoration = 300, " \t\r\n*_`.!"
	bare := strings.Trim(reply, decoration)
	rest, atStart := strings.CutPrefix(bare, AllClearToken)
	rest, atEnd := strings.CutSuffix(rest, AllClearToken)
	if !atStart && !atEnd {
		return reply
	}
	if rest = strings.Trim(rest, decoration); utf8.RuneCountInString(rest) > pleasantry {
		return rest
	}
	return ""
}

// Outgoing returns what the chat that in came from is sent when in has ended so.
func (in Input) Outgoing(o Outcome) (Outgoing, bool) {
	out := Outgoing{Route: in.Route, Text: o.Reply, Reply: &ReplyOf{
		SessionKey: in.SessionKey, Workspace: in.Options.Workspace, Owner: in.From.Owner && o.Status == OK && o.Harness != "", ToVoice: in.Voice,
		Attached: o.Attached,
	}}
	alone := in.From.Owner && !Shared(in.SessionKey)
	switch {
	case o.Status == OK && (in.Delivery == DeliverAlerts || strings.TrimSpace(o.Reply) == AllClearToken):
		out.Text = Alert(o.Reply)
	case o.Status == OK:
	case in.Delivery != DeliverAll, o.Status == Aborted: // whoever stopped it has been answered
	case o.Cause == CauseLimit && !in.From.Owner: // the figures and the config's keys are the owner's business
		out.Text = "⚠️ I have reached a usage limit and cannot answer this now. Try again later, or ask the owner."
	case alone || o.Harness == "":
		out.Text = "⚠️ " + o.Error
	default: // a provider's error may name accounts, addresses and paths
		out.Text = "⚠️ That did not work (" + string(o.Cause) + "). The owner can see why with /explain."
	}
	if out.Text != "" && alone && in.Delivery == DeliverAll {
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
