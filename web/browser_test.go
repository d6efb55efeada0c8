package web_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"chela/internal/app"
	"chela/internal/host/egress"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

// startWithOneSite starts a gateway for which every host is one local server, whose pages are titled by their paths.
func startWithOneSite(t *testing.T) *webtest.Rig {
	site := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, `<!doctype html><title>&lt;b&gt;%s</title><body style="background: linear-gradient(gold, teal)"><h1>Shop</h1>`, req.URL.Path[1:])
	}))
	return webtest.Start(t, apptest.Setup{App: app.Options{Dialer: egress.Dialer{
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
		},
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", site.Listener.Addr().String())
		},
	}}})
}

func TestTheAgentsTabsAreShownWithoutDisturbingIt(t *testing.T) {
	r := startWithOneSite(t)
	browse := func(action, address string) string {
		r.Model.Play(fakemodel.Reply{Calls: calls("browser", map[string]any{"action": action, "url": address})}, fakemodel.Reply{Text: "Done."})
		r.Say("Look at shop.example")
		results := r.Model.LastRequest().Results()
		return results[len(results)-1]
	}
	page := r.Visit("#/chat")
	page.See(box)
	check.Contains(t, browse("tabs", ""), "The browser starts with the first open")
	browse("open", "http://shop.example/shelf")
	browse("open", "http://shop.example/cart")

	page.Press("Browser: 2 tabs")
	page.See("img[alt='The page <b>cart']")
	check.Equal(t, page.Do(`return page.locator(".browser img").evaluate((img) => img.decode().then(() => img.naturalWidth))`).Int(), 1280)
	page.Look("browser")
	page.Press("<b>shelf")
	page.See("img[alt='The page <b>shelf']")
	check.Contains(t, browse("snapshot", ""), "shop.example/cart")

	browse("stop", "")
	page.See("text=No page is open")
}

func TestAMarkIsShownAndLifted(t *testing.T) {
	r := startWithOneSite(t)
	r.Model.Play(fakemodel.Reply{Calls: calls("web_fetch", map[string]any{"url": "http://shop.example/offer"})}, fakemodel.Reply{Text: "Read."})
	chat := r.Visit("#/chat")
	say(chat, "Read the offer")
	chat.See("text=Has read untrusted text")
	page := chat.Tab("#/chat")
	page.Click("text=Has read untrusted text")
	page.See("li:has-text('other public hosts'):has-text('Closed')")
	page.Look("access-marked")
	page.Press("Lift the mark of main")
	page.Press("Lift it")
	page.Gone("text=other public hosts")
	chat.Gone("text=Has read untrusted text")
	session, err := r.DB.Session(t.Context(), apptest.Main)
	r.Must(err)
	check.Equal(t, session.Untrusted, "")
}
