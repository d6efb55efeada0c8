package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/api"
	"chela/internal/base/clock"
	"chela/internal/base/errs"
	"chela/internal/base/notify"
	"chela/internal/base/qr"
	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin"
	"chela/internal/config"
	"chela/internal/engine/plugin"
	"chela/internal/store"
)

const (
	// linkPoll is the longest that one AwaitLink waits, and linkAbandoned how long a link goes on without one.
	linkPoll      = 20 * time.Second
	linkAbandoned = 3 * linkPoll
	unlinkTimeout = time.Minute
	// linkedName marks the pairing that a link has made.
	linkedName = "The linked phone"
)

// Links links chat accounts to phones, and signs them out.
type Links struct {
	*Shared
	store  linksStore
	borrow atomic.Pointer[BorrowLinker]

	mu       sync.Mutex
	attempts map[string]*linkAttempt // The last one of each account, by the account's name.
	changed  notify.Signal
	running  sync.WaitGroup
}

// linksStore is the part of the database that Links uses.
type linksStore interface {
	AddPairing(ctx context.Context, p store.Pairing) error
	Pairings(ctx context.Context, channel string) ([]store.Pairing, error)
	RemovePairing(ctx context.Context, p store.Pairing) error
}

// BorrowLinker returns the adapter of a connected account, which receives nothing until giveBack is called. The
// adapter is nil if the account is not connected.
type BorrowLinker func(name string) (linker channel.Linker, giveBack func())

// linkAttempt is one link. Links.mu guards its state and its error.
type linkAttempt struct {
	state     api.LinkState
	err       error
	cancel    context.CancelCauseFunc
	abandoned *time.Timer
	done      chan struct{}
}

// BorrowWith sets the source of the accounts that this process keeps connected. An account has one connection, so a
// link has to use that one.
func (s *Links) BorrowWith(borrow BorrowLinker) { s.borrow.Store(&borrow) }

// Start begins to link an account, in place of any link of it that is in progress.
func (s *Links) Start(ctx context.Context, q api.LinkRequest) (api.LinkState, error) {
	account, err := s.findAccount(q)
	if err != nil {
		return api.LinkState{}, err
	}
	life, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	a := &linkAttempt{cancel: cancel, done: make(chan struct{}), state: api.LinkState{
		LinkCursor: api.LinkCursor{ID: rand.Text()}, Name: account.Name(), Help: account.Platform.LinkHelp, Progress: "Asking for a code.",
	}}
	a.abandoned = time.AfterFunc(linkAbandoned, func() { cancel(errors.New("nobody was waiting for the link")) })
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.attempts[account.Name()]
	s.attempts[account.Name()] = a
	s.running.Go(func() {
		defer close(a.done)
		defer cancel(nil)
		if earlier != nil {
			earlier.cancel(errors.New("another link of this account was started"))
			<-earlier.done
		}
		if err := s.link(life, a, account, strings.TrimSpace(q.Phone)); err != nil {
			s.update(a, func() { a.err = s.linkFailure(account.Name()+" was not linked", cmp.Or(context.Cause(life), err)) })
		}
	})
	return a.state, nil
}

func (s *Links) linkFailure(what string, cause error) error {
	return errs.Invalid("%s: %s", what, s.Secrets.Mask(texts.Printable(cause.Error())))
}

func (s *Links) update(a *linkAttempt, change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.state.Step++
	a.state.Progress, a.state.LinkCode, a.state.Picture = "", channel.LinkCode{}, ""
	change()
	s.changed.Notify()
}

func (s *Links) link(ctx context.Context, a *linkAttempt, account config.ChannelAccount, phone string) error {
	announce := func(step string) { s.update(a, func() { a.state.Progress = step }) }
	if err := plugin.EnsureChannel(ctx, s.Config(), account.Platform, announce); err != nil {
		return err
	}
	var linked channel.Linked
	err := s.withLinker(ctx, account, func(linker channel.Linker) (err error) {
		linked, err = linker.Link(ctx, phone, func(code channel.LinkCode) {
			var picture string
			if code.QR != "" {
				var tooLong error
				if picture, tooLong = qr.DataURL(code.QR); tooLong != nil {
					a.cancel(tooLong)
					return
				}
			}
			s.update(a, func() { a.state.LinkCode, a.state.Picture = code, picture })
		})
		if err != nil {
			return err
		}
		// The owner is recorded before the account receives again, so that their first message is heard.
		return s.setOwner(context.WithoutCancel(ctx), account, linked.ID)
	})
	if err != nil {
		return err
	}
	cfg := s.Config()
	if _, on := cfg.ChannelAccount(account.Channel, account.ID); !on {
		if _, err := config.Set(cfg.ProcessEnv, cfg.Registry, "channels."+account.Channel+".enabled", "true"); err != nil {
			return err
		}
	}
	s.update(a, func() { a.state.Linked, a.state.Owner = &linked, account.Personal() && linked.ID != "" })
	return nil
}

// setOwner makes the holder of a personal account its owner, in place of whoever an earlier link named. The id may be empty.
func (s *Links) setOwner(ctx context.Context, account config.ChannelAccount, id string) error {
	if !account.Personal() {
		id = ""
	}
	pairings, err := s.store.Pairings(ctx, account.Channel)
	for _, p := range pairings {
		if p.Account == account.ID && p.Owner && p.Name == linkedName && p.Sender != id && err == nil {
			err = s.store.RemovePairing(ctx, p)
		}
	}
	if err != nil || id == "" {
		return err
	}
	return s.store.AddPairing(ctx, store.Pairing{Channel: account.Channel, Account: account.ID, Sender: id, ChatID: id, Name: linkedName, Owner: true})
}

