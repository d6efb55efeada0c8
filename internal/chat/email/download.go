package email

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-message"

	"chela/internal/chat/channel"
)

// location is how a mail is found again.
type location struct {
	UID  imap.UID `json:"uid"`
	Key  string   `json:"key"`
	Size int64    `json:"size"`
}

func (m envelope) location() location { return location{m.uid, m.key(), m.size} }

// fileLocation is an Attachment's ID, as JSON.
type fileLocation struct {
	location
	Section  []int  `json:"section"`
	Encoding string `json:"encoding"`
}

func (f file) attachment(m envelope) channel.Attachment {
	id, _ := json.Marshal(fileLocation{m.location(), f.section, f.encoding}) // these always encode
	return channel.Attachment{Name: f.name, MimeType: f.mediaType, Size: f.size, ID: string(id)}
}

// Download implements channel.Adapter. It uses a connection of its own, and fetches only the file's part of the mail.
func (a *Adapter) Download(ctx context.Context, file channel.Attachment) (io.ReadCloser, error) {
	var at fileLocation
	if err := json.Unmarshal([]byte(file.ID), &at); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	box, err := a.openMailbox(ctx)
	if err != nil {
		return nil, err
	}
	m, err := box.find(at.location, a.authenticate)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	var decoding error
	err = box.read(m.uid, imap.FetchItemBodySection{Part: at.Section}, func(encoded io.Reader) {
		var header message.Header
		header.Set("Content-Transfer-Encoding", at.Encoding)
		part, _ := message.New(header, encoded) // in an unknown encoding, the file stays as it is
		_, decoding = data.ReadFrom(io.LimitReader(part.Body, maxMailBytes))
	})
	if err = cmp.Or(err, decoding); err != nil {
		return nil, err
	}
	return io.NopCloser(&data), nil
}

// find returns a mail with the UID that it has now. Its old one may be another mail's, if the server has renumbered the folder.
// A forgery with the same key and size is told from it by genuine.
func (b *mailbox) find(at location, genuine func(envelope) error) (envelope, error) {
	among := func(uids ...imap.UID) (envelope, error) {
		for batch := range slices.Chunk(uids, headersAtOnce) {
			mails, err := b.headers(imap.UIDSetNum(batch...))
			if err != nil {
				return envelope{}, err
			}
			if i := slices.IndexFunc(mails, func(m envelope) bool { return m.key() == at.Key && m.size == at.Size && genuine(m) == nil }); i >= 0 {
				return mails[i], nil
			}
		}
		return envelope{}, errGone
	}
	if m, err := among(at.UID); err == nil {
		return m, nil
	}
	uids, err := b.search(imap.SearchCriteria{Larger: at.Size - 1, Smaller: at.Size + 1})
	if err != nil {
		return envelope{}, err
	}
	return among(uids...)
}
