package adapter

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"maunium.net/go/mautrix/event"

	"chela/internal/chat/link/linktest"
	"chela/internal/chat/markup"
	"chela/internal/testkit/check"
)

func TestMentionsAsAppsWriteThem(t *testing.T) {
	const marked = `"m.mentions":{"user_ids":["@bot:x.org"]}`
	for content, want := range map[string]string{
		`{"body":"Chela: hi",` + marked + `}`:                                                         "to the bot: hi",
		`{"body":"Chela：你好",` + marked + `}`:                                                          "to the bot: 你好",
		`{"body":"[Chela](https://matrix.to/#/%40bot%3Ax.org) /new",` + marked + `}`:                  "to the bot: /new",
		`{"body":"ask Chela",` + marked + `}`:                                                         "to the bot: ask Chela",
		`{"body":"Chelas are claws",` + marked + `}`:                                                  "to the bot: Chelas are claws",
		`{"body":"@bot:x.org hi","m.mentions":{}}`:                                                    "to the bot: hi",
		`{"body":"Chela hi","formatted_body":"<a href=\"https://matrix.to/#/@bot:x.org\">Chela</a>"}`: "to the bot: hi",
		`{"body":"Chela: hi"}`:                                                                        "Chela: hi",
		`{"body":"@bot:x.org.evil hi"}`:                                                               "@bot:x.org.evil hi",
		`{"body":"@room hi","m.mentions":{"room":true}}`:                                              "@room hi",
		`{"body":"a.png","url":"mxc://x/y"}`:                                                          "",
	} {
		var message event.MessageEventContent
		check.Must(t, json.Unmarshal([]byte(content), &message))
		text, mentioned := withoutMention(&message, "@bot:x.org", "Chela")
		check.Equal(t, markup.Wrap(text, mentioned, "to the bot: ", ""), want, content)
	}
}

func TestCommands(t *testing.T) {
	for text, want := range map[string]string{"!new": "/new", "!Model fast": "/Model fast", "/skill x": "/skill x", "!important": "", "/etc/hosts": "", "!": ""} {
		command, ok := asCommand(text, linktest.NewInbox().Commands)
		check.Equal(t, ok, want != "", text)
		check.Equal(t, command == want, ok, text)
	}
}

func TestHTML(t *testing.T) {
	const markdown = "**a<b** [here](https://e.example/x) or e.example/y\nin `https://e.example/z`\n\n```go\nx := 1\ny := 2\n```\n\n> said\n\n- one\n  - two"
	text := markup.NewSplitter(dialect(), messageLimit, 0).Split(markdown)[0].Text
	const rest = `<br>in <code>https://e.example/z</code><pre><code class="language-go">x := 1` + "\ny := 2</code></pre><blockquote>said</blockquote>• one<br>\u00a0\u00a0• two"
	check.Equal(t, finishHTML(text, true), `<b>a&lt;b</b> <a href="https://e.example/x">here</a> or e.example/y`+rest)
	check.Equal(t, finishHTML(text, false), `<b>a&lt;b</b> here (<code>https://e.example/x</code>) or <code>e.example/y</code>`+rest)
}

func FuzzHTMLHasOnlyOurTagsAndNoLinks(f *testing.F) {
	for _, seed := range []string{"<img src=x> <a href=\"https://e.example\">a</a>", "[`a`](https://e.example/\"><img>) ![i](https://e.example/i)", "```\"><img>\nx\n```\nhttps://e.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		for _, part := range markup.NewSplitter(dialect(), messageLimit, 0).Split(markdown) {
			page, err := html.Parse(strings.NewReader(finishHTML(part.Text, false)))
			check.Must(t, err)
			for node := range page.Descendants() {
				if node.Type == html.ElementNode && !strings.Contains(" html head body b i s code pre blockquote br ", " "+node.Data+" ") ||
					node.Type == html.TextNode && strings.Contains(node.Data, "://") && node.Parent.Data != "code" && node.Parent.Data != "pre" {
					t.Fatalf("%q in %q", node.Data, finishHTML(part.Text, false))
				}
			}
		}
	})
}

func FuzzIncomingText(f *testing.F) {
	f.Add(`{"body":"> <@a:b> x\n\n[a](https://matrix.to/#/%) hi","m.relates_to":{"m.in_reply_to":{"event_id":"$a"}},"file":{"url":"mxc://a/b"},"info":{"size":-1}}`)
	f.Fuzz(func(t *testing.T, content string) {
		var message event.MessageEventContent
		if json.Unmarshal([]byte(content), &message) != nil {
			return
		}
		if text, _ := withoutMention(&message, "@bot:x.org", "Chela"); !strings.HasSuffix(textOf(&message), text) {
			t.Fatalf("%q is not the end of %q", text, textOf(&message))
		}
		for _, file := range attachments(&message) {
			check.Equal(t, file.Size >= 0, true)
		}
	})
}
