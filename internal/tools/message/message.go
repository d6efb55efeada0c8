// Package message is the tool with which an agent writes to a chat of its own accord.
package message

import (
	"cmp"
	"context"
	_ "embed" // the description
	"errors"
	"fmt"
	"slices"
	"time"

	"chela/internal/config"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/model/modeltext"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

//go:embed message.md
var description string

var messageTool = toolkit.Declare("message", description, schema, tool.Traits{
	Group: tool.GroupMessaging, Profiles: tool.Messaging, Risk: tool.MediumRisk, Priority: 65,
	MainArgument: "message", Icon: "message-square",
	Keywords: "send text notify telegram discord slack chat dm post 发送 发消息 发给 通知 消息 群里",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{messageTool}

const schema = `{"type":"object","properties":{"action":{"type":"string","enum":["send"]},"message":{"type":"string"},` +
	`"channel":{"type":"string"},"target":{"type":"string","description":"chat id, or user:ID"},"accountId":{"type":"string"},` +
	`"threadId":{"type":"string"},"replyTo":{"type":"string"},"media":{"type":"string","description":"file path"},` +
	`"asVoice":{"type":"boolean"},"silent":{"type":"boolean"}}}`

// patience is how long a call waits to learn that its message has gone out.
const patience = 10 * time.Second

// Sender is what the tool needs of the rest of chela.
type Sender interface {
	// CompleteRoute completes a route, or says why it leads nowhere.
	CompleteRoute(ctx context.Context, partial work.Route) (work.Route, error)
	// Attach copies a file that an agent may send to a chat, and returns the copy's path.
	Attach(ctx context.Context, agent config.Agent, workspace, path string, to work.Route) (string, error)
	// Post commits a message to the outbox, and returns its state once it is sent or failed, or ctx ends.
	Post(ctx context.Context, runID string, out work.Outgoing) (store.Delivery, error)
}

type arguments struct {
	Message, Channel, Target, AccountID, ThreadID, ReplyTo, Media string
	AsVoice, Silent                                               bool
}

// Source offers the tool wherever a chat platform is configured.
func Source(office Sender) toolpool.Source {
	return func(_ context.Context, run toolpool.Scope) toolpool.Offer {
		if len(run.Config.ChannelAccounts()) == 0 {
			return toolpool.Offer{}
		}
		return toolpool.Offer{Tools: []tool.Tool{toolkit.Bind(messageTool,
			func(ctx context.Context, args arguments, _ tool.Call) (tool.Result, error) {
				return send(ctx, office, run, args)
			})}}
	}
}

func send(ctx context.Context, office Sender, run toolpool.Scope, args arguments) (tool.Result, error) {
	here := run.Input.Route.Chat()
	route := work.Route{Channel: args.Channel, Account: args.AccountID, To: args.Target, Thread: args.ThreadID}
	if route.Channel == "" || route.Channel == here.Channel {
		route.Channel, route.Account = here.Channel, cmp.Or(route.Account, here.Account)
		if route.To == "" || route.To == here.To {
			route.To, route.Thread = here.To, cmp.Or(route.Thread, here.Thread)
		}
	}
	// Models write their markers here as they do in a reply.
	said := reply.Parse(modeltext.Answer(args.Message))
	if args.Media != "" && !slices.Contains(said.Media, args.Media) {
		said.Media = append(said.Media, args.Media)
	}
	route, err := office.CompleteRoute(ctx, route)
	switch {
	case err != nil:
		return tool.Result{}, err
	case !run.Input.From.Owner && (route != here || said.Media != nil):
		return tool.Result{}, errors.New("for a guest, only text can be sent, and only to this chat")
	}
	if said.Current && route == here {
		said.To = run.Input.Route.Message
	}
	route.Message = cmp.Or(args.ReplyTo, said.To)
	out := work.Outgoing{Route: route, Text: said.Text, Silent: args.Silent, Speak: args.AsVoice || said.Voice}
	if run.Input.From.Owner {
		out.NoteTo = cmp.Or(run.Input.Options.ActsFor, run.Input.SessionKey)
	}
	for _, file := range said.Media {
		path, err := office.Attach(ctx, *run.Agent, run.Place.Workspace, file, route)
		if err != nil {
			return tool.Result{}, fmt.Errorf("nothing was sent, because %s cannot be attached: %w", file, err)
		}
		out.Files = append(out.Files, path)
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch d, err := office.Post(ctx, run.RunID, out); {
	case err != nil:
		return tool.Result{}, err
	case d.State == store.DeliveryFailed && d.SentParts > 0:
		return tool.Errorf("Only its start was delivered. The rest failed: %s", d.Error), nil
	case d.State == store.DeliveryFailed:
		return tool.Errorf("Not delivered: %s", d.Error), nil
	case d.State == store.DeliveryPending:
		return tool.Text("Queued: it goes out as soon as a running gateway can reach the platform. Do not send it again."), nil
	default:
		return tool.Text("Sent to " + route.Channel + " " + route.To + "."), nil
	}
}
