// Package message provides the tool with which an agent sends a message to a chat, apart from its reply.
package message

import (
	"cmp"
	"context"
	_ "embed" // the description
	"errors"
	"fmt"
	"slices"
	"strings"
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
	Unlisted:     []string{"action", "silent"},
	MainArgument: "message", Icon: "message-square",
	Keywords: "send text notify telegram discord slack chat dm post 发送 发消息 发给 通知 消息 群里",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{messageTool}

const schema = `{"type":"object","properties":{"action":{"type":"string","enum":["send"]},"message":{"type":"string"},` +
	`"channel":{"type":"string"},"target":{"type":"string","description":"chat id, or user:ID"},"accountId":{"type":"string"},` +
	`"threadId":{"type":"string"},"replyTo":{"type":"string"},"media":{"type":"string","description":"file path"},` +
	`"asVoice":{"type":"boolean"},"silent":{"type":"boolean"}}}`

// deliveryWait is how long a call waits to learn that its message has been sent.
const deliveryWait = 10 * time.Second

// Sender is the part of the running program that delivers messages.
type Sender interface {
	// CompleteRoute fills in the missing parts of a route, or says why the route is invalid.
	CompleteRoute(ctx context.Context, partial work.Route) (work.Route, error)
	// IsOwnersChat reports whether a completed route is known to lead to an owner's direct chat.
	IsOwnersChat(ctx context.Context, route work.Route) bool
	// Attach copies a file that an agent may send to a chat, and returns the copy's path.
	Attach(ctx context.Context, agent config.Agent, from tool.Place, path string, to work.Route) (string, error)
	// Post saves a message in the outbox. It returns the delivery's state when the message has been sent or has
	// failed, or when ctx ends.
	Post(ctx context.Context, runID string, out work.Outgoing) (store.Delivery, error)
}

type arguments struct {
	Message, Channel, Target, AccountID, ThreadID, ReplyTo, Media string
	AsVoice, Silent                                               bool
}

// Source offers the tool wherever a chat platform is configured.
func Source(sender Sender) toolpool.Source {
	return func(_ context.Context, run toolpool.Scope) toolpool.Offer {
		if len(run.Config.ChannelAccounts()) == 0 {
			return toolpool.Offer{}
		}
		return toolpool.Offer{Tools: []tool.Tool{toolkit.Bind(messageTool,
			func(ctx context.Context, args arguments, call tool.Call) (tool.Result, error) {
				return send(ctx, sender, run, args, call)
			})}}
	}
}

func send(ctx context.Context, sender Sender, run toolpool.Scope, args arguments, call tool.Call) (tool.Result, error) {
	here := run.Input.Route.Chat()
	route := work.Route{Channel: args.Channel, Account: args.AccountID, To: args.Target, Thread: args.ThreadID}
	if route.Channel == "" || route.Channel == here.Channel {
		route.Channel, route.Account = here.Channel, cmp.Or(route.Account, here.Account)
		if route.To == "" || route.To == here.To {
			route.To, route.Thread = here.To, cmp.Or(route.Thread, here.Thread)
		}
	}
	// Models write their markers here as they do in a reply.
	parsed := reply.Parse(modeltext.Answer(args.Message))
	if args.Media != "" && !slices.Contains(parsed.Media, args.Media) {
		parsed.Media = append(parsed.Media, args.Media)
	}
	route, err := sender.CompleteRoute(ctx, route)
	switch {
	case err != nil:
		return tool.Result{}, err
	case !run.Input.From.Owner && (route != here || parsed.Media != nil):
		return tool.Result{}, errors.New("for a guest, only text can be sent, and only to this chat")
	case route != here && !sender.IsOwnersChat(ctx, route):
		if err := run.Guard.Message(ctx, call, route, strings.Join(append([]string{parsed.Text}, parsed.Media...), "\nFile: ")); err != nil {
			return tool.Result{}, err
		}
	}
	if parsed.Current && route == here {
		parsed.To = run.Input.Route.Message
	}
	route.Message = cmp.Or(args.ReplyTo, parsed.To)
	out := work.Outgoing{Route: route, Text: parsed.Text, Silent: args.Silent, Speak: args.AsVoice || parsed.Voice}
	if run.Input.From.Owner {
		out.NoteTo = cmp.Or(run.Input.Options.ActsFor, run.Input.SessionKey)
	}
	place := run.Place
	if run.Guard != nil {
		place = run.Guard.Place(ctx)
	}
	for _, file := range parsed.Media {
		path, err := sender.Attach(ctx, *run.Agent, place, file, route)
		if err != nil {
			return tool.Result{}, fmt.Errorf("nothing was sent, because %s cannot be attached: %w", file, err)
		}
		out.Files = append(out.Files, path)
	}

	ctx, cancel := context.WithTimeout(ctx, deliveryWait)
	defer cancel()
	switch d, err := sender.Post(ctx, run.RunID, out); {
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
