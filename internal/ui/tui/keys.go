package tui

import (
	_ "embed"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
)

//go:embed keys.md
var keysHelp string

// help formats the session's list of commands, and adds the terminal's own commands and keys.
func (c canvas) help(commands string) []string {
	lines := []string{""}
	for _, own := range terminalCommands() {
		commands += "\n" + strings.TrimSpace("/"+own.Name+" "+own.Args) + ": " + own.Summary
	}
	for line := range strings.Lines(commands) {
		name, summary, _ := strings.Cut(strings.TrimSpace(line), ":")
		lines = append(lines, prefixLines("", "  ", c.narrowBy(2).wrap(span{name, accent}, span{" " + summary, plain}))...)
	}
	return append(lines, c.markdown(keysHelp)...)
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	key, before := msg.String(), m.editor.text
	if msg.Text != "" { // Several characters that arrive together could spell a key's name.
		key = ""
	}
	if m.pressInMenu(key) {
		return nil
	}
	switch key {
	case "":
		if msg.Text != " " || !m.completesFile() || !m.attachTyped() {
			m.editor.insert(msg.Text)
		}
	case "enter":
		if m.completesFile() {
			m.attachTyped()
		}
		m.enter()
	case "alt+enter", "shift+enter", "ctrl+j":
		m.editor.insert("\n")
	case "up", "ctrl+p":
		m.moveVertically(-1)
		return nil
	case "down", "ctrl+n":
		m.moveVertically(1)
		return nil
	case "esc", "alt+esc":
		m.stop()
	case "ctrl+c":
		m.interrupt()
	case "ctrl+d":
		m.leaving = m.leaving || m.editor.text == ""
		m.editor.press(m.out.canvas, key)
	case "ctrl+o":
		m.out.unfold()
	case "ctrl+l":
		return tea.ClearScreen
	case "ctrl+z":
		return tea.Suspend
	default:
		m.editor.press(m.out.canvas, key)
	}
	if m.editor.text != before {
		m.edited()
	}
	return nil
}

func (m *model) edited() {
	if m.chosen, m.dismissed = 0, false; m.editor.text == "/" {
		m.loadCommands() // A skill may have been installed since the list was loaded.
	}
	m.listFiles()
}

func (m *model) paste(text string) {
	if len(m.editor.value())+len(text) > m.MaxMessageBytes {
		m.out.showError(fmt.Sprintf("That paste would make the message larger than %d MiB. Save it as a file, and ask the agent to read that.", m.MaxMessageBytes>>20))
		return
	}
	if !m.attachDropped(text) {
		m.editor.paste(text)
	}
	m.edited()
	m.dismissed = m.completesFile()
}

// moveVertically moves the cursor by a row. Past the first or last row, it moves through the history.
func (m *model) moveVertically(by int) {
	if !m.editor.moveVertically(m.out.canvas.forEditor(), by) {
		m.history.step(&m.editor, -by)
		m.dismissed = true // Otherwise the completions of a recalled command would capture the arrow keys.
	}
}

func (m *model) interrupt() {
	switch {
	case m.editor.text != "":
		m.editor, m.history.offset = editor{}, 0
	case len(m.turns) > 0 && !m.stopping:
		m.stop()
	default:
		m.quit(ErrInterrupted)
	}
}

func (m *model) enter() {
	if e := &m.editor; strings.HasSuffix(e.text[:e.cursor], ` \`) {
		e.remove(e.cursor-2, e.cursor)
		e.insert("\n")
		return
	}
	// The first line keeps its indent, which matters in pasted code.
	text, files := strings.TrimLeft(strings.TrimRight(m.editor.value(), " \t\n"), "\n"), m.attachments()
	if m.editor = (editor{}); text == "" {
		return
	}
	switch word, rest, _ := strings.Cut(strings.TrimSpace(text), " "); strings.ToLower(word) {
	case "/exit", "/quit":
		m.leaving = true
		return
	case "/sessions":
		m.openSessionPicker(rest)
	default:
		m.send(&turn{text: text, files: files})
	}
	if err := m.history.add(text, m.Mask); err != nil {
		m.out.showError("Messages will not be remembered for the Up key: " + err.Error())
	}
}
