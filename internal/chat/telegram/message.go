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
	// An app that splits a paste looks for a line end well before the limit.
	longPaste = maxText * 3 / 4
	// restSeconds is how soon the rest of a paste or an album follows its start.
	restSeconds = 3
)

// read says no for what is not for chela: its own messages, another bot's commands, and notices such as a pin.
func (r *receiver) read(m *message) (out channel.Message, ok bool) {
	more := m.Album != "" || markup.Length(m.Text) >= longPaste
	files := m.allFiles()
	out = channel.Message{
		Key: fmt.Sprintf("%d:%d:%d", r.me.ID, m.Chat.ID, m.ID), ID: strconv.FormatInt(m.ID, 10),
		Chat: m.place(), From: m.From.person(), Files: files, More: more,
	}
	if m.Chat.OfChannel { // all who write to a channel share this chat, and an answer needs more than a route has
		return out, false
	}
	if m.SenderChat != nil { // an anonymous admin or a channel; From is then a stand-in that all of them share
		out.From = m.SenderChat.person()
		out.From.Bot = m.Automatic
	} else if m.From.ID == r.me.ID || m.From.ID == 0 {
		return out, false
	}

	text, addressed, foreign := r.words(m)
	out.Text, out.Addressed = strings.TrimSpace(m.described()+"\n"+text), addressed
	if foreign || out.Text == "" && len(out.Files) == 0 && !addressed {
		return out, false
	}
	if o := m.Origin; o != nil { // in front, so that somebody else's words are never the sender's command
		out.Text = strings.TrimSpace(fmt.Sprintf("[Forwarded from %q]\n%s", cmp.Or(o.User.name(), o.Name, o.SenderChat.Title, o.Chat.Title), out.Text))
	}
	out.Quoted, out.QuotedFiles = m.Quote.Text, m.External.files()
	if to := m.ReplyTo; to != nil && to.TopicCreated == nil { // each message of a topic "answers" its creation
		out.QuotedFiles = to.allFiles()
		out.Quoted = cmp.Or(out.Quoted, to.Text, to.Caption, to.described())
		out.Addressed = out.Addressed || to.From.ID == r.me.ID
	}

	if start := r.unfinished; start != nil && start.Chat.ID == m.Chat.ID && start.From.ID == m.From.ID && start.Thread == m.Thread &&
		start.Album == m.Album && m.ID > start.ID && m.Date-start.Date <= restSeconds {
		out.Addressed, r.unfinished = true, nil
	}
	if out.Addressed && out.More {
		r.unfinished = m
	}
	return out, true
}

// words returns the text without the bot's name, and with what only its entities hold: code and the addresses of links.
func (r *receiver) words(m *message) (text string, addressed, foreign bool) {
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

// described puts into words what is neither text nor a file.
func (m *message) described() string {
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

// allFiles also turns a rich message into text, since its files are found on the way.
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

func (m *message) place() channel.Chat {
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
