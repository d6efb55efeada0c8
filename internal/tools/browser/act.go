package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/tools/browser/chrome"
)

const maxViewport = 8192

func (a *action) act(ctx context.Context, tab *chrome.Tab) error {
	click := chrome.Click{Button: a.Button, Double: a.DoubleClick, Modifiers: a.Modifiers}
	if a.Button == "middle" && (a.Kind == "click" || a.Kind == "clickCoords") {
		click = chrome.Click{Modifiers: []string{"Control"}} // this too opens a link in a new tab, but pastes nothing
	}
	switch a.Kind {
	case "click", "hover", "scrollIntoView", "select", "type":
	case "fill":
		return a.fill(ctx, tab)
	case "press":
		return a.press(ctx, tab)
	case "drag":
		return a.drag(ctx, tab)
	case "wait":
		return a.wait(ctx, tab)
	case "evaluate":
		return a.evaluate(ctx, tab)
	case "clickCoords":
		return tab.ClickAt(ctx, a.X, a.Y, click)
	case "resize":
		if min(a.Width, a.Height) < 1 || max(a.Width, a.Height) > maxViewport {
			return fmt.Errorf("resize needs a width and a height from 1 to %d", maxViewport)
		}
		return tab.Resize(ctx, a.Width, a.Height)
	default:
		return errors.New("act needs a kind: click, type, fill, select, press, hover, scrollIntoView, drag, clickCoords, resize, wait or evaluate")
	}
	e, err := a.element(ctx, tab)
	switch {
	case err != nil:
		return err
	case e == nil:
		return fmt.Errorf("%s needs a ref from a snapshot", a.Kind)
	case a.Kind == "click":
		return a.submitting(ctx, e, "click", func() error { return e.Click(ctx, click) })
	case a.Kind == "hover":
		return e.Hover(ctx)
	case a.Kind == "scrollIntoView":
		return e.ScrollIntoView(ctx)
	case a.Kind == "select" && len(a.Values) == 0:
		return errors.New("select needs values: the labels of the options to choose")
	case a.Kind == "select":
		return e.Select(ctx, a.Values)
	}
	return a.typeText(ctx, e)
}

// element returns the element that the call names by ref or selector, or nil if it names none.
func (a *action) element(ctx context.Context, tab *chrome.Tab) (*chrome.Element, error) {
	if ref := cmp.Or(a.InputRef, a.Ref); ref != "" {
		return tab.Element(ctx, ref)
	} else if a.Selector != "" {
		return tab.Query(ctx, a.Selector)
	}
	return nil, nil
}

func (a *action) typeText(ctx context.Context, e *chrome.Element) error {
	err := a.maySend(ctx, e.Origin)
	switch {
	case err != nil:
	case a.Slowly:
		err = e.TypeKeys(ctx, a.Text)
	default:
		err = e.Set(ctx, a.Text)
	}
	if err != nil || !a.Submit {
		return err
	}
	enter, _ := chrome.ParseKey("Enter")
	return a.submitting(ctx, e, "Enter", func() error { return e.PressHere(ctx, enter) })
}

// submitting does something that may send a form, and says so if the browser would refuse that form. It looks first,
// since afterwards the page may be gone.
func (a *action) submitting(ctx context.Context, e *chrome.Element, on string, do func() error) error {
	fields, _ := e.InvalidFields(ctx, on) // if the element is gone, do says so
	err := do()
	if err == nil && len(fields) > 0 {
		a.report.show(a.mask(ctx, "Invalid fields: "+strings.Join(fields, " | ")))
		a.report.say("The browser sends no form that has invalid fields. Unless the page shows otherwise, mend them and send it again.")
	}
	return err
}

// fill checks every field before it changes any, since the call starts again once the owner has been asked.
func (a *action) fill(ctx context.Context, tab *chrome.Tab) error {
	if len(a.Fields) == 0 {
		return errors.New(`fill needs fields, such as [{"ref": "e3", "value": "Ada"}]`)
	}
	elements := make([]*chrome.Element, len(a.Fields))
	for i, f := range a.Fields {
		var err error
		if value := gjson.ParseBytes(f.Value); f.Ref == "" || !value.Exists() || value.Type == gjson.JSON {
			return fmt.Errorf("field %d needs a ref, and a value that is text, a number, true or false", i+1)
		}
		if elements[i], err = tab.Element(ctx, f.Ref); err == nil && elements[i].TakesText() {
			err = a.maySend(ctx, elements[i].Origin)
		}
		if err != nil {
			return err
		}
	}
	for i, f := range a.Fields {
		if err := elements[i].Set(ctx, gjson.ParseBytes(f.Value).String()); err != nil {
			return fmt.Errorf("%s filled, and then %s failed: %w", texts.Count(i, "field"), f.Ref, err)
		}
	}
	return nil
}

