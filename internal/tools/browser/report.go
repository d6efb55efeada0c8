package browser

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/browser/chrome"
	"chela/internal/tools/toolkit"
)

// report is a result in the making. It keeps what a page may have written apart from chela's own words.
type report struct {
	page, own []string
	pictures  []llm.Block
	addresses []string
	failed    bool // the reason is among the lines of the page
}

func (r *report) show(lines ...string) { r.page = append(r.page, lines...) }

func (r *report) say(format string, args ...any) { r.own = append(r.own, fmt.Sprintf(format, args...)) }

// mask hides passwords and secrets. It must come before text is cut.
func (a *action) mask(ctx context.Context, text string) string {
	return toolkit.ScopeOf(ctx).Secrets.Mask(a.session.tabs.HidePasswords(text))
}

// finish adds what has happened in the tabs since the last call, and makes the result.
func (a *action) finish(ctx context.Context, err error) tool.Result {
	r, tabs := &a.report, a.session.tabs
	a.saveDownloads(ctx)
	a.showRefusals()
	r.show(tabs.TakeNotes()...)
	if d := tabs.Dialog(); d != nil {
		r.show(fmt.Sprintf("Tab %s asks (%s): %q", d.Tab.ID, d.Kind, d.Message))
		r.say("Answer the dialog with action dialog and accept: true or false. The page waits until then.")
	}
	if err == chrome.ErrDialog { //nolint:errorlint // the bare error means that the action itself opened the dialog
		err = nil
	}
	var text []string
	result := tool.Result{IsError: err != nil || r.failed, Denied: errors.As(err, new(tool.DeniedError)), Addresses: r.addresses}
	switch {
	case errors.As(err, new(chrome.ScriptError)): // it may quote the page
		text = append(text, "browser failed, for the reason below.")
		r.show(err.Error())
	case err != nil:
		text = append(text, "browser failed: "+err.Error())
	}
	if len(r.page) > 0 {
		text = append(text, warning+texts.Untrusted("the browser", a.mask(ctx, strings.Join(r.page, "\n"))))
	}
	if tabs.LoadedRemote() || a.session.usedWeb {
		result.Untrusted = "a web page"
	}
	result.Content = append([]llm.Block{llm.Text(strings.Join(append(text, r.own...), "\n"))}, r.pictures...)
	return result
}
