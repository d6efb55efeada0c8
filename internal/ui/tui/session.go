package tui

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// How much of a conversation is shown on opening it.
const (
	tailEntries = 24
	tailLines   = 80
)

// session is the one that the chat is in.
type session struct {
	template work.Input
	glance   api.SessionSummary
	opened   bool     // its tail has been shown
	early    []string // the messages that were sent before that

	looking  bool // a refresh is on its way
	stale    bool // and another is due after it
	lookedAt time.Time
}

// open moves the chat to a session, and shows the end of its conversation.
func (m *model) open(template work.Input) {
	m.template, m.opened = template, false
	m.spawn(func() change {
		var entries []transcript.Entry
		g, err := api.GetSessionSummary.Call(m.ctx, m.Conn, template)
		if n := g.Session.Entries; err == nil && n > 0 {
			entries, err = api.ReadEntries.Call(m.ctx, m.Conn, api.EntriesRequest{SessionID: g.Session.ID, From: max(n-tailEntries+1, 1), To: n + 1})
		}
		return func() {
			m.glance, m.opened, m.requests = g, true, nil
			m.greet(entries)
			if err != nil {
				m.out.complain(err.Error())
			}
			m.refresh()
			m.loadCommands()
			for _, text := range m.early {
				m.send(text)
			}
			m.early = nil
		}
	})
}

func (m *model) greet(entries []transcript.Entry) {
	c, folder := m.out.canvas, m.glance.Workspace
	if rest, ok := strings.CutPrefix(folder, m.Env["HOME"]+string(filepath.Separator)); ok && m.Env["HOME"] != "" {
		folder = filepath.Join("~", rest)
	}
	m.out.say(c.wrap(span{"chela", bold | accent}, span{"  " + sessionName(m.template.SessionKey, m.First.SessionKey), plain}, span{" in " + folder, faint})...)
	m.out.put(c.wrap(span{"/help lists commands and keys; /sessions opens another conversation.", faint}))
	if len(entries) == 0 {
		return
	}
	lines := c.past(entries)
	if len(lines) > tailLines || m.glance.Session.Entries > tailEntries {
		m.out.note("The earlier part is left out; `chela sessions show` prints it.")
	}
	m.out.put(lastOf(lines, tailLines))
	m.out.note("Going on from " + ago(m.glance.Session.UpdatedAt) + "; /new starts afresh.")
}

// past shows stored entries as they looked when they were new.
func (c canvas) past(entries []transcript.Entry) (lines []string) {
	calls := map[string]tool.Call{}
	for _, e := range entries {
		switch m := e.Message; {
		case e.Is(llm.User) && !m.Synthetic:
			lines = append(append(lines, ""), c.message(cmp.Or(reply.Unwrapped(m.Text()), "(a picture)"))...)
		case e.Is(llm.Assistant):
			lines = append(lines, c.markdown(m.Text())...)
			for _, call := range m.Calls() {
				calls[call.ID] = tool.Call{Name: call.Name, Arguments: call.Arguments}
			}
		case e.Is(llm.ToolResult):
			k := newCard(tool.Call{Name: m.ToolName, Arguments: calls[m.ToolCallID].Arguments})
			k.result = tool.Result{Content: m.Content, IsError: m.IsError}
			shown, _ := c.card(k, false)
			lines = append(append(lines, ""), shown...)
		}
	}
	return lines
}

// refresh brings the status line up to date, and finds the requests that no event has announced:
// those of an earlier process, or from a time without a connection.
func (m *model) refresh() {
	if m.stale = m.looking; m.looking {
		return
	}
	m.looking, m.lookedAt = true, time.Now()
	template := m.template
	m.spawn(func() change {
		g, err := api.GetSessionSummary.Call(m.ctx, m.Conn, template)
		requests, _ := api.ListApprovals.Call(m.ctx, m.Conn, template.SessionKey) // a turn says so if the gateway is gone
		return func() {
			if m.looking = false; err == nil && m.opened && template.SessionKey == m.template.SessionKey {
				m.glance = g
				for _, r := range requests {
					m.ask(r)
				}
			}
			if m.stale {
				m.refresh()
			}
		}
	})
}

// sessionName leaves out of a key what goes without saying.
func sessionName(key, firstKey string) string {
	if work.AgentOf(key) != work.AgentOf(firstKey) {
		return key
	}
	return strings.TrimPrefix(work.NameOf(key), "explicit:")
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "a moment ago"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", int(d.Hours()))
	default:
		return fmt.Sprintf("%d days ago", int(d.Hours()/24))
	}
}
