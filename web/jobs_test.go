//go:build unix

package web_test

import (
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

func TestAJobIsListedAndItsEndIsShown(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		switch {
		case strings.Contains(req.Fresh(), "built-42"):
			return fakemodel.Reply{Text: "The build is done."}
		case req.Fresh() == "":
			return fakemodel.Reply{Text: "I will tell you."}
		}
		return fakemodel.Reply{Calls: calls("exec", map[string]any{"command": "until [ -e go ]; do sleep 0.05; done; echo built-$((6*7))", "background": true})}
	})
	page := r.Visit("")
	say(page, "Build it")
	page.See("text=I will tell you.")
	say(page, "/jobs list")
	page.See("text=shows the last output")
	r.Write("go", "")
	page.See("text=The build is done.")
	once(t, page, "The build is done.")
	page.Look("jobs")
}
