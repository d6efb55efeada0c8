package web_test

import (
	"strings"
	"testing"

	"chela/internal/app"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

func TestHostileTextStaysText(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	const attack = `<img src=x onerror=window.hacked=1><script>window.hacked=1</script>`
	reply := strings.Join([]string{
		attack,
		"Inline <b onclick=hacked=1>bold</b> and <svg onload=hacked=1> &lt;i&gt; &constructor;",
		"<iframe src=" + r.URL + "/healthz></iframe>\n<style>body{display:none}</style><form action=/><input name=token></form>",
		"[one](javascript:hacked=1) [two](JaVa&#115;cript:hacked=1) [three](data:text/html,x) [four](#/sessions) [five](//127.0.0.1/) <javascript:hacked=1>",
		"![leak](" + r.Model.URL + "/leak.png) ![own](/healthz) [fine](" + r.URL + `/healthz "a\" onmouseover=\"hacked=1")`,
		"```" + attack + "\n" + attack + "\n```",
		"| " + attack + " |\n|---|\n| " + strings.Repeat("wide", 200) + " |",
		strings.Repeat("W", 500),
		strings.Repeat("*_[", 3000), strings.Repeat("> ", 200) + "deep",
		"The last line.",
	}, "\n\n")
	r.Write("page.html", attack)
	r.Model.Play(
		fakemodel.Reply{Thinking: attack, Calls: calls("read", map[string]any{"path": "page.html"})},
		fakemodel.Reply{Calls: calls("write", map[string]any{"path": "<i>.txt", "content": attack})},
		fakemodel.Reply{Calls: calls("edit", map[string]any{"path": map[string]any{"type": "script", "props": attack}, "edits": []any{nil, 7}})},
		fakemodel.Reply{Text: reply},
	)
	page := r.Visit("#/chat")
	page.Do(`await page.locator("input[type=file]").setInputFiles({name: args[0], mimeType: "image/svg+xml", buffer: Buffer.from(args[0])})`, "<img src=x onerror=hacked=1>.svg")
	page.See(".composer .chip")
	say(page, attack)
	page.See(".ending")
	page.Do(`for (const summary of await page.locator("summary").all()) await summary.click()`)
	page.See(".diff ins")
	check.Contains(t, page.See(".said .chip"), "<img src=x onerror=hacked=1>.svg")
	check.Contains(t, page.See(".tool >> nth=0"), attack)
	check.Contains(t, page.See("role=log"), "<b onclick=hacked=1>bold</b>", "<i> &constructor;", "The last line.")
	check.Contains(t, page.See("h1"), "<img src=x")
	links := page.Do(`return page.locator(".markdown a").evaluateAll((all) => all.map((a) => a.href + " " + a.rel).join())`).String()
	check.Equal(t, links, r.Model.URL+"/leak.png noopener noreferrer,"+r.URL+"/healthz noopener noreferrer", "the links")
	inert := func() {
		t.Helper()
		const planted = `body :is(script, iframe, style, img:not([src="app/logo.svg"]), [onerror], [onclick], [onload], [name=token])`
		if n := page.Count(planted); n > 0 || page.Do(`return page.evaluate(() => "hacked" in window)`).Bool() {
			t.Errorf("text became markup: %d elements", n)
		}
	}
	inert()
	page.Look("hostile")

	r.Model.Play(fakemodel.Reply{Text: strings.Repeat("a|", 1000) + "\n" + strings.Repeat("-|", 1000) + strings.Repeat("\na", 1000)})
	say(page, "Now a table of a million cells")
	page.See(".ending >> nth=1")
	if n := page.Count("td"); n > 1 {
		t.Errorf("%d cells were drawn", n)
	}

	_, err := r.App.Sessions.Patch(t.Context(), "<b>/../key?#%", app.Patch{Label: new(attack)})
	r.Must(err)
	page.Go("#/sessions?q=<script>")
	page.See(".session >> nth=1")
	check.Contains(t, page.See(".session"), attack, "<b>/../key?#%")
	inert()
	page.Click(".session > a >> nth=0")
	page.See(".chat-header")
	page.Press("Delete")
	check.Contains(t, page.See("role=dialog"), attack)
	inert()
}
