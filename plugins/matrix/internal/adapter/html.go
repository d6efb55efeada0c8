package adapter

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"maunium.net/go/mautrix/event"

	"chela/internal/chat/channel"
	"chela/internal/chat/markup"
)

const (
	messageLimit = 4000
	// An event may have 65,536 bytes. It holds the text twice, and encryption adds a third.
	maxHTMLBytes = 20_000
)

var (
	// The text between tags is escaped, so every < opens a tag.
	tagOrText = regexp.MustCompile(`<[^>]*>|[^<]+`)
	blockEdge = regexp.MustCompile(`\n*(</?blockquote>|<pre>|</pre>)\n*`)
	indent    = regexp.MustCompile(`\n +`)
	// address matches a word that an app would make a link of, and fetch for a preview.
	address = regexp.MustCompile(`\S*(://|[\pL\pN]\.[\pL\pN]\S*/)\S*`)
)

func dialect() markup.Dialect {
	d := markup.HTML()
	d.Fits = func(text string) bool {
		data, err := json.Marshal(finishHTML(text, false))
		return err == nil && len(data) <= maxHTMLBytes
	}
	return d
}

// textContent mentions nobody, whatever the text says, and asks for no link previews.
func textContent(part channel.Part, room *room) *event.MessageEventContent {
	content := &event.MessageEventContent{
		MsgType: event.MsgText, Body: cmp.Or(part.Plain, part.Text), Mentions: &event.Mentions{}, BeeperLinkPreviews: []*event.BeeperLinkPreview{},
	}
	if part.Silent {
		content.MsgType = event.MsgNotice
	}
	if html := finishHTML(part.Text, room.encryption != nil); part.Plain != "" && html != markup.Escape(part.Plain) {
		content.Format, content.FormattedBody = event.FormatHTML, html
	}
	return content
}

// finishHTML turns line ends into tags. Without withLinks it also shows addresses as code. That is for rooms that are
// not encrypted, where apps have the homeserver fetch every link, and an address that a model was talked into writing
// could carry a secret out.
func finishHTML(text string, withLinks bool) string {
	var out strings.Builder
	var inBlock, inCode bool
	var href string
	for _, token := range tagOrText.FindAllString(blockEdge.ReplaceAllString(text, "$1"), -1) {
		switch {
		case token == "<pre>" || token == "</pre>":
			inBlock = token == "<pre>"
		case strings.HasPrefix(token, "<code") || token == "</code>":
			inCode = token != "</code>"
		case strings.HasPrefix(token, `<a href="`) && !withLinks:
			href, token = strings.TrimSuffix(strings.TrimPrefix(token, `<a href="`), `">`), ""
		case token == "</a>" && !withLinks:
			token = " (<code>" + href + "</code>)"
		case token[0] != '<' && !inBlock:
			if !withLinks && !inCode {
				token = address.ReplaceAllString(token, "<code>$0</code>")
			}
			token = indent.ReplaceAllStringFunc(token, func(s string) string { return strings.ReplaceAll(s, " ", "\u00a0") })
			token = strings.ReplaceAll(token, "\n", "<br>")
		}
		out.WriteString(token)
	}
	return out.String()
}
