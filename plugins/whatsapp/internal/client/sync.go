package client

import (
	"context"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
)

const syncTimeout = 30 * time.Second

// learnFromHistory has whatsmeow store the addresses and tokens in the history that a phone sends to a new device. The old
// messages are dropped, and the parts that hold little else are not downloaded. It fails only if the connection has ended,
// since chela works without the history.
func (c *connection) learnFromHistory(history *waE2E.HistorySyncNotification) error {
	if kind := history.GetSyncType(); kind == waE2E.HistorySyncType_FULL || kind == waE2E.HistorySyncType_RECENT {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, syncTimeout)
	defer cancel()
	_, err := c.wa.DownloadHistorySync(ctx, history, true)
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	} else if err == nil {
		_ = c.wa.DeleteMedia(ctx, whatsmeow.MediaHistory, history.GetDirectPath(), history.GetFileEncSHA256(), history.GetEncHandle()) // or it expires
	}
	c.onSynced()
	return nil
}

// fetchName gets the account's name, which going online needs, if the link ended before it had come.
func (c *connection) fetchName() {
	if !c.options.Personal() {
		ctx, cancel := context.WithTimeout(c.ctx, syncTimeout)
		defer cancel()
		_ = c.wa.FetchAppState(ctx, appstate.WAPatchCriticalBlock, false, true) // the next connection tries again
	}
}

// goOnline shows a number of the agent's own as online, without which nobody sees its name or its typing. A person's number
// is left alone: their contacts would see them online all day, and their phone would stop notifying them.
func (c *connection) goOnline() {
	if !c.options.Personal() {
		_ = c.wa.SendPresence(c.ctx, types.PresenceAvailable) // fails until the account's name is known
	}
}
