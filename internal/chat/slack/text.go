package slack

import (
	"cmp"
	"context"
	"strings"
)

func (a *adapter) mentioned(text string) bool {
	return strings.Contains(text, "<@"+a.self.User+">") || strings.Contains(text, "<@"+a.self.User+"|")
}

// plainText turns a message into what its writer typed, without the mention of the bot.
func (a *adapter) plainText(ctx context.Context, text string) string {
	return decodeText(text, a.self.User, func(id string) string { return a.personOf(ctx, id).Name })
}

// decodeText undoes Slack's angle brackets and its three entities. The marks for bold and code are left, since they read
// well as they are.
func decodeText(text, self string, nameOf func(id string) string) string {
	entities := strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "<")
		inner, after, closed := strings.Cut(rest, ">")
		if !closed {
			return strings.TrimSpace(out.String() + entities.Replace(text))
		}
		out.WriteString(entities.Replace(before))
		target, label, _ := strings.Cut(entities.Replace(inner), "|")
		text = after
		if target == "@"+self {
			text = strings.TrimLeft(after, " \u00a0")
		} else {
			out.WriteString(reference(target, label, nameOf))
		}
	}
}

func reference(target, label string, nameOf func(id string) string) string {
	_, bare, _ := strings.Cut(target, ":")
	switch {
	case strings.HasPrefix(target, "@"):
		return "@" + cmp.Or(nameOf(target[1:]), label, target[1:])
	case strings.HasPrefix(target, "#"):
		return "#" + cmp.Or(label, target[1:])
	case strings.HasPrefix(target, "!date^"):
		return label
	case strings.HasPrefix(target, "!"):
		return "@" + cmp.Or(strings.TrimPrefix(label, "@"), target[1:])
	case label == "" || label == target:
		return target
	case label == strings.TrimPrefix(bare, "//"): // Slack made a link of a name such as main.py, or of an address
		return label
	default:
		return "[" + label + "](" + target + ")"
	}
}
