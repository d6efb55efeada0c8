package email

import (
	"slices"
	"strings"
	"unicode"
)

const (
	signatureLine     = "-- "
	maxSignatureLines = 10
)

// trimReply takes the sender's signature out of a mail, and, if read is set, the quote of our reply that closes it. It keeps
// whatever it is unsure of: quotes with answers in them, and all of a forwarded mail. sent has the digests of our own last
// replies. others reports whether the result holds text that the sender did not write.
func trimReply(text string, read bool, sent []string) (trimmed string, others bool) {
	lines := strings.Split(text, "\n")
	at := findHeaderBlock(lines)
	lines, copied := lines[:at:at], lines[at:]
	// A mark inside a quote belongs to an earlier mail, except that Apple's Mail opens the quote with it.
	firstQuoted := slices.IndexFunc(lines, isQuoted)
	for i, line := range slices.Concat(lines, copied[:min(len(copied), 1)]) {
		if isForwardMark(line) && (!isQuoted(line) || i == firstQuoted) {
			return strings.TrimSpace(text), true
		}
	}
	own, quote, quoted := cutClosingQuote(dropSignature(lines))
	if own = dropSignature(own); read {
		if copied = unseenCopies(copied, sent); isOurs(quoted, sent) {
			quote = nil
		}
	}
	rest := strings.TrimSpace(strings.Join(slices.Concat(quote, copied), "\n"))
	return strings.TrimSpace(strings.Join(own, "\n") + "\n\n" + rest), rest != "" || slices.ContainsFunc(own, isQuoted)
}

// isOurs reports whether lines have the words of one of our replies and no others. People do write their answers into a quote.
func isOurs(lines, sent []string) bool {
	return slices.Contains(sent, digest(letters(strings.Join(lines, ""))))
}

func isQuoted(line string) bool { return strings.HasPrefix(line, ">") }

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func trimBlank(lines []string) []string {
	for len(lines) > 0 && isBlank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	return lines
}

// cutClosingQuote cuts off the quoted lines at the end. quote has them with an attribution such as "On Monday, Ann wrote:",
// and quoted has them without it.
func cutClosingQuote(lines []string) (own, quote, quoted []string) {
	end := len(lines)
	for end > 0 && (isQuoted(lines[end-1]) || isBlank(lines[end-1])) {
		end--
	}
	first := end + slices.IndexFunc(lines[end:], func(line string) bool { return letters(line) != "" })
	if first < end {
		return lines, nil, nil
	}
	if n := attribution(lines[:end]); n > 0 {
		return lines[:end-n], lines[end-n:], lines[end:]
	}
	if attribution(lines[first:first+1]) > 0 { // Apple's Mail puts it inside the quote
		return lines[:end], lines[end:], lines[first+1:]
	}
	return lines, nil, nil
}

// attribution returns how many of the last lines say who wrote the quote below them. In any language, that is a line that
// ends in a colon, and has an address in angle brackets, or a date and the word for "wrote".
func attribution(lines []string) int {
	is := func(text string) bool {
		text = strings.ToLower(strings.TrimSpace(text))
		wrote := slices.ContainsFunc([]string{"wrote", "schrieb", "écrit", "escribió", "escreveu", "scritto", "schreef", "skrev", "写道", "寫道"},
			func(word string) bool { return strings.Contains(text, word) })
		return (strings.HasSuffix(text, ":") || strings.HasSuffix(text, "：")) && len(text) < 300 && strings.ContainsFunc(text, unicode.IsDigit) &&
			(wrote || strings.Contains(text, "@") && strings.Contains(text, "<"))
	}
	switch n := len(lines); {
	case n > 0 && is(lines[n-1]):
		return 1
	case n > 1 && (n == 2 || isBlank(lines[n-3])) && is(lines[n-2]+lines[n-1]): // Gmail wraps a long one
		return 2
	}
	return 0
}

