package tui

import (
	"cmp"
	"slices"
	"strings"

	"chela/internal/api"
	"chela/internal/base/texts"
	"chela/internal/core/approval"
	"chela/internal/core/work"
	"chela/internal/store"
)

const maxSessions = 1000

// menus is the state of the list under the editor, which offers sessions, answers to a request, commands or files.
// Typing filters the list.
type menus struct {
	chosen    int
	dismissed bool // No commands or files are offered until the text changes.
	commands  commandList
	listing   listing
	picking   bool
	sessions  []store.Session // It is nil until the sessions have been loaded.
}

type choice struct {
	name, detail string
	onSelect     func()
}

func (m *model) choices() []choice {
	switch text := m.editor.text; {
	case m.picking:
		return m.sessionChoices(strings.TrimSpace(text))
	case strings.HasPrefix(text, "/") && !strings.ContainsAny(text, " \n") && !m.dismissed:
		return m.commands.choices(strings.ToLower(text[1:]), &m.editor)
	case m.completesFile():
		return m.fileChoices()
	case len(m.requests) > 0:
		return m.answerChoices(text)
	}
	return nil
}

func (m *model) completesFile() bool {
	_, _, ok := m.editor.mentionAt()
	return ok && !m.dismissed && !m.picking
}

// attachments returns the files that the message in the editor would be sent with. A chat command takes none.
func (m *model) attachments() []attachment {
	word, _, _ := strings.Cut(m.editor.text, " ")
	if name, ok := strings.CutPrefix(word, "/"); ok && m.commands.has(name) {
		return nil
	}
	return m.editor.attachments()
}

// pressInMenu handles a key in the menu, and reports whether the menu consumed it.
func (m *model) pressInMenu(key string) bool {
	choices := m.choices()
	completing := !m.picking && strings.HasPrefix(m.editor.text, "/") || m.completesFile()
	switch n := len(choices); {
	case m.picking && (key == "esc" || key == "ctrl+c"):
		m.picking, m.editor = false, editor{}
	case n == 0:
		return m.picking && key == "enter"
	case key == "up" || key == "ctrl+p" || key == "shift+tab":
		m.chosen = (m.chosen + n - 1) % n
	case key == "down" || key == "ctrl+n" || key == "tab" && !completing:
		m.chosen = (m.chosen + 1) % n
	case key == "esc" && completing:
		m.dismissed = true
	case key == "enter" && completing && m.chosen == 0 && !m.completesFile() && m.commands.has(m.editor.text[1:]):
		return false
	case key == "enter" && m.completesFile() && m.chosen == 0 && m.attachTyped():
		return false
	case key == "enter" || key == "tab":
		choices[min(m.chosen, n-1)].onSelect()
		m.chosen = 0
	default:
		return false
	}
	return true
}

// answerChoices returns the answers to the oldest request. A request may appear while the user is typing a message, so
// "no" comes first and no single key is an answer. An accidental Enter then allows nothing.
func (m *model) answerChoices(typed string) (choices []choice) {
	meant, err := approval.ParseDecision(typed)
	for _, a := range []struct {
		decision     approval.Decision
		name, detail string
	}{
		{approval.Deny, "no", "Deny it"}, {approval.AllowOnce, "yes", "Allow it this once"},
		{approval.AllowSession, "session", "Allow it in this conversation"}, {approval.AllowAlways, "always", "Allow it from now on, as described above"},
	} {
		if m.requests[0].Offers(a.decision) && (typed == "" || err == nil && (meant == a.decision || !m.requests[0].Offers(meant))) {
			choices = append(choices, choice{a.name, a.detail, func() {
				m.editor = editor{}
				m.answer(a.decision)
			}})
		}
	}
	return choices
}

func (m *model) loadCommands() {
	template := m.template
	m.spawn(func() stateUpdate {
		commands, err := api.ListCommands.Call(m.ctx, m.Conn, template)
		return func() {
			if err == nil { // After an error the previous list stays.
				m.commands = slices.Concat(commands, terminalCommands())
			}
		}
	})
}

