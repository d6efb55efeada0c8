package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"chela/internal/base/clock"
	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/core/work"
	"chela/internal/store"
)

// uploadTries is how often a file is tried, in about five minutes, before it is given up if text gets through.
const uploadTries = 20

var errNotAdmitted = errors.New("the sender whom it is for is no longer let in")

// failed records an attempt that did not work, and when the next one is due.
func (o *Outbox) failed(ctx context.Context, d store.Delivery, cause error) error {
	wait := cmp.Or(channel.RetryAfter(cause), min(firstRetry<<min(d.Attempts, 10), lastRetry))
	d.Attempts, d.Error = d.Attempts+1, texts.Line(o.Secrets.Mask(cause.Error()), 400)
	d.NextAt = time.Now().Add(wait + time.Millisecond) // the store rounds down
	switch {
	case errors.Is(cause, errNotAdmitted):
		return o.giveUp(ctx, d, false)
	case channel.IsPermanent(cause):
		return o.giveUp(ctx, d, true)
	case d.Attempts >= uploadTries && channel.RetryAfter(cause) == 0 && o.sayFileFailed(ctx, d):
		return o.giveUp(ctx, d, false)
	case d.Attempts == 1:
		o.Log.Warn("a message has to wait", "channel", d.Message.Route.Channel, "delivery", d.ID, "run", d.RunID, "error", d.Error)
	}
	return o.keepTrying(ctx, func(ctx context.Context) error { return o.Store.SaveDelivery(ctx, d, false) })
}

// stuckOnFile returns the parts of a run's delivery whose next part is a file, and otherwise nil.
func stuckOnFile(d store.Delivery) (parts []channel.Part) {
	if d.RunID == "" || json.Unmarshal(d.Parts, &parts) != nil || d.SentParts >= len(parts) || parts[d.SentParts].File == "" {
		return nil
	}
	return parts
}

// fileNotice leaves the platform's error out of a group, where it might show an address or an account.
func fileNotice(d store.Delivery, file string) string {
	if d.Message.NoteTo == "" || work.Shared(d.Message.NoteTo) {
		return fmt.Sprintf("(%s could not be sent.)", filepath.Base(file))
	}
	return fmt.Sprintf("(%s could not be sent: %s)", filepath.Base(file), d.Error)
}

// sayFileFailed tries to tell the chat of a file that keeps failing. If that works, the fault is
// the file's and not an outage, and the file must not hold the chat up any longer.
func (o *Outbox) sayFileFailed(ctx context.Context, d store.Delivery) bool {
	parts := stuckOnFile(d)
	outlet, err := o.Outlet(d.Message.Route)
	if parts == nil || err != nil {
		return false
	}
	notice := outlet.Split(fileNotice(d, parts[d.SentParts].File))
	return len(notice) > 0 && o.tryOnce(ctx, func(ctx context.Context) error {
		_, err := outlet.Send(ctx, d.Message.Route, notice[0])
		return err
	}) == nil
}

// giveUp marks a delivery as failed, and leaves a note for the model. If a file is to blame, the
// files after it go on as a new delivery, which with tellChat begins by saying what is missing.
func (o *Outbox) giveUp(ctx context.Context, d store.Delivery, tellChat bool) error {
	var told store.Notifications
	what := "Your message"
	if parts := stuckOnFile(d); parts != nil {
		file := parts[d.SentParts].File
		rest := work.Outgoing{Route: d.Message.Route.Chat(), Silent: d.Message.Silent}
		for _, part := range parts[d.SentParts+1:] {
			rest.Files, rest.NoteTo = append(rest.Files, part.File), d.Message.NoteTo
		}
		if tellChat {
			rest.Text = fileNotice(d, file)
		}
		if tellChat || len(rest.Files) > 0 {
			told.Messages = []store.KeyedMessage{{RunID: d.RunID, Outgoing: rest}}
		}
		d.Parts, _ = json.Marshal(parts[:d.SentParts+1]) // they were just read from JSON
		d.Message.Files, d.Error = []string{file}, filepath.Base(file)+": "+d.Error
		what = "A file that you attached"
	} else if len(d.Message.Files) > 0 {
		what = "Your message, with its files,"
	}
	if to := d.Message.Route; d.Message.NoteTo != "" {
		told.Notes = []store.PendingNote{{Key: d.NoteKey(), SessionKey: d.Message.NoteTo, Kind: store.NoteNews,
			Line: fmt.Sprintf("[%s was not delivered to %s %s: %q]", what, to.Channel, to.To, d.Error)}}
	}
	o.Log.Error("a message could not be delivered; `chela message list` shows it",
		"channel", d.Message.Route.Channel, "delivery", d.ID, "run", d.RunID, "error", d.Error)
	return o.keepTrying(ctx, func(ctx context.Context) error { return o.Store.FailDelivery(ctx, d, told) })
}

// keepTrying repeats a commit until it works, and tries once even after ctx has ended: to forget that
// a part was sent would be to send it twice. It returns store.ErrNotFound for a delivery that has been erased meanwhile.
func (o *Outbox) keepTrying(ctx context.Context, commit func(context.Context) error) error {
	for {
		err := commit(context.WithoutCancel(ctx))
		if err == nil || errors.Is(err, store.ErrNotFound) {
			o.OnChange()
			return err
		}
		if !clock.Sleep(ctx, storeRetry) {
			return err
		}
	}
}