// withLinker lends use the account's adapter: the connected one if there is one, and otherwise one of its own. Set-up links
// an account just after it has saved the config, so a gateway may connect or replace the account meanwhile. use then runs again.
func (s *Links) withLinker(ctx context.Context, account config.ChannelAccount, use func(channel.Linker) error) error {
	const tries, settle = 3, 500 * time.Millisecond
	borrow := s.borrow.Load()
	once := func() error {
		if borrow != nil {
			if linker, giveBack := (*borrow)(account.Name()); linker != nil {
				defer giveBack()
				return use(linker)
			}
		}
		adapter := plugin.NewChannel(s.Config, s.Secrets, account)
		return errors.Join(use(adapter), adapter.Close())
	}
	for try := 1; ; try++ {
		err := once()
		overtaken := borrow != nil && (errors.Is(err, channelplugin.ErrClosed) || errors.Is(err, channelplugin.ErrBusy))
		if !overtaken || try == tries || !clock.Sleep(ctx, settle) {
			return err
		}
	}
}

// Await returns a link's state once it is past the caller's step, or after a while as it is.
func (s *Links) Await(ctx context.Context, q api.LinkCursor) (api.LinkState, error) {
	poll := time.NewTimer(linkPoll)
	defer poll.Stop()
	for {
		changed := s.changed.Next()
		state, err := s.look(q.ID)
		if err != nil || state.Step > q.Step || state.Linked != nil {
			return state, err
		}
		select {
		case <-changed:
		case <-poll.C:
			return state, nil
		case <-ctx.Done():
			return state, ctx.Err()
		}
	}
}

func (s *Links) look(id string) (api.LinkState, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.attempts {
		if a.state.ID == id {
			a.abandoned.Reset(linkAbandoned)
			return a.state, a.err
		}
	}
	return api.LinkState{}, notFound("that link is no longer in progress; another may have taken its place")
}

// Cancel gives a link up. It does nothing if the link has ended.
func (s *Links) Cancel(_ context.Context, q api.LinkCursor) (struct{}, error) {
	s.cancelWhere(func(state api.LinkState) bool { return state.ID == q.ID })
	return struct{}{}, nil
}

// cancelWhere ends the links that match, and waits for them.
func (s *Links) cancelWhere(match func(api.LinkState) bool) {
	var ending []*linkAttempt
	s.mu.Lock()
	for _, a := range s.attempts {
		if match(a.state) {
			ending = append(ending, a)
		}
	}
	s.mu.Unlock()
	for _, a := range ending {
		a.abandoned.Stop()
		a.cancel(errors.New("the link was cancelled"))
		<-a.done
	}
}

// Unlink signs an account's device out, and has its keys deleted. The account's settings stay.
func (s *Links) Unlink(ctx context.Context, q api.LinkRequest) (api.Unlinked, error) {
	account, err := s.findAccount(q)
	if err != nil {
		return api.Unlinked{}, err
	}
	s.cancelWhere(func(state api.LinkState) bool { return state.Name == account.Name() })
	limited, cancel := context.WithTimeout(ctx, unlinkTimeout)
	defer cancel()
	if err := s.withLinker(limited, account, func(linker channel.Linker) error { return linker.Unlink(limited) }); err != nil {
		return api.Unlinked{}, s.linkFailure(account.Name()+" was not signed out", err)
	}
	return api.Unlinked{Name: account.Name()}, s.setOwner(ctx, account, "")
}

// findAccount returns the account that a request means. Its channel need not be switched on yet.
func (s *Links) findAccount(q api.LinkRequest) (config.ChannelAccount, error) {
	cfg, id := s.Config(), strings.ToLower(strings.TrimSpace(q.Channel))
	// Who becomes the owner depends on settings that set-up has just saved, and that a gateway may not have loaded yet.
	if saved, err := config.Load(cfg.ProcessEnv, cfg.Registry); err == nil {
		s.Secrets.Add(saved.Secrets...)
		cfg = saved
	}
	linkable := slices.DeleteFunc(slices.Clone(cfg.Platforms), func(p config.Platform) bool { return p.LinkHelp == "" })
	if id == "" && len(linkable) == 1 {
		id = linkable[0].ID
	}
	if _, ok := linkable.Find(id); !ok {
		if p, known := cfg.Platforms.Find(id); known {
			return config.ChannelAccount{}, errs.Invalid("%s is not linked to a phone; `chela onboard --channel %s` sets it up", p.Name, id)
		}
		return config.ChannelAccount{}, errs.Invalid("name a channel that is linked to a phone: %s", cmp.Or(linkable.Choices(), "there is none"))
	}
	for _, account := range cfg.AccountsIfEnabled(id) {
		if strings.EqualFold(account.ID, q.Account) || q.Account == "" && account.Default {
			return account.ReadCredentials()
		}
	}
	key := fmt.Sprintf("channels.%s.accounts.%s.enabled", id, cmp.Or(q.Account, config.DefaultAccount))
	return config.ChannelAccount{}, errs.Invalid("%s has no such account, or it is switched off; `chela config set %s true` adds it", id, key)
}

func (s *Links) close() {
	s.cancelWhere(func(api.LinkState) bool { return true })
	s.running.Wait()
}
