// Package reply reads the tags with which a model says how its reply is to be sent.
package reply

import "strings"

const longestTag = 200 // bytes

// Reply is a model's text, taken apart.
type Reply struct {
	Text    string
	Current bool   // quote the message that is being answered
	To      string // quote this message
	Voice   bool
	Media   []string // paths or addresses, as written
}

// Parse removes the tags and MEDIA lines that stand outside code.
func Parse(text string) Reply {
	var r Reply
	var out strings.Builder
	var fence Fence
	for line := range strings.Lines(text) {
		switch bare := strings.TrimSpace(line); {
		case fence.Open() || opening(bare) != "":
		case strings.HasPrefix(bare, "MEDIA:") && len(bare) > len("MEDIA:"):
			r.Media = append(r.Media, strings.Trim(bare[len("MEDIA:"):], " \t`\"'"))
			continue
		default:
			line = r.withoutTags(line)
		}
		fence.Cross(line)
		out.WriteString(line)
	}
	r.Text = strings.TrimSpace(out.String())
	return r
}

func (r *Reply) withoutTags(line string) string {
	var out strings.Builder
	inCode := false
	for {
		before, rest, found := strings.Cut(line, "[[")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		inCode = inCode != (strings.Count(before, "`")%2 == 1)
		tag, _, closed := strings.Cut(rest[:min(len(rest), longestTag)], "]]")
		if closed && !inCode && r.take(tag) {
			line = rest[len(tag)+2:]
			if before == "" || strings.HasSuffix(before, " ") {
				line = strings.TrimLeft(line, " ")
			}
		} else {
			out.WriteString("[[")
			line = rest
		}
	}
}

func (r *Reply) take(tag string) bool {
	name, id, hasID := strings.Cut(tag, ":")
	name = strings.ToLower(strings.TrimSpace(name))
	switch {
	case name == "reply_to" && hasID:
		r.To = strings.TrimSpace(id)
	case name == "reply_to_current":
		r.Current = true
	case name == "audio_as_voice":
		r.Voice = true
	default:
		return false
	}
	return true
}

// Partial returns what may be shown of a reply that is still being written: nothing that could yet
// turn out to be a tag.
func Partial(text string) string {
	last := text[strings.LastIndexByte(text, '\n')+1:]
	if bare := strings.TrimSpace(last); strings.HasPrefix("MEDIA:", bare) {
		text = text[:len(text)-len(last)]
	} else if open := strings.LastIndex(last, "[["); open >= 0 && !strings.Contains(last[open:], "]]") {
		text = text[:len(text)-len(last)+open]
	}
	return Parse(strings.TrimSuffix(text, "[")).Text
}