func (a *action) press(ctx context.Context, tab *chrome.Tab) error {
	key, err := chrome.ParseKey(strings.Join(append(a.Modifiers, a.Key), "+"))
	if err != nil {
		return err
	}
	e, err := a.element(ctx, tab)
	if err == nil && e != nil {
		err = e.Focus(ctx)
	}
	if err != nil {
		return err
	} else if a.Key == "Enter" {
		if focused, err := tab.Focused(ctx); err == nil {
			return a.submitting(ctx, focused, a.Key, func() error { return tab.Press(ctx, key) })
		}
	}
	if !key.Types() {
		return tab.Press(ctx, key)
	}
	if e, err = tab.Focused(ctx); err != nil {
		return err
	}
	if err := a.maySend(ctx, e.Origin); err != nil {
		return err
	}
	return e.PressHere(ctx, key)
}

func (a *action) drag(ctx context.Context, tab *chrome.Tab) error {
	if a.StartRef == "" || a.EndRef == "" {
		return errors.New("drag needs startRef and endRef")
	}
	from, err := tab.Element(ctx, a.StartRef)
	if err != nil {
		return err
	}
	to, err := tab.Element(ctx, a.EndRef)
	if err != nil {
		return err
	}
	return from.DragTo(ctx, to)
}

func (a *action) evaluate(ctx context.Context, tab *chrome.Tab) error {
	if strings.TrimSpace(a.Fn) == "" {
		return errors.New("evaluate needs fn, such as () => document.title")
	}
	e, err := a.element(ctx, tab)
	if err == nil && e == nil {
		e, err = tab.Document(ctx)
	}
	if err != nil {
		return err
	}
	result, err := a.runScript(ctx, tab, e)
	if err == nil {
		a.report.show("Result: " + texts.ElideMiddle(a.mask(ctx, result), a.room()/2))
	}
	return err
}

func (a *action) wait(ctx context.Context, tab *chrome.Tab) error {
	if a.TimeMs == 0 && a.Text+a.TextGone+a.Selector+a.URL+a.LoadState+a.Fn == "" {
		return errors.New("wait needs text, textGone, selector, url, loadState, fn or timeMs")
	}
	if a.TimeMs > int(a.limit.Milliseconds()) {
		return fmt.Errorf("timeMs is over this call's limit of %v; give a larger timeoutMs, up to %v", a.limit, maxTimeout)
	}
	for pause := time.Duration(a.TimeMs) * time.Millisecond; ; pause = 200 * time.Millisecond {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
		missing, err := a.missing(ctx, tab)
		if chrome.IsGone(err) { // the page was replaced while it was being read
			missing, err = "the page is still changing", nil
		}
		if err != nil || missing == "" {
			return err
		} else if time.Since(a.start) > a.limit {
			return fmt.Errorf("after %v, %s; take a snapshot to see the page", a.limit, missing)
		}
	}
}

// missing says which of the conditions of a wait does not hold yet, or returns "".
func (a *action) missing(ctx context.Context, tab *chrome.Tab) (string, error) {
	switch state := tab.State(); {
	case state.Waiting || a.LoadState != "" && state.Loading:
		return "the page is still loading", nil
	case !matchesAddress(state.URL, a.URL):
		return "the address does not match", nil
	}
	if a.Text != "" || a.TextGone != "" {
		snapshot, err := tab.Snapshot(ctx, nil)
		switch page := strings.Join(snapshot.Lines, " "); {
		case err != nil:
			return "", err
		case !containsText(page, a.Text):
			return "the text is not there", nil
		case a.TextGone != "" && containsText(page, a.TextGone):
			return "the text is still there", nil
		}
	}
	if a.Selector == "" && a.Fn == "" {
		return "", nil
	}
	document, err := tab.Document(ctx)
	if err == nil && a.Selector != "" {
		if shows, err := document.Shows(ctx, a.Selector); err != nil || !shows {
			return "nothing visible matches the selector", err
		}
	}
	if err == nil && a.Fn != "" {
		if result, err := a.runScript(ctx, tab, document); err != nil || strings.Contains(` false null undefined 0 "" `, " "+result+" ") {
			return "fn is not true", err
		}
	}
	return "", err
}

// matchesAddress reports whether an address has the parts of a pattern, in which * stands for any text.
func matchesAddress(address, pattern string) bool {
	for part := range strings.SplitSeq(pattern, "*") {
		var found bool
		if _, address, found = strings.Cut(address, part); !found {
			return false
		}
	}
	return true
}

// containsText reports whether text has part, whatever the letter case and spacing.
func containsText(text, part string) bool {
	plain := func(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }
	return strings.Contains(plain(text), plain(part))
}
