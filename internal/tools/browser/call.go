package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"chela/internal/core/tool"
	"chela/internal/tools/browser/chrome"
	"chela/internal/tools/toolpool"
)

const (
	maxTimeout = 5 * time.Minute
	// grace is the time that a page gets to answer, beyond the time that an action waits for it.
	grace = 5 * time.Second
)

var errHangs = errors.New("the page does not respond; try again, or close its tab")

// action is one call of the tool.
type action struct {
	arguments
	manager *Manager
	session *session
	run     toolpool.Scope
	call    tool.Call
	start   time.Time
	limit   time.Duration // how long it waits for the page
	report  report
}

func (m *Manager) call(ctx context.Context, run toolpool.Scope, args arguments, call tool.Call) (tool.Result, error) {
	a := &action{arguments: args, manager: m, run: run, call: call}
	a.limit = time.Duration(min(cmp.Or(max(args.TimeoutMs, 0), run.Config.Browser.ActionTimeoutMs), int(maxTimeout.Milliseconds()))) * time.Millisecond
	if args.Action == "act" && args.Kind == "close" {
		a.Action = "close"
	}
	// An address is checked before the browser starts, so that a refused one costs nothing.
	var to *destination
	if a.Action == "open" || a.Action == "navigate" && a.URL != "back" || a.Action == "download" && a.URL != "" {
		var err error
		if to, err = a.checkAddress(ctx); err != nil {
			return tool.Result{}, err
		}
	}
	s, err := m.enter(ctx, run, to != nil || a.Action == "start")
	if errors.Is(err, chrome.ErrNoTab) && (a.Action == "tabs" || a.Action == "status" || a.Action == "stop") {
		if _, err := Find(run.Config); err != nil {
			return tool.Result{}, err
		}
		return tool.Text("No tabs are open. The browser starts with the first open."), nil
	} else if err != nil {
		return tool.Result{}, err
	}
	var keepUntil time.Time
	defer func() { m.leave(s, keepUntil) }()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return tool.Result{}, context.Cause(ctx)
	}
	a.session, a.start = s, time.Now()
	s.forgetClosedTabs()

	err = s.tabs.Act(ctx, func(ctx context.Context) error { return a.do(ctx, to) })
	if instead, ok := errors.AsType[tool.InsteadError](err); ok {
		if instead.Result.Wait != nil {
			keepUntil = instead.Result.Wait.Deadline // a half-filled form must still be there when the owner answers
		}
		return tool.Result{}, err
	}
	return a.finish(ctx, err), nil
}

// do carries out the action, and then reads the page if the action may have changed it.
func (a *action) do(ctx context.Context, to *destination) error {
	tabs := a.session.tabs
	switch a.Action {
	case "start", "status", "tabs":
		return a.listTabs(ctx)
	case "stop":
		a.manager.mu.Lock()
		defer a.manager.mu.Unlock()
		a.session.stopped = true
		a.report.say("Your tabs are closed. Logins are kept.")
		return nil
	case "dialog", "close":
	default:
		if tabs.Dialog() != nil {
			return fmt.Errorf("nothing was done, because %w", chrome.ErrDialog)
		}
	}
	var tab *chrome.Tab
	var err error
	if to == nil {
		if tab, err = tabs.Focus(a.TargetID); err != nil {
			return err
		}
	}
	limited, cancel := context.WithTimeoutCause(ctx, a.limit+grace, errHangs)
	defer cancel()
	if tab != nil && a.Action != "close" && a.Action != "dialog" && tab.State().Waiting {
		if err := tab.Settle(limited, a.start, a.limit); err != nil {
			return err
		} else if tab.State().Waiting {
			return errors.New("the tab is still waiting for its site to answer; try again, or navigate elsewhere")
		}
	}
	if to == nil && slices.Contains([]string{"act", "upload", "download", "navigate"}, a.Action) && a.Kind != "wait" {
		tab.StopFiltering() // where the page goes from here on is its own choice, such as a link's address
	}
	switch a.Action {
	case "snapshot", "text", "focus":
		return a.snapshot(limited, tab)
	case "screenshot":
		return a.screenshot(limited, tab)
	case "pdf":
		return a.printPDF(limited, tab)
	case "console", "errors":
		a.console(tab)
		return nil
	case "close":
		return cmp.Or(tab.Close(limited), a.listTabs(limited))
	case "download", "waitfordownload":
		return a.download(limited, tab, to)
	case "open", "navigate":
		err = a.navigate(limited, tab, to)
	case "dialog":
		err = a.answerDialog(limited, tab)
	case "upload":
		err = a.upload(limited, tab)
	default:
		err = a.act(limited, tab)
	}
	if err != nil {
		return err
	}
	return a.showChanges(ctx, to == nil)
}

// navigate goes to a destination, or back if there is none.
func (a *action) navigate(ctx context.Context, tab *chrome.Tab, to *destination) error {
	if to == nil {
		return tab.Back(ctx)
	}
	tabs := a.session.tabs
	in, done, err := a.partitionFor(ctx, to)
	if err != nil {
		return err
	}
	defer done()
	if a.Action == "navigate" {
		if tab, err = tabs.Focus(a.TargetID); err != nil && !errors.Is(err, chrome.ErrNoTab) {
			return err
		}
	}
	if tab == nil || tab.Partition != in {
		if tab, err = tabs.NewTab(ctx, in); err != nil {
			return err
		}
	}
	if a.session.browser.borrowed && in == chrome.Profile && !a.session.told {
		a.session.told = true
		a.report.say("Another chela process is using the browser's profile, so this browser has none of the owner's logins and keeps no new ones.")
	}
	tab.Remember(chrome.Snapshot{})
	err = tab.Navigate(ctx, to.url.String(), a.limit, to.mayLoad)
	if errors.Is(err, chrome.ErrRedirect) {
		return tool.DeniedError{Reason: fmt.Errorf("%w; to ask for it, open that address", err)}
	} else if to.visit != nil {
		a.session.origins[tab] = to.visit.Opened(ctx)
	}
	return err
}

func (a *action) answerDialog(ctx context.Context, tab *chrome.Tab) error {
	if a.Accept == nil {
		return errors.New("dialog needs accept: true or false")
	}
	dialog, origin := a.session.tabs.Dialog(), chrome.Origin(tab.State().URL)
	if dialog != nil {
		origin = dialog.Origin
	}
	if a.PromptText != nil && *a.PromptText != "" {
		if err := a.maySend(ctx, origin); err != nil {
			return err
		}
	}
	if dialog == nil {
		tab.PlanAnswer(origin, *a.Accept, a.PromptText)
		a.report.say("No dialog is open; the page's next one gets this answer.")
		return nil
	}
	return dialog.Answer(ctx, *a.Accept, a.PromptText)
}
