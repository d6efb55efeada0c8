package client

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.mau.fi/whatsmeow/proto/waE2E"

	"chela/internal/chat/channel"
)

// content is what a message of any kind holds. It is empty for the kinds that need no answer, such as a reaction.
type content struct {
	text    string
	files   []channel.Attachment
	context *waE2E.ContextInfo // its mentions and its quotation; may be nil
}

func contentOf(m *waE2E.Message) content {
	m = cmp.Or(m.GetDocumentWithCaptionMessage().GetMessage(), m.GetEphemeralMessage().GetMessage(), m) // a quotation comes wrapped
	video := cmp.Or(m.GetVideoMessage(), m.GetPtvMessage())
	poll := cmp.Or(m.GetPollCreationMessage(), m.GetPollCreationMessageV2(), m.GetPollCreationMessageV3())
	switch {
	case m == nil:
		return content{}
	case m.ImageMessage.GetViewOnce(), video.GetViewOnce(), m.AudioMessage.GetViewOnce():
		return viewOnce()
	case m.ExtendedTextMessage != nil:
		return content{text: m.ExtendedTextMessage.GetText(), context: m.ExtendedTextMessage.GetContextInfo()}
	case m.ImageMessage != nil:
		return fileContent(m.ImageMessage, "photo"+extensionOf(m.ImageMessage), m.ImageMessage.GetCaption())
	case video != nil:
		return fileContent(video, "video"+extensionOf(video), video.GetCaption())
	case m.StickerMessage != nil:
		return fileContent(m.StickerMessage, "sticker"+extensionOf(m.StickerMessage), "")
	case m.DocumentMessage != nil:
		d := m.DocumentMessage
		return fileContent(d, cmp.Or(d.GetFileName(), d.GetTitle(), "document"+extensionOf(d)), d.GetCaption())
	case m.AudioMessage != nil:
		c := fileContent(m.AudioMessage, "audio"+extensionOf(m.AudioMessage), "")
		c.files[0].Voice = m.AudioMessage.GetPTT()
		return c
	case m.LocationMessage != nil:
		l := m.LocationMessage
		return described(l.GetContextInfo(), "Location", coordinates(l), l.GetName(), l.GetAddress(), l.GetComment())
	case m.LiveLocationMessage != nil:
		l := m.LiveLocationMessage
		return described(l.GetContextInfo(), "Location", coordinates(l), l.GetCaption())
	case m.ContactMessage != nil:
		return described(m.ContactMessage.GetContextInfo(), "Contact", m.ContactMessage.GetVcard())
	case m.ContactsArrayMessage != nil:
		var cards []string
		for _, contact := range m.ContactsArrayMessage.GetContacts() {
			cards = append(cards, contact.GetVcard())
		}
		return described(m.ContactsArrayMessage.GetContextInfo(), "Contacts", cards...)
	case poll != nil:
		lines := []string{poll.GetName()}
		for _, option := range poll.GetOptions() {
			lines = append(lines, "- "+option.GetOptionName())
		}
		return described(poll.GetContextInfo(), "Poll", lines...)
	default:
		return content{text: m.GetConversation()}
	}
}

// viewOnce stands in for a file whose sender does not want it kept.
func viewOnce() content {
	return content{text: "[A file to be viewed once, which only the phone can open]"}
}

func described(context *waE2E.ContextInfo, kind string, lines ...string) content {
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	return content{text: "[" + kind + "]\n" + strings.Join(lines, "\n"), context: context}
}

func coordinates(place interface {
	GetDegreesLatitude() float64
	GetDegreesLongitude() float64
}) string {
	return fmt.Sprintf("%.6f, %.6f", place.GetDegreesLatitude(), place.GetDegreesLongitude())
}

// extensionOf names the formats that WhatsApp's apps send without a file name. Go's own table depends on the system.
func extensionOf(m media) string {
	mimeType, _, _ := strings.Cut(m.GetMimetype(), ";")
	return map[string]string{
		"image/jpeg": ".jpg", "image/png": ".png", "image/webp": ".webp", "video/mp4": ".mp4", "application/pdf": ".pdf",
		"audio/ogg": ".ogg", "audio/mpeg": ".mp3", "audio/mp4": ".m4a", "audio/aac": ".aac", "audio/amr": ".amr",
	}[mimeType]
}