// headerBlock returns the length of the From, Sent and Subject lines with which Outlook and others open a copy of an earlier
// mail, with the rule above them. It returns 0 if lines do not begin with one.
func headerBlock(lines []string) int {
	start := 0
	if len(lines) > 0 && (strings.HasPrefix(lines[0], "-----") || strings.HasPrefix(lines[0], "_____")) {
		for start = 1; start < min(len(lines), 3) && isBlank(lines[start]); {
			start++
		}
	}
	if start == len(lines) {
		return 0
	}
	if label, _, _ := cutLabel(lines[start]); !slices.Contains([]string{"from", "von", "de", "van", "da", "från", "fra", "от", "发件人", "寄件者", "差出人"}, label) {
		return 0
	}
	for end := start + 1; end < min(len(lines), start+8) && !isBlank(lines[end]); end++ {
		label, _, _ := cutLabel(lines[end])
		if end-start >= 2 && slices.Contains([]string{"subject", "betreff", "objet", "asunto", "assunto", "onderwerp", "oggetto", "ämne", "emne", "тема", "主题", "主旨", "件名"}, label) {
			return end + 1
		}
	}
	return 0
}

// unseenCopies cuts a chain of copies at the first that is one of our replies, unchanged. The session has all from there on.
func unseenCopies(lines, sent []string) []string {
	for at := 0; at < len(lines); {
		start := at + headerBlock(lines[at:])
		end := start + findHeaderBlock(lines[start:])
		if isOurs(lines[start:end], sent) {
			return lines[:at]
		}
		at = end
	}
	return lines
}

// findHeaderBlock returns where the first headerBlock is, or len(lines).
func findHeaderBlock(lines []string) int {
	for i := range lines {
		if headerBlock(lines[i:]) > 0 {
			return i
		}
	}
	return len(lines)
}

// dropSignature drops a short signature at the end, and the line that a phone adds. A postscript, or a further paragraph, may
// have been written below the signature, so one with either is kept.
func dropSignature(lines []string) []string {
	lines = trimBlank(lines)
	for i := len(lines) - 1; i >= max(len(lines)-1-maxSignatureLines, 0) && !isQuoted(lines[i]); i-- {
		if isBlank(lines[i]) || isPostscript(lines[i]) {
			break
		} else if lines[i] == signatureLine {
			return trimBlank(lines[:i])
		}
	}
	if n := len(lines); n > 1 && isBlank(lines[n-2]) && slices.ContainsFunc([]string{
		"Sent from my iPhone", "Sent from my iPad", "Sent from my Galaxy", "Sent from Outlook", "Get Outlook for ", "Von meinem iPhone", "Envoyé de mon iPhone", "发自我的",
	}, func(opening string) bool { return strings.HasPrefix(lines[n-1], opening) && len(lines[n-1]) < 80 }) {
		return trimBlank(lines[:n-1])
	}
	return lines
}

func isPostscript(line string) bool {
	word, _, _ := strings.Cut(strings.ReplaceAll(line, ":", " "), " ")
	return strings.EqualFold(letters(word), "ps")
}

// isForward reports whether a subject says that the mail passes on another.
func isForward(subject string) bool {
	label, _, _ := cutLabel(subject)
	return slices.Contains([]string{"fwd", "fw", "wg", "tr", "rv", "enc", "转发", "轉寄", "転送"}, label)
}

func isForwardMark(line string) bool {
	return len(line) < 100 && slices.Contains([]string{
		"forwardedmessage", "beginforwardedmessage", "weitergeleitetenachricht", "messagetransféré", "mensajereenviado", "转发的邮件", "转发邮件信息",
	}, strings.ToLower(letters(line)))
}

// cutLabel splits "Label: text", and gives the label in lower case.
func cutLabel(line string) (label, rest string, found bool) {
	i := strings.IndexAny(line, ":：")
	if i < 0 {
		return "", line, false
	}
	return strings.ToLower(strings.Trim(line[:i], "* \u00a0")), strings.TrimLeft(line[i:], ":： "), true
}