// terminalCommands returns the commands that the terminal chat handles itself.
func terminalCommands() []api.Command {
	return []api.Command{
		{Name: "sessions", Args: "[name]", Summary: "Open another conversation, or start one"},
		{Name: "exit", Aliases: []string{"quit"}, Summary: "Leave, after the reply"},
	}
}

// commandList holds the commands of the session and those of the terminal.
type commandList []api.Command

func (l commandList) has(name string) bool {
	return slices.ContainsFunc(l, func(c api.Command) bool { return c.HasName(strings.ToLower(name)) })
}

// choices returns the commands that match what was typed: an exact match first, then prefixes, then substrings.
func (l commandList) choices(typed string, e *editor) []choice {
	var ranks [3][]choice
	for _, c := range l {
		rank := 2
		switch {
		case c.HasName(typed):
			rank = 0
		case strings.HasPrefix(c.Name, typed):
			rank = 1
		case !strings.Contains(c.Name, typed):
			continue
		}
		detail := texts.Line(c.Summary, 300)
		if c.Args != "" && c.Source != api.FromSkill {
			detail += "  " + c.Args
		}
		ranks[rank] = append(ranks[rank], choice{"/" + c.Name, detail, func() { e.set("/" + c.Name + " ") }})
	}
	return slices.Concat(ranks[:]...)
}

// openSessionPicker opens the list of sessions.
func (m *model) openSessionPicker(filter string) {
	if len(m.turns) > 0 || !m.opened {
		m.out.note("Wait for the agent, or stop it with Esc, before you open another conversation.")
		return
	}
	m.picking, m.sessions = true, nil
	m.editor.set(filter)
	m.spawn(func() stateUpdate {
		page, err := api.ListSessions.Call(m.ctx, m.Conn, store.SessionFilter{Limit: maxSessions})
		return func() {
			if m.sessions = append([]store.Session{}, page.Sessions...); err != nil {
				m.picking = false
				m.out.showError(err.Error())
			}
		}
	})
}

func (m *model) sessionChoices(typed string) (choices []choice) {
	taken, lower := typed == "" || m.sessions == nil, strings.ToLower(typed)
	for _, s := range m.sessions {
		name, title := sessionName(s.Key, m.First.SessionKey), cmp.Or(s.Settings.Label, s.Title)
		if work.IsSubagent(s.Key) || !strings.Contains(strings.ToLower(name+" "+title), lower) {
			continue
		}
		when := ago(s.UpdatedAt)
		if s.Key == m.template.SessionKey {
			when = "this one"
		}
		one := choice{name, strings.TrimSuffix(when+" · "+title, " · "), func() { m.moveTo(api.Address{SessionKey: s.Key}) }}
		if name == lower {
			choices, taken = slices.Insert(choices, 0, one), true
		} else {
			choices = append(choices, one)
		}
	}
	if !taken {
		choices = append(choices, choice{"+ " + typed, "Start a session of this name", func() {
			m.moveTo(api.Address{Agent: work.AgentOf(m.First.SessionKey), SessionID: typed})
		}})
	}
	return choices
}

func (m *model) moveTo(address api.Address) {
	m.picking, m.editor, m.opened = false, editor{}, false
	m.spawn(func() stateUpdate {
		address, err := api.ResolveSession.Call(m.ctx, m.Conn, address)
		return func() {
			template := m.First
			switch {
			case err != nil:
				template = m.template
				m.out.showError(err.Error())
			case address.SessionKey != template.SessionKey:
				template.SessionKey, template.SessionID, template.Options.Workspace = address.SessionKey, address.SessionID, m.Workspace
			}
			for _, r := range m.requests {
				delete(m.asked, r.ID) // The request is shown again when the user returns to this session.
			}
			m.open(template)
		}
	})
}
