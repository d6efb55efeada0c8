package chrome

import (
	"context"
	"errors"
	"net/url"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
)

// ErrDialog says that a page waits for the answer to a dialog, and does nothing else until then.
var ErrDialog = errors.New("a dialog is open")

// Dialog is a page's question: a confirm or a prompt.
type Dialog struct {
	Tab           *Tab
	Kind, Message string
	Origin        string // of the frame that asks
	suggestion    string
}

// plannedAnswer answers the next dialog that comes from an origin.
type plannedAnswer struct {
	origin string
	accept bool
	text   *string
}

// Origin returns the scheme, host and port of a web address, or "" for any other address.
func Origin(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// onDialog answers a dialog that needs no decision, and otherwise interrupts the action that is running.
func (t *Tab) onDialog(params gjson.Result) {
	d := &Dialog{
		Tab: t, Kind: params.Get("type").Str, Message: texts.Line(params.Get("message").Str, 500),
		Origin: Origin(params.Get("url").Str), suggestion: params.Get("defaultPrompt").Str,
	}
	reply := object{"accept": true}
	switch {
	case t.group == nil: // a person opened this tab, and can answer
		return
	case d.Kind == "beforeunload":
	case d.Kind == "alert":
		t.group.note("The page showed an alert: %s", quote(d.Message))
	case t.planned != nil && t.planned.origin == d.Origin:
		reply, t.planned = d.reply(t.planned.accept, t.planned.text), nil
		t.group.note("The dialog %s got the answer that you gave in advance.", quote(d.Message))
	default:
		if t.dialog = d; t.group.interrupt != nil {
			t.group.interrupt(ErrDialog)
		}
		return
	}
	t.browser.conn.send(t.session, "Page.handleJavaScriptDialog", reply)
}

func (d *Dialog) reply(accept bool, text *string) object {
	if text == nil {
		text = &d.suggestion
	}
	return object{"accept": accept, "promptText": *text}
}

// Dialog returns a dialog that is open in one of the tabs, or nil.
func (g *Group) Dialog() *Dialog {
	defer g.lock()()
	for _, t := range g.tabs {
		if t.dialog != nil {
			return t.dialog
		}
	}
	return nil
}

// Answer closes the dialog. If text is nil, a prompt gets the text that it suggests.
func (d *Dialog) Answer(ctx context.Context, accept bool, text *string) error {
	unlock := d.Tab.lock()
	open := d.Tab.dialog == d
	if open {
		d.Tab.dialog = nil
	}
	unlock()
	if !open {
		return errors.New("the dialog has closed")
	}
	_, err := d.Tab.call(ctx, "Page.handleJavaScriptDialog", d.reply(accept, text))
	return err
}

// PlanAnswer answers the next dialog that a frame from origin opens in this tab.
func (t *Tab) PlanAnswer(origin string, accept bool, text *string) {
	defer t.lock()()
	t.planned = &plannedAnswer{origin, accept, text}
}
