package chrome

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxTabs  = 12
	maxNotes = 10
	// minPassword is the length of the shortest password that is hidden wherever it appears. Hiding a shorter one
	// would spoil ordinary text.
	minPassword = 4
)

// ErrNoTab says that a group has no tabs.
var ErrNoTab = errors.New("no page is open; use open (tabs do not outlast a long pause or a restart)")

// Group is the tabs of one conversation, with the pop-ups and downloads that they start. One caller uses it at a time.
type Group struct {
	browser          *Browser
	tabs             []*Tab // the current one is last
	lastTab, lastRef int
	notes            []string
	downloads        []*Download
	passwords        []string
	remote           bool
	interrupt        context.CancelCauseFunc // set while Act runs
}

// NewGroup returns a group with no tabs.
func (b *Browser) NewGroup() *Group { return &Group{browser: b} }

func (g *Group) lock() (unlock func()) {
	g.browser.mu.Lock()
	return g.browser.mu.Unlock
}

// Act runs an action on the group's tabs. If a page opens a dialog meanwhile, which blocks that page, the action's
// context ends with ErrDialog.
func (g *Group) Act(ctx context.Context, action func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unlock := g.lock()
	g.interrupt = cancel
	unlock()
	defer func() {
		defer g.lock()()
		g.interrupt = nil
	}()
	return action(ctx)
}

// NewTab opens an empty tab in a partition, and makes it the current one. A full group loses the tab that was used
// longest ago.
func (g *Group) NewTab(ctx context.Context, in Partition) (*Tab, error) {
	if tabs := g.Tabs(); len(tabs) >= maxTabs {
		if err := tabs[0].Close(ctx); err != nil {
			return nil, err
		}
		g.Note("Tab %s was closed, since only %d stay open.", tabs[0].ID, maxTabs)
	}
	// A tab in a window of its own is never in the background, where the browser would stop drawing it.
	created, err := g.browser.conn.call(ctx, "", "Target.createTarget", in.with(object{"url": "about:blank", "newWindow": true, "width": 1280, "height": 900}))
	if err != nil {
		return nil, err
	}
	var t *Tab
	if err := g.browser.until(ctx, func() bool { t = g.browser.tabs[created.Get("targetId").Str]; return t != nil }); err != nil {
		return nil, err
	}
	if _, err := t.call(ctx, "Page.getFrameTree", nil); err != nil { // the answer comes once the tab is set up
		return nil, err
	}
	defer g.lock()()
	t.Partition = in
	g.add(t)
	return t, nil
}

func (g *Group) add(t *Tab) {
	g.lastTab++
	t.ID, t.group, t.url = fmt.Sprint("t", g.lastTab), g, "about:blank"
	g.tabs = append(g.tabs, t)
}

// addPopup takes in a tab that a page opened. It becomes the current tab only if it follows from an action.
func (g *Group) addPopup(t *Tab) {
	if len(g.tabs) >= maxTabs {
		g.browser.conn.send("", "Target.closeTarget", object{"targetId": t.target})
		g.note("A pop-up was closed, since %d tabs are open; close some.", maxTabs)
		return
	}
	g.add(t)
	t.expectUntil = time.Now().Add(announcementLimit)
	g.note("The page opened tab %s.", t.ID)
	if n := len(g.tabs); g.interrupt == nil && n > 1 {
		g.tabs[n-2], g.tabs[n-1] = t, g.tabs[n-2]
	}
}

func (g *Group) remove(t *Tab) {
	g.tabs = slices.DeleteFunc(g.tabs, func(other *Tab) bool { return other == t })
	g.note("Tab %s is closed.", t.ID)
}

// Tabs returns the tabs in the order of their last use, so that the current one is last.
func (g *Group) Tabs() []*Tab {
	defer g.lock()()
	return slices.Clone(g.tabs)
}

// Focus makes the tab with this id the current one, and returns it. An empty id keeps the current tab.
func (g *Group) Focus(id string) (*Tab, error) {
	defer g.lock()()
	if len(g.tabs) == 0 {
		return nil, ErrNoTab
	}
	if id != "" {
		i := slices.IndexFunc(g.tabs, func(t *Tab) bool { return t.ID == id })
		if i < 0 {
			return nil, fmt.Errorf("there is no tab %q; tabs lists them", id)
		}
		t := g.tabs[i]
		g.tabs = append(slices.Delete(g.tabs, i, i+1), t)
	}
	return g.tabs[len(g.tabs)-1], nil
}

// Close closes every tab, without waiting for them.
func (g *Group) Close() {
	for _, t := range g.Tabs() {
		g.browser.conn.send("", "Target.closeTarget", object{"targetId": t.target})
	}
}

// LoadedRemote reports whether a tab has ever loaded a document or data from another host than localhost.
func (g *Group) LoadedRemote() bool {
	defer g.lock()()
	return g.remote
}

// Note records something to tell with the next result.
func (g *Group) Note(format string, args ...any) {
	defer g.lock()()
	g.note(format, args...)
}

func (g *Group) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(g.notes) < maxNotes && !slices.Contains(g.notes, text) {
		g.notes = append(g.notes, text)
	}
}

// TakeNotes returns what has happened since it was last called. The notes may quote a page.
func (g *Group) TakeNotes() (notes []string) {
	defer g.lock()()
	notes, g.notes = g.notes, nil
	return notes
}

func (g *Group) addPassword(value string) {
	const maxPasswords = 100
	defer g.lock()()
	if len(value) >= minPassword && !slices.Contains(g.passwords, value) {
		g.passwords = append(g.passwords[max(len(g.passwords)-maxPasswords, 0):], value)
	}
}

// HidePasswords replaces whatever a password field of these tabs is known to have held.
func (g *Group) HidePasswords(text string) string {
	unlock := g.lock()
	passwords := slices.Clone(g.passwords)
	unlock()
	slices.SortFunc(passwords, func(a, b string) int { return len(b) - len(a) }) // one may be the start of another
	for _, password := range passwords {
		for _, form := range []string{password, url.QueryEscape(password), strings.Trim(quote(password), `"`)} {
			text = strings.ReplaceAll(text, form, "[password]")
		}
	}
	return text
}

// until waits for a condition on the state that events change. It holds the lock while it calls done.
func (b *Browser) until(ctx context.Context, done func() bool) error {
	for {
		b.mu.Lock()
		ok := done()
		b.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-time.After(15 * time.Millisecond):
		case <-b.conn.ended:
			return ErrEnded
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
