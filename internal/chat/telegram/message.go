package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"chela/internal/chat/channel"
	"chela/internal/chat/markup"
)

const (
	// longPaste is the length from which a message may be the start of a longer paste. Telegram's apps split a paste at
	// a line end, which can be well before the limit.
	longPaste = maxText * 3 / 4
	// continuationSeconds is how soon the rest of a paste or an album follows its start.
	continuationSeconds = 3
)

// toMessage converts a message. ok is false for the bot's own messages, another bot's commands, and notices such as that
// of a pin.
func (r *receiver) toMessage(m *message) (out channel.Message, ok bool) {
	more := m.Album != "" || markup.Length(m.Text) >= longPaste
	files := m.allFiles()
	out = channel.Message{
		Key: fmt.Sprintf("%d:%d:%d", r.me.ID, m.Chat.ID, m.ID), ID: strconv.FormatInt(m.ID, 10),
		Chat: m.chat(), From: m.From.person(), Files: files, More: more,
	}
	if m.Chat.OfChannel { // everybody who writes to a channel shares this chat, and a route cannot say which of them an answer is for
		return out, false
	}
	if m.SenderChat != nil { // the sender is an anonymous admin or a channel, and From is a placeholder that all of those share
		out.From = m.SenderChat.person()
		out.From.Bot = m.Automatic
	} else if m.From.ID == r.me.ID || m.From.ID == 0 {
		return out, false
	}

	text, addressed, forOtherBot := r.textOf(m)
	out.Text, out.Addressed = strings.TrimSpace(m.describeContent()+"\n"+text), addressed
	if forOtherBot || out.Text == "" && len(out.Files) == 0 && !addressed {
		return out, false
	}
	if o := m.Origin; o != nil { // the label goes in front, so that forwarded text is never taken for the sender's command
		out.Forwarded = true
		out.Text = strings.TrimSpace(fmt.Sprintf("[Forwarded from %q]\n%s", cmp.Or(o.User.name(), o.Name, o.SenderChat.Title, o.Chat.Title), out.Text))
	}
	out.Quoted, out.QuotedFiles = m.Quote.Text, m.External.files()
	if to := m.ReplyTo; to != nil && to.TopicCreated == nil { // Telegram marks every message of a topic as a reply to the topic's creation
		out.QuotedFiles = to.allFiles()
		out.Quoted = cmp.Or(out.Quoted, to.Text, to.Caption, to.describeContent())
		out.Addressed = out.Addressed || to.From.ID == r.me.ID
		out.QuotedOwn = to.Origin == nil && to.SenderChat == nil && (to.From.ID == r.me.ID || to.From.ID == m.From.ID)
	}

	if start := r.unfinished; start != nil && start.Chat.ID == m.Chat.ID && start.From.ID == m.From.ID && start.Thread == m.Thread &&
		start.Album == m.Album && m.ID > start.ID && m.Date-start.Date <= continuationSeconds {
		out.Addressed, r.unfinished = true, nil
	}
	if out.Addressed && out.More {
		r.unfinished = m
	}
	return out, true
}

// textOf returns a message's text without the bot's name. It adds Markdown for code and links, which Telegram gives only
// as entities. forOtherBot is set for a command that names another bot.
func (r *receiver) textOf(m *message) (text string, addressed, forOtherBot bool) {
	units := utf16.Encode([]rune(m.Text + m.Caption))
	isMe := func(name string) bool { return strings.EqualFold(name, r.me.Username) }
	var out strings.Builder
	done, own := 0, m.Origin == nil
	for _, e := range slices.Concat(m.Entities, m.CaptionEntities) {
		if e.Offset < done || e.Length <= 0 || e.Length > len(units)-e.Offset {
			continue
		}
		end := e.Offset + e.Length
		piece := string(utf16.Decode(units[e.Offset:end]))
		switch {
		case own && e.Type == "bot_command" && out.Len() == 0 && e.Offset == done:
			name, target, named := strings.Cut(piece, "@")
			if named && !isMe(target) {
				return "", false, true
			} else if strings.EqualFold(name, "/start") { // the button that opens every chat with a bot
				return "/help", true, false
			}
			piece, addressed = name, true
		case own && (e.Type == "mention" && isMe(strings.TrimPrefix(piece, "@")) || e.Type == "text_mention" && e.User.ID == r.me.ID):
			piece, addressed = "", true
			if end < len(units) && units[end] == ' ' {
				end++
			}
		case e.Type == "text_link":
			piece = "[" + piece + "](" + e.URL + ")"
		case e.Type == "code":
			piece = "`" + piece + "`"
		case e.Type == "pre":
			piece = "\n```" + e.Language + "\n" + piece + "\n```\n"
		default:
			continue
		}
		out.WriteString(string(utf16.Decode(units[done:e.Offset])) + piece)
		done = end
	}
	return out.String() + string(utf16.Decode(units[done:])), addressed, false
}

