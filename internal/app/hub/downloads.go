package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"chela/internal/base/clock"
	"chela/internal/chat/access"
	"chela/internal/chat/channel"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

const (
	maxWaitingDownloads = 100 // messages in one chat
	maxGuestDownloads   = 4   // at once, for one account; each is held in memory
	downloadRetry       = 30 * time.Second
)

// downloader fetches the files of one account's messages, and then submits those messages. Each chat
// has a worker of its own, so its messages keep their order and no other chat waits for them.
type downloader struct {
	receiver   *receiver
	adapter    channel.Adapter
	store      downloadStore
	ctx        context.Context
	workers    sync.WaitGroup
	guestSlots chan struct{}

	// submitting is held while a waiting message becomes an input, so that an edit always finds it either waiting or as
	// an input.
	submitting sync.Mutex

	mu       sync.Mutex
	chats    map[work.Route]bool           // the chats that have a worker; true if the worker has to check the store again
	fetching map[string]context.CancelFunc // by input id
}

func newDownloader(life context.Context, r *receiver, adapter channel.Adapter) *downloader {
	return &downloader{
		receiver: r, adapter: adapter, store: r.hub.db, ctx: life, guestSlots: make(chan struct{}, maxGuestDownloads),
		chats: map[work.Route]bool{}, fetching: map[string]context.CancelFunc{},
	}
}

// add commits a message behind the others that wait in its chat.
func (d *downloader) add(ctx context.Context, t incoming) error {
	body, err := json.Marshal(t.Message)
	if err != nil {
		return err
	}
	chat := t.route().Chat()
	defer d.wake(chat)
	return d.store.AddDownload(ctx, store.Download{InputID: t.inputID(), SessionKey: t.sessionKey, Chat: chat, Message: body}, maxWaitingDownloads)
}

// resume continues with the messages that an earlier receiver left waiting. It is called once the platform can be
// reached.
func (d *downloader) resume() {
	chats, err := d.store.DownloadChats(d.ctx, d.receiver.channel, d.receiver.id)
	if err != nil {
		d.warn("the messages that wait for their files cannot be read", err)
	}
	for _, chat := range chats {
		d.wake(chat)
	}
}

func (d *downloader) wake(chat work.Route) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, working := d.chats[chat]; !working {
		d.workers.Go(func() { d.serve(chat) })
	}
	d.chats[chat] = true
}

// retire reports whether a chat's worker may end. It may not if it has been woken since it last checked the store.
func (d *downloader) retire(chat work.Route) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.chats[chat] {
		d.chats[chat] = false
		return false
	}
	delete(d.chats, chat)
	return true
}

func (d *downloader) serve(chat work.Route) {
	for d.ctx.Err() == nil {
		next, err := d.store.NextDownload(d.ctx, chat)
		if err == nil {
			err = d.process(next.InputID)
		} else if errors.Is(err, store.ErrNotFound) && d.retire(chat) {
			return
		}
		switch {
		case err == nil, errors.Is(err, store.ErrNotFound): // ErrNotFound means that the message was withdrawn
		case d.ctx.Err() != nil, errors.Is(err, runner.ErrDraining):
			return // the next start goes on with it
		default:
			d.warn("a message with files has to wait", err)
			clock.Sleep(d.ctx, downloadRetry)
		}
	}
}

// process fetches a waiting message's files and submits it.
func (d *downloader) process(inputID string) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // one strange file must not end the gateway
			d.warn("a message was dropped", fmt.Errorf("chela has a bug, and this message met it: %v", fault))
			err = d.store.RemoveDownload(d.ctx, inputID)
		}
	}()
	files, err := d.fetch(inputID)
	if err != nil {
		return err
	}
	d.submitting.Lock()
	defer d.submitting.Unlock()
	t, err := d.load(inputID) // loaded again, since the message may have been edited or withdrawn, or its sender revoked
	if err == nil && t.decision.Verdict == access.Answer && !t.alreadyAccepted(d.ctx) {
		err = t.submit(d.ctx, files)
	}
	if err != nil {
		return err
	}
	return d.store.RemoveDownload(d.ctx, inputID)
}

func (d *downloader) load(inputID string) (incoming, error) {
	waiting, err := d.store.Download(d.ctx, inputID)
	if err != nil {
		return incoming{}, err
	}
	var m channel.Message
	if err := json.Unmarshal(waiting.Message, &m); err != nil {
		return incoming{}, err
	}
	return d.receiver.evaluate(d.ctx, m)
}

func (d *downloader) fetch(inputID string) ([]llm.Block, error) {
	ctx, cancel := context.WithCancel(d.ctx)
	d.mu.Lock()
	d.fetching[inputID] = cancel
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.fetching, inputID)
		cancel()
	}()
	t, err := d.load(inputID)
	if err != nil || t.decision.Verdict != access.Answer || t.alreadyAccepted(ctx) || len(t.Files)+len(t.QuotedFiles) == 0 {
		return nil, err
	}
	if !t.decision.Owner {
		select {
		case d.guestSlots <- struct{}{}:
			defer func() { <-d.guestSlots }()
		case <-ctx.Done():
			return nil, d.ctx.Err()
		}
	}
	files := t.receiveFiles(ctx)
	return files, d.ctx.Err() // a shutdown may have cut a download short, so the message has to stay waiting
}

// cancelWithdrawn ends the downloads of messages that no longer wait.
func (d *downloader) cancelWithdrawn() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for inputID, cancel := range d.fetching {
		if _, err := d.store.Download(d.ctx, inputID); errors.Is(err, store.ErrNotFound) {
			cancel()
		}
	}
}

func (d *downloader) warn(what string, err error) {
	h := d.receiver.hub
	h.log.Warn(what, "channel", d.receiver.name, "error", h.app.Secrets.Mask(err.Error()))
}
