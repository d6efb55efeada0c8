package adapter

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
)

var (
	// The group in a link to a person is the id, which may be percent-encoded.
	htmlUserLink     = regexp.MustCompile(`href="https://matrix\.to/#/([^"?]+)`)
	markdownUserLink = regexp.MustCompile(`^\[[^\]]*\]\(https://matrix\.to/#/([^)?]+)[^)]*\)`)
	commandWord      = regexp.MustCompile(`^[/!]([A-Za-z][\w-]*)(\s|$)`)
)

// textOf returns what the sender typed. Apps put that in body, with its Markdown.
func textOf(content *event.MessageEventContent) string {
	text := content.Body
	if content.RelatesTo.GetReplyTo() != "" {
		text = event.TrimReplyFallbackText(text)
	}
	switch {
	case content.URL != "" || content.File != nil:
		text = content.GetCaption()
	case content.MsgType == event.MsgEmote:
		text = "*" + text + "*"
	case content.MsgType == event.MsgLocation:
		text = "[Location " + content.GeoURI + "] " + text
	}
	return strings.TrimSpace(text)
}

// withoutMention returns a message's text without a mention of the bot at its start, and whether the bot is mentioned anywhere.
func withoutMention(content *event.MessageEventContent, me id.UserID, name string) (text string, mentioned bool) {
	isMe := func(link []string) bool {
		user, _ := url.PathUnescape(link[1])
		return user == me.String()
	}
	text = textOf(content)
	links := htmlUserLink.FindAllStringSubmatch(event.TrimReplyFallbackHTML(content.FormattedBody), -1)
	typed := slices.ContainsFunc(strings.Fields(text), func(word string) bool { return strings.Trim(word, `.,:;!?()"`) == me.String() })
	if !content.Mentions.Has(me) && !typed && !slices.ContainsFunc(links, isMe) {
		return text, false
	}
	forms := []string{me.String(), name, "@" + name, me.Localpart(), "@" + me.Localpart()}
	if link := markdownUserLink.FindStringSubmatch(text); link != nil && isMe(link) {
		forms[0] = link[0]
	}
	for _, form := range forms {
		rest, found := strings.CutPrefix(text, form)
		if next, _ := utf8.DecodeRuneInString(rest); found && len(form) > 1 && (rest == "" || unicode.IsSpace(next) || strings.ContainsRune(":,：，", next)) {
			return strings.TrimSpace(strings.TrimLeft(rest, ":,：，")), true
		}
	}
	return text, true
}

// asCommand reports whether text is a chat command, and returns it with a slash. Apps keep a leading slash for commands
// of their own, so one of chela's may begin with ! instead.
func asCommand(text string, commands func() []channel.Command) (string, bool) {
	word := commandWord.FindStringSubmatch(text)
	if word == nil || text[0] == '!' && !slices.ContainsFunc(commands(), func(c channel.Command) bool { return strings.EqualFold(c.Name, word[1]) }) {
		return text, false
	}
	return "/" + text[1:], true
}
