package gateway

import (
	"testing"

	"chela/internal/core/document"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestAStoredAttachmentBringsItsMarkAlong(t *testing.T) {
	r := start(t, "")
	in := apptest.Input("Read this")
	in.Message.Content, in.Message.Untrusted = append(in.Message.Content, document.Quote("lease.docx", "Rent is 840")), "a document"
	first := r.Wait(r.Send(in))

	const send = `{"sessionKey":"other","idempotencyKey":"k","message":"Again","attachments":[{"stored":{"sessionId":%q,"seq":%d,"block":%d}}]}`
	p := r.connect()
	for _, at := range [][3]any{{"none", 1, 1}, {first.SessionID, 9, 0}, {first.SessionID, 2, 0}, {first.SessionID, 1, 2}, {first.SessionID, 1, -1}} {
		check.Contains(t, p.call("chat.send", send, at[:]...).Get("error.message").Str, "attach it again")
	}
	p.call("chat.send", send, first.SessionID, 1, 1)
	check.Equal(t, r.Wait("k").Untrusted, "a document", "the other session's mark")
	check.Contains(t, r.Model.Requests()[1].Messages[0].Text, "Again", "Rent is 840")
}