// describeContent puts into words whatever is neither text nor a file, such as a poll.
func (m *message) describeContent() string {
	switch {
	case m.Sticker != nil:
		return "[Sticker " + m.Sticker.Emoji + "]"
	case m.Location != nil:
		return strings.TrimSpace(fmt.Sprintf("%s %s\n%s", m.Location, m.Venue.Title, m.Venue.Address))
	case m.Contact != nil:
		return fmt.Sprintf("[Contact: %s, %s]", m.Contact.name(), m.Contact.Phone)
	case m.Poll != nil:
		text := "[Poll] " + m.Poll.Question
		for _, option := range m.Poll.Options {
			text += "\n- " + option.Text
		}
		return text
	case m.Checklist != nil:
		text := "[Checklist] " + m.Checklist.Title
		for _, task := range m.Checklist.Tasks {
			text += "\n- " + checkbox(task.Done != 0) + task.Text
		}
		return text
	case m.Dice != nil:
		return fmt.Sprintf("[Dice %s: %d]", m.Dice.Emoji, m.Dice.Value)
	}
	return ""
}

func (l *location) String() string {
	return fmt.Sprintf("[Location: %.6f, %.6f]", l.Latitude, l.Longitude)
}

// allFiles returns a message's files. For a rich message it also sets the text, since the files are found while the
// blocks are flattened.
func (m *message) allFiles() []channel.Attachment {
	files := m.files()
	for _, inside := range m.flatten() {
		files = append(files, inside.files()...)
	}
	return files
}

func (m media) files() (files []channel.Attachment) {
	add := func(f *file, name, mimeType string) {
		if f != nil {
			files = append(files, channel.Attachment{
				Name: cmp.Or(f.Name, name), MimeType: cmp.Or(f.MimeType, mimeType), Size: f.Size, Voice: f == m.Voice, ID: f.ID,
			})
		}
	}
	if len(m.Photo) > 0 { // one picture in several sizes, the largest last
		add(&m.Photo[len(m.Photo)-1], "photo.jpg", "image/jpeg")
	}
	add(m.Document, "file", "")
	add(m.Voice, "voice.ogg", "audio/ogg")
	add(m.Audio, "audio.mp3", "audio/mpeg")
	add(m.Video, "video.mp4", "video/mp4")
	add(m.VideoNote, "video.mp4", "video/mp4")
	return files
}

func (m *message) chat() channel.Chat {
	chat := channel.Chat{ID: strconv.FormatInt(m.Chat.ID, 10), Kind: channel.Group, Title: m.Chat.Title}
	if m.Chat.Type == "private" {
		chat.Kind = channel.Direct
	}
	if m.InTopic && m.Thread > generalTopic { // outside a topic, the thread is only a chain of replies
		chat.Thread = strconv.FormatInt(m.Thread, 10)
	}
	return chat
}

func (u user) name() string { return cmp.Or(u.Title, strings.TrimSpace(u.FirstName+" "+u.LastName)) }

func (u user) person() channel.Person {
	return channel.Person{ID: strconv.FormatInt(u.ID, 10), Name: u.name(), Username: u.Username, Bot: u.Bot}
}
