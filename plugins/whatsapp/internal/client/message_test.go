package client

import (
	"slices"
	"testing"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
	"google.golang.org/protobuf/proto"

	"chela/internal/chat/channel"
	"chela/internal/chat/channeltest"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
	fake "chela/plugins/whatsapp/internal/whatsapptest"
)

func send(r *channeltest.Rig, to string, part channel.Part) string {
	r.Helper()
	id, err := r.Adapter.Send(r.Context(), work.Route{To: to}, part)
	check.Must(r, err)
	return id
}

func quoting(text, id string, author *fake.Person, quoted *waE2E.Message) *waE2E.Message {
	return fake.TextWith(text, &waE2E.ContextInfo{StanzaID: &id, Participant: new(author.LID.String()), QuotedMessage: quoted})
}

func change(kind waE2E.ProtocolMessage_Type, id string, body *waE2E.Message) *waE2E.Message {
	return &waE2E.Message{ProtocolMessage: &waE2E.ProtocolMessage{Type: &kind, Key: &waCommon.MessageKey{ID: &id}, EditedMessage: body}}
}

func TestOfAllThatTheHolderWritesOnlyTheChatWithThemselvesIsForChela(t *testing.T) {
	s, r := receiving(t, personal)
	for _, m := range []fake.Message{
		{From: s.Holder, Chat: s.Contact.LID, Body: fake.Text("/new, to a contact")},
		{From: s.Holder, Chat: s.Contact.LID, Body: fake.Text("to a contact's number"), ByNumber: true},
		{From: s.Holder, Chat: types.NewJID(s.Holder.Number.User, types.HiddenUserServer), Body: fake.Text("to a LID with the digits of the holder's number")},
		{From: s.Holder, Chat: s.Contact.LID, Body: change(waE2E.ProtocolMessage_MESSAGE_EDIT, "A1", fake.Text("edited"))},
		{From: s.Holder, Chat: types.StatusBroadcastJID, Body: fake.Text("the holder's status")},
		{From: s.Contact, Chat: types.StatusBroadcastJID, Body: fake.Text("a contact's status")},
		{From: s.Contact, Chat: types.NewJID("1700000000", types.BroadcastServer), Body: fake.Text("to a broadcast list")},
		{From: s.Holder, Body: &waE2E.Message{ReactionMessage: &waE2E.ReactionMessage{Text: new("👍")}}},
		{From: s.Holder, Body: change(waE2E.ProtocolMessage_EPHEMERAL_SETTING, "", nil)},
	} {
		s.Write(m)
	}
	for _, byNumber := range []bool{false, true} {
		s.Write(fake.Message{From: s.Holder, Body: fake.Text("to myself"), ByNumber: byNumber})
		m := r.Next()
		check.Equal(t, []string{m.Text, m.From.ID, m.Chat.ID, string(m.Chat.Kind)}, []string{"to myself", "+15550000001", "+15550000001", "direct"})
	}
	check.Eventually(t, "all to be acknowledged", func() bool { return s.Waiting() == 0 })
}

func TestAReplyThatComesBackStartsNoLoop(t *testing.T) {
	t.Parallel()
	s := linked(t, personal)
	id, err := newAdapter(t, s).Send(t.Context(), work.Route{To: s.Holder.ID()}, channel.Part{Text: "a reply"})
	check.Must(t, err)
	check.Equal(t, s.Chat(s.Holder.ID())[0].Text, "a reply")

	r := channeltest.Connect(t, New, s)
	s.Write(fake.Message{From: s.Holder, ID: id, Body: fake.Text("a reply")})
	s.Write(fake.Message{From: s.Holder, ID: "3EB0C431C26A1916E07E55", Body: fake.Text("typed in WhatsApp Web")})
	check.Equal(t, r.Next().Text, "typed in WhatsApp Web")
}

