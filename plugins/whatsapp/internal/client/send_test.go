package client

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/png"
	"io"
	"path/filepath"
	"testing"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"

	"chela/internal/chat/channel"
	"chela/internal/chat/markup"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
	fake "chela/plugins/whatsapp/internal/whatsapptest"
)

func TestAPartThatIsSentAgainAfterARestartIsShownOnce(t *testing.T) {
	t.Parallel()
	s := linked(t, spare)
	to, id := work.Route{To: "user:+1 (555) 123-4567"}, ""
	for _, key := range []string{"first", "first", "second"} {
		var err error
		id, err = newAdapter(t, s).Send(t.Context(), to, channel.Part{Text: key, Key: key})
		check.Must(t, err)
	}
	check.Equal(t, len(s.Chat(s.Contact.ID())), 2)

	// A phone would drop an edit that comes too late, and the reply with it.
	check.Equal(t, channel.IsPermanent(newAdapter(t, s).Edit(t.Context(), to, id, channel.Part{Text: "final"})), true)
}

func TestAnAddressThatCannotWorkSaysWhy(t *testing.T) {
	_, r := receiving(t, spare)
	for to, why := range map[string]string{
		"0171 2345678": "country code", "status@broadcast": "country code", "": "country code",
		"+4915112345678": "+4915112345678 is not on WhatsApp", "1203639@g.us": "not a member",
	} {
		_, err := r.Adapter.Send(t.Context(), work.Route{To: to}, channel.Part{Text: "hello"})
		check.ErrorContains(t, err, why, to)
		check.Equal(t, channel.IsPermanent(err), true, to)
	}
}

func TestAReplyQuotesAndDisappearsAsTheChatDoes(t *testing.T) {
	s, r := receiving(t, spare)
	id := s.Write(fake.Message{From: s.Contact, Body: fake.TextWith("question", &waE2E.ContextInfo{Expiration: new(uint32(86400))})})
	send(r, r.Next().Chat.ID, channel.Part{Text: "answer", ReplyTo: id})
	info := s.Chat(s.Contact.ID())[0].Body.GetExtendedTextMessage().GetContextInfo()
	check.Equal(t, []any{info.GetStanzaID(), info.GetParticipant(), info.GetQuotedMessage().GetConversation(), info.GetExpiration()},
		[]any{id, s.Contact.LID.String(), "question", uint32(86400)})
}

func TestPicturesAndVoiceNotesGoAsSuch(t *testing.T) {
	s, r := receiving(t, personal)
	var picture bytes.Buffer
	check.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 30, 20))))
	opus := binary.LittleEndian.AppendUint64([]byte("OggS\x00\x02......................OpusHead....OggS\x00\x04"), 3*48000)
	for i, data := range [][]byte{picture.Bytes(), opus} {
		path := filepath.Join(t.TempDir(), "file")
		check.WriteFile(t, path, string(data))
		send(r, s.Holder.ID(), channel.Part{File: path, Voice: true})
		check.Equal(t, s.Chat(s.Holder.ID())[i].File, data)
	}
	photo, note := s.Chat(s.Holder.ID())[0].Body.GetImageMessage(), s.Chat(s.Holder.ID())[1].Body.GetAudioMessage()
	check.Equal(t, []any{photo.GetMimetype(), photo.GetWidth(), photo.GetHeight()}, []any{"image/png", uint32(30), uint32(20)})
	check.Equal(t, []any{note.GetMimetype(), note.GetPTT(), note.GetSeconds()}, []any{opusType, true, uint32(3)})
}

func TestDownloads(t *testing.T) {
	s, r := receiving(t, spare)
	data := bytes.Repeat([]byte("jpeg"), 1000)
	s.Write(fake.Message{From: s.Contact, Body: s.File(whatsmeow.MediaImage, "", "look", data)})
	file := r.Next().Files[0]
	check.Equal(t, []any{file.Name, file.Size}, []any{"photo.jpg", int64(4000)})
	body, err := r.Adapter.Download(t.Context(), file)
	check.Must(t, err)
	got, err := io.ReadAll(body)
	check.Must(t, err)
	check.Equal(t, got, data)

	understated := file
	understated.Size = 100
	_, err = r.Adapter.Download(t.Context(), understated)
	check.ErrorContains(t, err, "larger than its sender has stated")
	s.ExpireFiles()
	_, err = r.Adapter.Download(t.Context(), file)
	check.ErrorContains(t, err, "sent again")
}

func TestMarkup(t *testing.T) {
	for markdown, want := range map[string]string{
		"**bold** *italic* ~~gone~~ `a_b`":          "*bold* _italic_ ~gone~ `a_b`",
		"# Title\n\ntext":                           "*Title*\n\ntext",
		"**[site](https://e.example/a_b)**":         "*site* (https://e.example/a_b)",
		"see https://e.example/a_b & <b>":           "see https://e.example/a_b & <b>",
		"```go\nx := 1\n```":                        "```x := 1```",
		"> said":                                    "> said",
		"**two\nlines**":                            "*two*\n*lines*",
		"[chela] Reply with `/approve 1 allow`, ok": "[chela] Reply with `/approve 1 allow`, ok",
	} {
		check.Equal(t, markup.NewSplitter(dialect(), maxLength, 0).Split(markdown)[0].Text, want)
	}
}

func FuzzOpusSeconds(f *testing.F) {
	f.Add([]byte("OggS\x00\x04\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Add([]byte("OggS\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if seconds := opusSeconds(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); seconds > 24*60*60 {
			t.Errorf("%d seconds", seconds)
		}
	})
}
