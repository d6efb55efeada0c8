package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"chela/internal/channel"
	"chela/internal/channel/reply"
	"chela/internal/speech"
	"chela/internal/store"
	"chela/internal/work"
)

// compose turns a delivery into the messages that it takes. What cannot be attached is said in the
// text, and does not hold the rest up.
func (o *Outbox) compose(ctx context.Context, d store.Delivery, outlet Outlet) []channel.Part {
	out, settings := d.Message, o.Config().Speech
	r := reply.Reply{Text: out.Text, To: out.Route.Message, Voice: out.Speak}
	files, notes := out.Files, []string(nil)
	if out.Reply != nil {
		r = reply.Parse(out.Text)
		files, notes = o.attachments(r.Media, *out.Reply)
		r.To = quoted(r, out.Route, outlet.Account.ReplyToMode)
		r.Voice = r.Voice || settings.Auto == "always" || settings.Auto == "inbound" && out.Reply.ToVoice
		if work.Silent(r.Text) {
			r.Text = ""
		}
	}

	var attached []channel.Part
	for _, path := range files {
		if err := sendable(path, outlet.Account.MediaMaxMb); err != nil {
			notes = append(notes, fmt.Sprintf("(%s could not be attached: %v.)", filepath.Base(path), err))
		} else {
			attached = append(attached, channel.Part{File: path, Voice: r.Voice && isAudio(path)})
		}
	}
	r.Text = o.Secrets.Mask(r.Text)
	if r.Voice && settings.Speak.BaseURL != "" && r.Text != "" && !slices.ContainsFunc(files, isAudio) {
		if path, err := o.speak(ctx, d.ID, outlet.Split(r.Text)); err != nil {
			o.Log.Warn("a reply is sent without its voice note", "delivery", d.ID, "error", o.Secrets.Mask(err.Error()))
		} else {
			attached = append(attached, channel.Part{File: path, Voice: true})
		}
	}

	var parts []channel.Part
	if text := strings.TrimSpace(strings.Join(append([]string{r.Text}, notes...), "\n\n")); text != "" {
		if out.Reply != nil {
			text = prefixed(outlet.Account.ResponsePrefix, text)
		}
		parts = outlet.Split(text)
		if len(parts) > 0 {
			parts[len(parts)-1].Buttons = out.Buttons
		}
	}
	parts = append(parts, attached...)
	for i := range parts {
		parts[i].Silent = out.Silent
		if i == 0 || outlet.Account.ReplyToMode == "all" {
			parts[i].ReplyTo = r.To
		}
	}
	return parts
}

func quoted(r reply.Reply, route work.Route, mode string) string {
	if r.To == "" && (r.Current || mode == "first" || mode == "all") {
		return route.Message
	}
	return r.To
}

// prefixed keeps a block, such as code or a heading, at the start of its line.
func prefixed(prefix, text string) string {
	switch {
	case prefix == "":
		return text
	case strings.ContainsAny(text[:1], "`~#>|-"):
		return prefix + "\n\n" + text
	default:
		return prefix + " " + text
	}
}

// attachments resolves a reply's MEDIA lines. A model may attach only what its tools could read.
func (o *Outbox) attachments(media []string, of work.ReplyOf) (files, notes []string) {
	agent, noAgent := o.Config().Agent(work.AgentOf(of.SessionKey))
	workspace := cmp.Or(of.Workspace, agent.Workspace)
	for _, written := range media {
		if strings.HasPrefix(written, "https://") || strings.HasPrefix(written, "http://") {
			notes = append(notes, written) // it stays a link: chela fetches nothing on a reply's word
			continue
		}
		path, err := o.Readable(agent, workspace, strings.TrimPrefix(written, "file://"))
		if !of.Owner || noAgent != nil {
			err = errors.New("files are attached only for the owner")
		}
		if err != nil {
			notes = append(notes, fmt.Sprintf("(%s could not be attached: %v.)", filepath.Base(written), err))
		} else {
			files = append(files, path)
		}
	}
	return files, notes
}

func sendable(path string, maxMb float64) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return errors.New("it does not exist, or cannot be read")
	case !info.Mode().IsRegular() || info.Size() == 0:
		return errors.New("it is empty, or not a file")
	case maxMb > 0 && float64(info.Size()) > maxMb*(1<<20):
		return fmt.Errorf("it is larger than %g MB (mediaMaxMb)", maxMb)
	}
	return nil
}

func isAudio(path string) bool {
	return slices.Contains([]string{".ogg", ".oga", ".opus", ".mp3", ".m4a"}, strings.ToLower(filepath.Ext(path)))
}

func (o *Outbox) spokenDir() string { return filepath.Join(o.Config().Paths.State, "spoken") }

func (o *Outbox) speak(ctx context.Context, id int64, parts []channel.Part) (string, error) {
	var words strings.Builder
	for _, part := range parts {
		words.WriteString(cmp.Or(part.Plain, part.Text) + "\n")
	}
	if utf8.RuneCountInString(words.String()) > speech.MaxSpokenChars {
		return "", errors.New("it is too long to be spoken")
	}
	audio, err := speech.Speak(ctx, o.Client, o.Config().Speech, strings.TrimSpace(words.String()))
	if err != nil {
		return "", err
	}
	path := filepath.Join(o.spokenDir(), fmt.Sprintf("reply-%d.ogg", id))
	return path, errors.Join(os.MkdirAll(o.spokenDir(), 0o700), os.WriteFile(path, audio, 0o600))
}

func (o *Outbox) removeSpoken(parts []channel.Part) {
	for _, part := range parts {
		if part.Voice && filepath.Dir(part.File) == o.spokenDir() {
			_ = os.Remove(part.File) // at worst it takes up a little room
		}
	}
}
