package telegram

import (
	"strings"

	"chela/internal/chat/markup"
)

// maxEntities is how many entities a message may have. Telegram ignores any more, and with them the addresses of links.
const maxEntities = 100

// Dialect is Telegram's HTML. Mentions are left alone, because none reaches a whole chat.
func Dialect() markup.Dialect {
	dialect := markup.HTML()
	dialect.Fits = func(text string) bool { return strings.Count(text, "</") <= maxEntities }
	return dialect
}
