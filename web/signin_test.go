package web_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/web"
	"chela/web/webtest"
)

func TestFilesAreServedUnderAPolicyAndRevalidated(t *testing.T) {
	get := func(path, etag string) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
		r.Header.Set("If-None-Match", etag)
		web.Serve(w, r)
		return w
	}
	page := get("/", "")
	body, _ := io.ReadAll(page.Body)
	check.Contains(t, string(body), "app/main.js")
	policy := page.Header().Get("Content-Security-Policy")
	if check.Contains(t, policy, "default-src 'none'", "frame-ancestors 'none'"); strings.Contains(policy, "unsafe") || strings.Contains(policy, "http") {
		t.Errorf("the policy is lax: %s", policy)
	}
	etag := page.Header().Get("ETag")
	for path, want := range map[string]int{"/": 304, "/app/main.js": 200, "/app/": 404, "/app/lib": 404, "/app/../web.go": 404, "/app/chat/types.d.ts": 404} {
		check.Equal(t, get(path, etag).Code, want, path)
	}
}

func TestSigningInAndOut(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	link := ticketLink(r, webtest.Token)
	page := r.Blank()
	page.Go(link)
	page.Fill(box, "a private thought")
	check.Omits(t, page.Do(`return page.url()`).String(), link)
	r.Restart()
	page.Go(link) // spent, but this browser is signed in
	page.Reload()
	page.See(box)
	page.Press("Sign out")
	page.See("text=Sign in to chela")
	stored := func() string { return page.Do(`return JSON.stringify(await page.context().storageState())`).String() }
	page.Do(`await page.waitForFunction(() => localStorage.length === 0); await page.waitForLoadState()`)

	page = r.Blank()
	page.Go(link)
	page.See("text=That link has been used")
	page.Look("signin")
	page.Fill("input", "a guess")
	page.Key("Enter")
	page.See("text=That is not the gateway's token")
	page.Fill("input", webtest.Token)
	page.Key("Enter")
	page.See(box)
	if kept := stored(); strings.Contains(kept, webtest.Token) || !strings.Contains(kept, "chela-web-") {
		t.Errorf("the browser keeps %s", kept)
	}
}

func TestWithNoModelTheAppOpensOnSetUp(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{Config: `agents: {defaults: {model: {primary: "nobody/nothing"}}}`})
	page := r.Visit("")
	page.Do(`await page.waitForURL(/#\/setup$/)`)
	page.Go("#/chat")
	page.See(`role=link[name="Set up"]`)
	page.Go("#/nowhere")
	page.See("text=There is no such page")
}
