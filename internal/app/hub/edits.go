package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"chela/internal/api"
	"chela/internal/base/texts"
	"chela/internal/chat/access"
	"chela/internal/chat/channel"
	"chela/internal/store"
)

const editBytes = 16 << 10

// applyChange applies an edit or a deletion to a message that no model has read yet. If a model has read the message, it
// is told of the change with its next turn. No turn is started for that, since most edits only fix a typo.
func (t incoming) applyChange(ctx context.Context) error {
	deleted, verdict := t.Change == channel.Deleted, t.decision.Verdict
	if !deleted && verdict != access.Answer && verdict != access.KeepAsContext {
		return nil
	}
	if waits, err := t.changeDownload(ctx); waits || err != nil {
		return err
	}
	switch earlier, err := t.db.FindChatMessage(ctx, t.inputID(), t.Key); {
	case errors.Is(err, store.ErrNotFound) && verdict == access.Answer: // the message is too old to be on record
		return t.noteChange(ctx, t.sessionKey)
	case errors.Is(err, store.ErrNotFound), earlier.Command:
		return nil
	case err != nil:
		return err
	case earlier.InGroupHistory && verdict == access.Answer: // the edit has added the mention
		if err := t.db.EditGroupHistory(ctx, t.Key, ""); err != nil {
			return err
		}
		t.Change = ""
		return t.accept(ctx)
	case earlier.InGroupHistory && earlier.Unread && deleted:
		return t.db.EditGroupHistory(ctx, t.Key, "")
	case earlier.InGroupHistory && earlier.Unread:
		return t.db.EditGroupHistory(ctx, t.Key, t.historyLine())
	case earlier.Unread && deleted:
		_, err := t.app.Turns.Stop(ctx, api.StopRequest{SessionKey: earlier.SessionKey, InputID: t.inputID()})
		return err
	default:
		return t.noteChange(ctx, earlier.SessionKey)
	}
}

// changeDownload applies the change if the message is still waiting for its files, and reports whether it is.
func (t incoming) changeDownload(ctx context.Context) (waits bool, err error) {
	t.downloads.submitting.Lock()
	defer t.downloads.submitting.Unlock()
	waiting, err := t.db.Download(ctx, t.inputID())
	switch {
	case errors.Is(err, store.ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	case t.Change == channel.Deleted:
		defer t.downloads.cancelWithdrawn()
		return true, t.db.RemoveDownload(ctx, waiting.InputID)
	}
	var m channel.Message
	if err := json.Unmarshal(waiting.Message, &m); err != nil {
		return true, err
	}
	m.Text = t.Text
	body, err := json.Marshal(m)
	if err != nil {
		return true, err
	}
	return true, t.db.ReplaceDownload(ctx, waiting.InputID, body)
}

func (t incoming) noteChange(ctx context.Context, sessionKey string) error {
	note := fmt.Sprintf("[%s: message %s has been deleted from the chat.]", t.account.Channel, t.ID)
	if t.Change == channel.Edited {
		note = fmt.Sprintf("[%s: message %s, from %s, has been edited. It now reads: %q]",
			t.account.Channel, t.ID, t.app.Secrets.Mask(t.describeSender()), texts.Head(t.summary(), editBytes))
	}
	pending := store.PendingNote{SessionKey: sessionKey, Kind: store.NoteKind(sessionKey, t.decision.Owner), Line: note}
	if t.Change == channel.Edited {
		pending.Untrusted = t.untrusted(nil)
	}
	return t.db.AddEditNote(ctx, t.inputID(), pending)
}
