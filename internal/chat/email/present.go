package email

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
)

const maxTextBytes = 100 << 10

// present returns the text that the model gets, and whether others wrote some of it.
func present(m envelope, b body, t thread) (text string, others bool) {
	text, others = b.text, true
	if !isForward(m.subject) {
		text, others = trimReply(b.text, t.hasRead(m), t.Sent)
	}
	if b.enclosed != "" {
		text, others = text+"\n\n"+b.enclosed, true
	}
	if len(text) > maxTextBytes {
		text = texts.Head(text, maxTextBytes) + fmt.Sprintf("\n[The rest was left out, since the text is longer than %d KB.]", maxTextBytes>>10)
	}
	if t.SubjectKey == m.key() && m.subject != "" && !looksLikeCommand(text) {
		text = "Subject: " + m.subject + "\n\n" + text
	}
	return strings.TrimSpace(text + "\n\n" + b.note), others
}

// commandIn returns the chat command that opens a mail, or that is the subject of an empty one, or "". Only its paragraph
// counts, since a greeting, a signature or a logo after it would spoil it.
func commandIn(subject, text string, commands []channel.Command) string {
	text, _ = trimReply(text, true, nil)
	paragraph, _, _ := strings.Cut(cmp.Or(text, subject), "\n\n")
	if !looksLikeCommand(paragraph) {
		return ""
	}
	switch name := strings.ToLower(strings.Fields(paragraph)[0][1:]); {
	case name == "approve": // nothing that follows its line belongs to it
		paragraph, _, _ = strings.Cut(paragraph, "\n")
	case !slices.ContainsFunc(commands, func(c channel.Command) bool { return c.Name == name }):
		return ""
	}
	return strings.TrimSpace(paragraph)
}

// looksLikeCommand reports whether a text opens with /word, and not with a path.
func looksLikeCommand(text string) bool {
	return strings.HasPrefix(text, "/") && strings.Count(strings.Fields(texts.Head(text, 100))[0], "/") == 1
}
