package app

import (
	"context"
	"errors"
	"strings"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/core/transcript"
	"chela/internal/core/transcript/jsonl"
	"chela/internal/store"
)

// transcript returns the conversation that has an id, whether it is its session's current one or an earlier one.
func (s *Sessions) transcript(ctx context.Context, id string) (store.Session, error) {
	session, err := s.store.Transcript(ctx, id)
	return session, explainMissing(err, id)
}

func explainMissing(err error, id string) error {
	if errors.Is(err, store.ErrNotFound) {
		return notFound("there is no conversation with the id %q; it may have been deleted", id)
	}
	return err
}

// DeleteEarlier erases one conversation from before a reset.
func (s *Sessions) DeleteEarlier(ctx context.Context, q api.ConversationID) (store.Session, error) {
	session, runs, err := s.store.DeleteEarlier(ctx, q.SessionID)
	if errors.Is(err, store.ErrCurrent) {
		return store.Session{}, errs.Invalid("%w; delete the session, or reset it first", err)
	} else if err != nil {
		return store.Session{}, explainMissing(err, q.SessionID)
	}
	_ = s.memory.Forget(ctx, session.Key) // If this fails, the next search does it. That search also indexes again what is left.
	_ = s.undo.ForgetRuns(ctx, runs)      // If this fails, pruning does it.
	return maskSession(s.Secrets, session), nil
}

// Export returns a conversation as JSONL, for a client that cannot write that format itself.
func (s *Sessions) Export(ctx context.Context, q api.ConversationID) (string, error) {
	const page, maxBytes = 50, 32 << 20
	session, err := s.transcript(ctx, q.SessionID)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	writer, err := jsonl.NewWriter(&out, session.ID, session.CreatedAt)
	for from := int64(1); from <= session.Entries && err == nil; from += page {
		var entries []transcript.Entry
		entries, err = s.store.Entries(ctx, session, from, from+page)
		for _, e := range transcript.Mask(entries, s.Secrets) {
			err = errors.Join(err, writer.Write(e))
		}
		if out.Len() > maxBytes {
			return "", errs.Invalid("the conversation is larger than %d MB; run `chela sessions export %s%s`, which has no limit", maxBytes>>20, api.IDPrefix, session.ID)
		}
	}
	return out.String(), err
}
