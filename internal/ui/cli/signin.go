package cli

import (
	"context"
	"os"

	"github.com/muesli/cancelreader"
)

// terminalUser is the person at the terminal, as the signin.User of a sign-in.
type terminalUser struct {
	sys *System
	// noOpen prints the sign-in page's address without starting a browser.
	noOpen bool
}

func (u terminalUser) Visit(address string) {
	d := u.sys.newPrompter()
	if !u.noOpen && u.sys.openBrowser(address) {
		d.say("Opening this address in your browser:")
	} else {
		d.say("Open this address in a browser, on any machine:")
	}
	d.say("\n%s\n", address)
	d.say("A browser on another machine ends on a page that does not load. Copy that page's address, and paste it here.")
}

func (u terminalUser) Paste(ctx context.Context, problem error) (string, error) {
	d := u.sys.newPrompter()
	if problem != nil {
		d.say("That did not work: %v.", problem)
	}
	// The browser may answer first. A read that was left waiting would then take the start of the next answer.
	if file, ok := d.in.(*os.File); ok {
		if reader, err := cancelreader.NewReader(file); err == nil {
			defer reader.Close()
			reading, abandon := context.WithCancel(context.WithoutCancel(ctx))
			defer abandon()
			defer context.AfterFunc(ctx, func() {
				if !reader.Cancel() {
					abandon()
				}
			})()
			ctx, d.in = reading, reader
		}
	}
	line, err := d.askText(ctx, "Waiting for the browser, or the address", "")
	if err != nil {
		d.say("")
	}
	return line, err
}
