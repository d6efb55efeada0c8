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

const mostSessions = 1000

// menus is the state of the list under the editor: sessions, the answers to a request, or commands.
// What is typed narrows it.
type menus struct {
	chosen    int
	dismissed bool // no commands are offered until the text changes
	commands  commandList
	picking   bool
	sessions  []store.Session // nil until they have come
}

type choice struct {
	name, detail string
	take         func()
}

func (m *model) choices() []choice {
	switch text := m.editor.text; {
	case m.picking:
		return m.sessionChoices(strings.TrimSpace(text))
	case strings.HasPrefix(text, "/") && !strings.ContainsAny(text, " \n") && !m.dismissed:
		return m.commands.choices(strings.ToLower(text[1:]), &m.editor)
	case len(m.requests) > 0:
		return m.answerChoices(text)
	}
	return nil
}

// pressInMenu reports whether the menu used a key up.
func (m *model) pressInMenu(key string) bool {
	choices := m.choices()
	completing := !m.picking && strings.HasPrefix(m.editor.text, "/")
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
	case key == "enter" && completing && m.chosen == 0 && m.commands.has(m.editor.text[1:]):
		return false
	case key == "enter" || key == "tab":
		choices[min(m.chosen, n-1)].take()
		m.chosen = 0
	default:
		return false
	}
	return true
}

// answerChoices begin with no, so that an Enter meant for something else allows nothing. For the
// same reason no single key is an answer: the request may come while a message is being typed.
func (m *model) answerChoices(typed string) (choices []choice) {
	meant, err := approval.ParseDecision(typed)
	for _, a := range []struct {
		decision     approval.Decision
		name, detail string
	}{{approval.Deny, "no", "Deny it"}, {approval.AllowOnce, "yes", "Allow it this once"}, {approval.AllowAlways, "always", "Allow it from now on, as described above"}} {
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
	m.spawn(func() change {
		commands, err := api.ListCommands.Call(m.ctx, m.Conn, template)
		return func() {
			if err == nil { // else the last list is better than none
				m.commands = append(commands, ownCommands()...)
			}
		}
	})
}

// ownCommands are those that the terminal carries out.
func ownCommands() []api.Command {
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

// choices puts the command that was typed first, then those that begin so, then those that hold it.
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

// pick opens the list of sessions.
func (m *model) pick(filter string) {
	if len(m.turns) > 0 || !m.opened {
		m.out.note("Wait for the agent, or stop it with Esc, before you open another conversation.")
		return
	}
	m.picking, m.sessions = true, nil
	m.editor.set(filter)
	m.spawn(func() change {
		page, err := api.ListSessions.Call(m.ctx, m.Conn, store.SessionFilter{Limit: mostSessions})
		return func() {
			if m.sessions = append([]store.Session{}, page.Sessions...); err != nil {
				m.picking = false
				m.out.complain(err.Error())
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
	m.spawn(func() change {
		address, err := api.ResolveSession.Call(m.ctx, m.Conn, address)
		return func() {
			template := m.First
			switch {
			case err != nil:
				template = m.template
				m.out.complain(err.Error())
			case address.SessionKey != template.SessionKey:
				template.SessionKey, template.SessionID, template.Options.Workspace = address.SessionKey, address.SessionID, m.Workspace
			}
			for _, r := range m.requests {
				delete(m.asked, r.ID) // to be asked again on coming back
			}
			m.open(template)
		}
	})
}
