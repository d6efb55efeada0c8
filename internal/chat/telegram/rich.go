package telegram

import (
	"cmp"
	"strings"

	"chela/internal/chat/markup"
)

// flatten gives a rich message, which comes as a tree of blocks and with no text, the text and
// entities of an ordinary one. It returns the files that stand among the blocks.
func (m *message) flatten() []media {
	if m.Rich == nil {
		return nil
	}
	var f flattener
	f.blocks(m.Rich.Blocks, "")
	m.Text, m.Entities = f.text.String(), f.entities
	return f.media
}

type flattener struct {
	text     strings.Builder
	units    int    // the length of text, as entities count it
	pending  string // the line end, indent and bullet to write before the next text
	entities []entity
	media    []media
}

func (f *flattener) write(text string) {
	if text != "" {
		text, f.pending = f.pending+text, ""
		f.text.WriteString(text)
		f.units += markup.Length(text)
	}
}

// newLine starts a line. It keeps a pending bullet, which belongs to the first line of its item.
func (f *flattener) newLine(indent string) {
	if f.units > 0 && strings.Trim(f.pending, "\n >") == "" {
		f.pending = "\n" + indent
	} else if f.pending == "" {
		f.pending = indent
	}
}

// writeEntity writes a text and records an entity for it. The entity is listed before those inside it.
func (f *flattener) writeEntity(e entity, text any) {
	i := len(f.entities)
	e.Offset = f.units + markup.Length(f.pending)
	f.entities = append(f.entities, e)
	f.inline(text)
	f.entities[i].Length = f.units - e.Offset
}

// blocks writes each block according to the fields that it has, so a block of a type that Telegram adds later still
// shows its text.
func (f *flattener) blocks(blocks []richBlock, indent string) {
	for _, b := range blocks {
		inner := indent
		if strings.HasSuffix(b.Type, "quote") {
			inner += "> "
		}
		f.newLine(inner)
		if b.Type == "pre" {
			f.writeEntity(entity{Type: "pre", Language: b.Language}, b.Text)
		} else {
			f.inline([]any{b.Text, b.Summary, b.Expression})
		}
		if b.Location != nil {
			f.write(b.Location.String())
		}
		f.blocks(b.Blocks, inner)
		f.list(b.Items, indent)
		f.table(b.Cells, indent)
		for _, text := range []any{b.Caption, b.Credit} {
			if text != nil {
				f.newLine(inner)
				f.inline(text)
			}
		}
		b.Document, b.Voice = cmp.Or(b.Document, b.Animation), b.VoiceNote
		f.media = append(f.media, b.media)
	}
}

func (f *flattener) list(items []richBlock, indent string) {
	for _, item := range items {
		f.newLine(indent)
		f.pending += cmp.Or(item.Label, "-") + " "
		if item.Checkbox {
			f.pending += checkbox(item.Checked)
		}
		f.blocks(item.Blocks, indent+"  ")
		f.pending = ""
	}
}

func checkbox(checked bool) string {
	if checked {
		return "[x] "
	}
	return "[ ] "
}

func (f *flattener) table(rows [][]richBlock, indent string) {
	for _, row := range rows {
		f.newLine(indent)
		f.write("|")
		for _, cell := range row {
			f.inline([]any{" ", cell.Text, " |"})
		}
	}
}

func (f *flattener) inline(text any) {
	switch text := text.(type) {
	case string:
		f.write(text)
	case []any:
		for _, piece := range text {
			f.inline(piece)
		}
	case map[string]any:
		switch kind, _ := text["type"].(string); kind {
		case "code", "mention", "bot_command":
			f.writeEntity(entity{Type: kind}, text["text"])
		case "text_mention":
			person, _ := text["user"].(map[string]any)
			id, _ := person["id"].(float64) // ids have at most 52 bits
			f.writeEntity(entity{Type: kind, User: user{ID: int64(id)}}, text["text"])
		case "url":
			address, _ := text["url"].(string)
			f.writeEntity(entity{Type: "text_link", URL: address}, text["text"])
		default:
			f.inline([]any{text["text"], text["alternative_text"], text["expression"]})
		}
	}
}