func TestWhatOthersSeeOfATurn(t *testing.T) {
	for _, c := range []struct {
		own      bool
		receipts *bool
		want     []string
	}{
		{personal, nil, nil},
		{personal, new(true), []string{"read +15551234567"}},
		{spare, nil, []string{"online", "read +15551234567", "typing +15551234567", "typing +15551234567"}},
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			s := linked(t, c.own)
			s.Options.SendReadReceipts = c.receipts
			keys, err := openKeys(t.Context(), s.Dir)
			check.Must(t, err)
			keys.device.PushName = s.Holder.Name // whatsmeow needs it to go online
			check.Must(t, keys.device.Save(t.Context()))
			keys.close()

			r := channeltest.Connect(t, New, s)
			s.Write(fake.Message{From: s.Hidden, Body: fake.Text("from somebody who is not admitted")})
			s.Write(fake.Message{From: s.Contact, Body: fake.Text("hello")})
			_, m := r.Next(), r.Next()
			for range 2 {
				check.Must(t, r.Adapter.(channel.TypingIndicator).Typing(t.Context(), work.Route{To: m.Chat.ID, Message: m.ID}))
			}
			send(r, m.Chat.ID, channel.Part{Text: "hi"})
			check.Equal(t, s.Signals(), c.want)
		})
	}
}

func TestPeopleAreKnownByTheirNumberWhereverItIsRevealed(t *testing.T) {
	s, r := receiving(t, spare)
	for _, c := range []struct {
		m          fake.Message
		from, chat string
	}{
		{fake.Message{From: s.Contact, ByNumber: true}, "+15551234567", "+15551234567"},
		{fake.Message{From: s.Contact}, "+15551234567", "+15551234567"},
		{fake.Message{From: s.Contact, Chat: fake.GroupChat()}, "+15551234567", fake.Group},
		{fake.Message{From: s.Hidden}, "90000000000003@lid", "90000000000003@lid"},
	} {
		c.m.Body = fake.Text("hello")
		s.Write(c.m)
		m := r.Next()
		check.Equal(t, []string{m.From.ID, m.Chat.ID, m.From.Name}, []string{c.from, c.chat, c.m.From.Name})
		id := send(r, m.Chat.ID, channel.Part{Text: "hi"})
		check.Equal(t, slices.ContainsFunc(s.Chat(c.chat), func(shown fake.Shown) bool { return shown.ID == id }), true, c.chat)
	}
}

func TestOnAPersonsNumberAGroupAddressesThePerson(t *testing.T) {
	s, r := receiving(t, personal)
	reply := send(r, fake.Group, channel.Part{Text: "from chela"})
	for _, c := range []struct {
		body      *waE2E.Message
		text      string
		addressed bool
	}{
		{fake.TextWith("@90000000000001 dinner? @123", &waE2E.ContextInfo{MentionedJID: []string{s.Holder.LID.String()}}), "@+15550000001 dinner? @123", false},
		// Only the history, which came with the link, has this number.
		{fake.TextWith("ask @90000000000009", &waE2E.ContextInfo{MentionedJID: []string{"90000000000009@lid"}}), "ask @+15559990000", false},
		{quoting("yes", "A1", s.Holder, fake.Text("from Hana")), "yes", false},
		{fake.Text("/usr/bin is full"), "/usr/bin is full", false},
		{fake.TextWith("/new", &waE2E.ContextInfo{IsForwarded: new(true)}), "[Forwarded] /new", false},
		{quoting("thanks", reply, s.Holder, fake.Text("from chela")), "thanks", true},
	} {
		s.Write(fake.Message{From: s.Contact, Chat: fake.GroupChat(), Body: c.body})
		if m := r.Next(); m.Text != c.text || m.Addressed != c.addressed || m.Chat.Title != "Family" {
			t.Errorf("%q arrived as %+v", c.text, m)
		}
	}
}

func TestAQuotationOfWhatWasForwardedIsNotTheSendersOwn(t *testing.T) {
	s, r := receiving(t, personal)
	own := s.Write(fake.Message{From: s.Holder, Body: fake.Text("mine")})
	forwarded := s.Write(fake.Message{From: s.Holder, Body: fake.TextWith("theirs", &waE2E.ContextInfo{IsForwarded: new(true)})})
	check.Equal(t, []bool{r.Next().Forwarded, r.Next().Forwarded}, []bool{false, true})
	for id, want := range map[string]bool{own: true, forwarded: false, "UNKNOWN": false} {
		s.Write(fake.Message{From: s.Holder, Body: quoting("this", id, s.Holder, s.File(whatsmeow.MediaDocument, "a.pdf", "caption", []byte("%PDF")))})
		if m := r.Next(); m.QuotedOwn != want || m.Quoted != "caption" || len(m.QuotedFiles) != 1 {
			t.Errorf("a quotation of %s arrived as %+v", id, m)
		}
	}
}

