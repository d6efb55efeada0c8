package doctor

import (
	"context"
	"errors"
	"os"

	"chela/internal/tools/browser"
	"chela/internal/tools/browser/chrome"
)

// checkBrowser looks for the browser, and does not start it.
func (e *checker) checkBrowser(context.Context) {
	switch program, err := browser.Find(e.cfg); {
	case !e.cfg.Browser.Enabled:
		e.pass("off (browser.enabled)")
	case errors.Is(err, chrome.ErrNotInstalled): // many installations need none
		e.pass("%v", err)
	case err != nil:
		e.reportError(Problem, err.Error(), "correct browser.executablePath, or unset it")
	case program.IsSnap():
		e.report(Warning, program.Path+" is a snap, which may not use a profile in a hidden folder such as ~/.chela",
			"install Google Chrome or a Chromium that is no snap, and name it in browser.executablePath")
	case program.NoSandbox:
		e.report(Warning, program.Path+" runs without its own sandbox", "unset browser.noSandbox, unless the browser will not start with it")
	case os.Geteuid() == 0:
		e.pass("%s, without its own sandbox, which does not work for root", program.Path)
	default:
		e.pass("%s", program.Path)
	}
}
