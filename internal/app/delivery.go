package app

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/base/notify"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
)

// CompleteRoute fills in the missing parts of a route. A route with no target leads to the owner's direct chat, and
// never to whoever wrote last. The channel may be left out if only one is possible.
func (s *Chats) CompleteRoute(ctx context.Context, route work.Route) (work.Route, error) {
	if route.Channel = strings.ToLower(route.Channel); route.Channel == "last" {
		route.Channel = ""
	}
	prefix, rest, prefixed := strings.Cut(route.To, ":")
	for _, platform := range s.Config().Platforms {
		if prefixed && platform.HasPrefix(prefix) {
			route.Channel, route.To = cmp.Or(route.Channel, platform.ID), rest
		}
	}
	for _, kind := range []string{"channel:", "group:"} {
		route.To = strings.TrimPrefix(route.To, kind)
	}
	if chat, topic, ok := strings.Cut(route.To, ":topic:"); ok {
		route.To, route.Thread = chat, cmp.Or(route.Thread, topic)
	}
	accounts := slices.DeleteFunc(s.Config().ChannelAccounts(), func(c config.ChannelAccount) bool {
		return route.Channel != "" && c.Channel != route.Channel || !strings.EqualFold(c.ID, route.Account) && (route.Account != "" || !c.Default)
	})
	switch {
	case len(accounts) == 0:
		return route, errs.Invalid("no chat account %s is switched on; `chela channels status` shows those that are",
			strings.TrimSpace(cmp.Or(route.Channel, "at all")+" "+route.Account))
	case route.To == "":
		return s.ownerChat(ctx, accounts)
	case len(accounts) > 1:
		return route, errs.Invalid("several channels are switched on, so name the one that %s is on", route.To)
	}
	if route.Channel, route.Account = accounts[0].Channel, accounts[0].ID; accounts[0].Platform.Traits.DirectChatIsUser {
		route.To = accounts[0].Platform.ChatID(strings.TrimPrefix(route.To, "user:"))
	}
	return route, nil
}

func (s *Chats) ownerChat(ctx context.Context, accounts []config.ChannelAccount) (work.Route, error) {
	pairings, err := s.store.Pairings(ctx, "")
	if err != nil {
		return work.Route{}, err
	}
	for _, account := range accounts {
		if ids := s.owners(account, pairings); len(ids) > 0 {
			return s.CompleteRoute(ctx, work.Route{Channel: account.Channel, Account: account.ID, To: "user:" + ids[0]})
		}
	}
	return work.Route{}, errs.Invalid("no chat account is the owner's yet; name a target, pair one, or set commands.ownerAllowFrom")
}

// Post commits a message to the outbox. It returns the message's state once it has been sent, once an attempt has
// failed, or when ctx ends. A message that has not been sent stays in the outbox.
func (s *Chats) Post(ctx context.Context, runID string, out work.Outgoing) (store.Delivery, error) {
	if out.Text, out.Route.To = s.Secrets.Mask(out.Text), s.Secrets.Mask(out.Route.To); work.Silent(out.Text) {
		out.Text = ""
	}
	if strings.TrimSpace(out.Text) == "" && len(out.Files) == 0 {
		return store.Delivery{}, errs.Invalid("there is nothing to send")
	}
	id, err := s.store.Enqueue(ctx, "", runID, out)
	if err != nil {
		return store.Delivery{}, err
	}
	d, err := s.awaitDelivery(ctx, id)
	if d.State == store.DeliveryFailed && out.NoteTo != "" {
		_ = s.store.ForgetFailureNote(context.WithoutCancel(ctx), d) // If this fails, the model is only told of the failure twice.
	}
	return d, err
}

// DeliveryChanged wakes the callers that are waiting for the result of a delivery.
func (s *Chats) DeliveryChanged() { s.deliveries.Notify() }

func (s *Chats) awaitDelivery(ctx context.Context, id int64) (store.Delivery, error) {
	for {
		changed := s.deliveries.Next()
		d, err := s.store.Delivery(context.WithoutCancel(ctx), id) // The state is needed even after ctx has ended.
		if err != nil || d.State != store.DeliveryPending || d.Attempts > 0 || ctx.Err() != nil {
			return d, err
		}
		notify.Await(ctx, changed)
	}
}

// deliveryTimeout is how long a person waits to hear that a message has been sent.
const deliveryTimeout = 30 * time.Second

// SendMessage sends the owner's own message to a chat.
func (s *Chats) SendMessage(ctx context.Context, out work.Outgoing) (d store.Delivery, err error) {
	if out.Route, err = s.CompleteRoute(ctx, out.Route); err != nil {
		return d, err
	}
	paths := out.Files
	out.Files, out.Reply, out.NoteTo = nil, nil, ""
	for _, path := range paths {
		copied, err := s.copyOwnersFile(ctx, path, out.Route)
		if err != nil {
			s.store.RemoveAttachments(out.Files...)
			return d, err
		}
		out.Files = append(out.Files, copied)
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	return s.Post(ctx, "", out)
}

func (s *Chats) copyOwnersFile(ctx context.Context, path string, to work.Route) (string, error) {
	unreadable := errs.Invalid("%s is not a file that can be read", path)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", unreadable
	}
	file, err := os.Open(path)
	if err != nil {
		return "", unreadable
	}
	defer file.Close()
	copied, err := s.copyForSending(ctx, file, to)
	if err != nil {
		return "", errs.Invalid("%s cannot be sent: %w", path, err)
	}
	return copied, nil
}

// RetryMessage sends a failed delivery again.
func (s *Chats) RetryMessage(ctx context.Context, query api.RetryRequest) (store.Delivery, error) {
	if err := s.store.RetryDelivery(ctx, query.ID); errors.Is(err, store.ErrNotFound) {
		return store.Delivery{}, notFound("no failed message has the id %d; `chela message list` shows them", query.ID)
	} else if err != nil {
		return store.Delivery{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	return s.awaitDelivery(ctx, query.ID)
}
