package browser

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"chela/internal/base/texts"
	"chela/internal/tools/browser/chrome"
)

// viewTimeout bounds a View, and so also how long the agent's own screenshot may have to wait for one.
const viewTimeout = 3 * time.Second

// ViewRequest says what a View shows beside the list of tabs.
type ViewRequest struct {
	Picture bool `json:"picture,omitempty"`
	// Tab is the id of the tab to picture. If there is no such tab, the agent's current one is taken.
	Tab string `json:"tab,omitempty"`
}

// View is what a session has open in the browser.
type View struct {
	Tabs []TabView `json:"tabs"` // in the order in which they were opened
	// Shown is the id of the tab that Picture, a JPEG, is of. If there is none, Problem says why.
	Shown   string `json:"shown,omitempty"`
	Picture []byte `json:"picture,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// TabView describes a tab.
type TabView struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	Current bool   `json:"current,omitempty"` // the agent's next action goes to this one
}

// View looks at a session's tabs without the agent noticing: it changes no focus, takes none of its news, and does not
// count as a use that keeps the browser open. mask hides secrets.
func (m *Manager) View(ctx context.Context, session string, q ViewRequest, mask func(string) string) View {
	view, group := View{Tabs: []TabView{}}, m.tabsOf(session)
	if group == nil {
		return view
	}
	tabs := group.Tabs()
	if len(tabs) == 0 {
		return view
	}
	ctx, cancel := context.WithTimeoutCause(ctx, viewTimeout, errors.New("the page does not respond"))
	defer cancel()
	clean := func(text string) string { return texts.Line(mask(group.HidePasswords(text)), 500) }
	current := tabs[len(tabs)-1]
	shown := current
	slices.SortFunc(tabs, func(a, b *chrome.Tab) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	for _, tab := range tabs {
		view.Tabs = append(view.Tabs, TabView{tab.ID, clean(tab.Title(ctx)), clean(tab.State().URL), tab == current})
		if tab.ID == q.Tab {
			shown = tab
		}
	}
	if q.Picture {
		var err error
		view.Shown = shown.ID
		if view.Picture, err = shown.Preview(ctx); err != nil {
			view.Problem = clean(err.Error())
		}
	}
	return view
}

// tabsOf returns the tabs of a session, or nil. In a group chat, they are those of whoever browsed last.
func (m *Manager) tabsOf(key string) *chrome.Group {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running == nil {
		return nil
	}
	var latest *session
	for k, s := range m.running.sessions {
		if k.session == key && !s.stopped && (latest == nil || s.lastUsed.After(latest.lastUsed)) {
			latest = s
		}
	}
	if latest == nil {
		return nil
	}
	return latest.tabs
}