func TestOnlyItsAuthorOrAnAdminChangesAMessage(t *testing.T) {
	s, r := receiving(t, spare)
	group, secret := fake.GroupChat(), make([]byte, 32)
	body := fake.Text("first draft")
	body.MessageContextInfo = &waE2E.MessageContextInfo{MessageSecret: secret}
	id := s.Write(fake.Message{From: s.Contact, Chat: group, Body: body})
	key, author := r.Next().Key, s.Contact.LID.String()

	edit := change(waE2E.ProtocolMessage_MESSAGE_EDIT, id, fake.Text("the"))
	plain, err := proto.Marshal(edit)
	check.Must(t, err)
	sealed, err := gcmutil.Encrypt(hkdfutil.SHA256(secret, nil, []byte(id+author+author+"Message Edit"), 32), secret[:12], plain, nil)
	check.Must(t, err)
	sealedEdit := &waE2E.Message{SecretEncryptedMessage: &waE2E.SecretEncryptedMessage{
		SecretEncType: waE2E.SecretEncryptedMessage_MESSAGE_EDIT.Enum(), EncPayload: sealed, EncIV: secret[:12],
		TargetMessageKey: &waCommon.MessageKey{ID: &id, FromMe: new(true), RemoteJID: new(fake.Group)},
	}}
	deletion := change(waE2E.ProtocolMessage_REVOKE, id, nil)
	deletion.ProtocolMessage.Key.Participant = &author

	for i, c := range []struct {
		m       fake.Message
		change  channel.Change
		text    string
		applies bool
	}{
		{fake.Message{From: s.Contact, Body: &waE2E.Message{EditedMessage: &waE2E.FutureProofMessage{Message: edit}}}, channel.Edited, "the", true},
		{fake.Message{From: s.Contact, Body: sealedEdit}, channel.Edited, "the", true},
		{fake.Message{From: s.Contact, Body: deletion}, channel.Deleted, "", true},
		{fake.Message{From: s.Hidden, Body: deletion, Edit: types.EditAttributeAdminRevoke}, channel.Deleted, "", true},
		{fake.Message{From: s.Hidden, Body: edit}, channel.Edited, "the", false},
		{fake.Message{From: s.Hidden, Body: deletion}, channel.Deleted, "", false},
		{fake.Message{From: s.Hidden, Body: fake.Text("the same id"), ID: id}, "", "the same id", false},
	} {
		c.m.Chat = group
		s.Write(c.m)
		if m := r.Next(); m.Change != c.change || m.Text != c.text || m.ID != id || (m.Key == key) != c.applies {
			t.Errorf("case %d arrived as %+v", i, m)
		}
	}
}

func TestOtherKindsOfMessageBecomeText(t *testing.T) {
	s, r := receiving(t, spare)
	for want, body := range map[string]*waE2E.Message{
		"[Location]\n48.858400, 2.294500\nTower": {LocationMessage: &waE2E.LocationMessage{DegreesLatitude: new(48.8584), DegreesLongitude: new(2.2945), Name: new("Tower")}},
		"[Contact]\nBEGIN:VCARD":                 {ContactMessage: &waE2E.ContactMessage{Vcard: new("BEGIN:VCARD")}},
		"[Poll]\nWhen?\n- now": {PollCreationMessageV3: &waE2E.PollCreationMessage{
			Name: new("When?"), Options: []*waE2E.PollCreationMessage_Option{{OptionName: new("now")}},
		}},
		viewOnce().text: {ViewOnceMessageV2: &waE2E.FutureProofMessage{Message: s.File(whatsmeow.MediaImage, "", "", []byte("private"))}},
	} {
		s.Write(fake.Message{From: s.Contact, Body: body, ID: "] " + want})
		if m := r.Next(); m.Text != want || m.Files != nil || m.ID != "" {
			t.Errorf("%q arrived as %+v", want, m)
		}
	}
}
