package browser_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

// serveShop serves a login, and behind it a form of two steps whose second is in a frame from another site.
func serveShop(r *rig) {
	r.page("GET shop.example/login", `<title>Sign in</title><form method=post>
		<label>User <input name=user></label> <label>Secret word <input name=word type=password></label><button>Sign in</button></form>`)
	r.web.HandleFunc("POST shop.example/login", func(w http.ResponseWriter, req *http.Request) {
		if req.FormValue("user") == "ada" && req.FormValue("word") == "tr0ub4dor &3" {
			http.SetCookie(w, &http.Cookie{Name: "user", Value: "ada", HttpOnly: true}) // it has no expiry date
		}
		http.Redirect(w, req, "/claim", http.StatusSeeOther)
	})
	r.web.HandleFunc("GET shop.example/claim", func(w http.ResponseWriter, req *http.Request) {
		if _, err := req.Cookie("user"); err != nil {
			http.Redirect(w, req, "/login", http.StatusSeeOther)
			return
		}
		fmt.Fprint(w, `<!doctype html><meta charset=utf-8><h1>Claim of ada</h1><form action=/proof>
			<p><label for=n>Item</label> <input id=n name=item required value=old>
			<p><label>Country <select name=country><option value=fr>France<option value=cn>中国</select></label>
			<p><label>Bought <input type=date name=day></label> <label><input type=checkbox name=urgent> Urgent</label>
			<p><button>Next</button></form>`)
	})
	r.page("shop.example/proof", `<h1>Proof</h1><div style="height:1500px"></div><iframe src="http://files.example/form" width=600 height=300></iframe>`)
	r.page("GET files.example/form", `<form method=post enctype=multipart/form-data><label>Note <input name=note></label>
		<input type=file name=proof hidden id=f><button type=button onclick="f.click()">Attach</button> <button>Send</button></form>`)
	r.web.HandleFunc("POST files.example/form", func(w http.ResponseWriter, req *http.Request) {
		file, header, err := req.FormFile("proof")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		content, _ := io.ReadAll(file)
		fmt.Fprintf(w, `<!doctype html><p>Got %s: %s, %s. <a href=/receipt>Receipt</a>`, header.Filename, content, req.FormValue("note"))
	})
	r.web.HandleFunc("files.example/receipt", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="my receipt.csv"`)
		fmt.Fprint(w, "claim,731\n")
	})
}

func TestAnErrandFromLoginToDownload(t *testing.T) {
	r := newRig(t, `tools: {toolsBySender: {guests: {alsoAllow: ["browser"]}}}`)
	serveShop(r)
	r.input.Message.Content[0].Text = "File my claim at shop.example; it uses files.example"
	r.Write("proof.txt", "till slip")
	r.Write("downloads/my_receipt.csv", "mine")

	page := r.open("http://shop.example/claim")
	check.Contains(t, page, "http://shop.example/login", `"Sign in"`, "Untrusted page content")
	r.act("type", page, "User", `,"text":"ada","slowly":true`)
	check.Matches(t, r.act("type", page, "Secret word", `,"text":"tr0ub4dor &3"`), "[filled]", "!tr0ub4dor", "!•")
	check.Matches(t, r.do(`"action":"act","kind":"evaluate","fn":"() => document.forms[0].word.value"`), "[password]", "!tr0ub4dor")
	form := r.do(`"action":"act","request":{"kind":"click","ref":%q}`, r.ref(page, "Sign in"))
	check.Contains(t, form, "# Claim of ada", "(options: France, 中国)")
	check.Contains(t, r.act("click", page, "User", ""), "take a new snapshot")

	check.Contains(t, r.act("type", form, "Bought", `,"text":"15 March"`), "a value like 2026-03-15")
	r.do(`"action":"act","kind":"fill","fields":[{"ref":%q,"value":"电饭锅"},{"ref":%q,"value":"2026-03-15"},{"ref":%q,"value":true}]`,
		r.ref(form, "Item"), r.ref(form, "Bought"), r.ref(form, "Urgent"))
	r.act("select", form, "Country", `,"values":["中国"]`)
	check.Equal(t, r.ref(r.do(`"action":"snapshot"`), "Next"), r.ref(form, "Next"), "the ref in a second snapshot")
	page = r.act("click", form, "Next", "")
	check.Contains(t, page, "item=%E7%94%B5%E9%A5%AD%E9%94%85&country=cn&day=2026-03-15&urgent=on", "iframe http://files.example:")

	check.Contains(t, r.do(`"action":"upload","ref":%q,"paths":[%q]`, r.ref(page, "Attach"), r.State+"/chela.json"), "browser failed")
	r.do(`"action":"upload","ref":%q,"paths":["proof.txt"]`, r.ref(page, "Attach"))
	r.Write("proof.txt", "changed after the check")
	page = r.act("type", page, "Note", `,"text":"dented","submit":true`)
	check.Contains(t, page, "Got proof.txt: till slip, dented.")
	check.Contains(t, r.do(`"action":"download","ref":%q`, r.ref(page, "Receipt")), "Saved downloads/my_receipt-2.csv")
	check.Equal(t, r.Read("downloads/my_receipt-2.csv")+r.Read("downloads/my_receipt.csv"), "claim,731\nmine")
	check.Contains(t, r.Say("/undo").Reply, "remove    downloads/my_receipt-2.csv")

	owner := r.input
	r.input.From = work.Sender{Channel: "telegram", ID: "7"}
	check.Contains(t, r.do(`"action":"tabs"`), "No tabs")
	check.Matches(t, r.open("http://shop.example/claim"), "/login", "!Claim of")
	check.Contains(t, r.do(`"action":"download","url":"http://files.example/receipt"`), "may not write files")
	check.Contains(t, r.do(`"action":"upload","paths":["proof.txt"]`), "may not read files")

	r.do(`"action":"close"`)

	r.input = owner
	r.do(`"action":"close"`) // closing the last tab must not end the login
	check.Contains(t, r.open("http://shop.example/claim"), "Claim of ada")
	r.Restart()
	check.Contains(t, r.open("http://shop.example/claim"), "Claim of ada")
	lookups, requests := r.traffic()
	check.Equal(t, strings.Count(requests, "shop.example/proof"), 1, "loads of a page that was closed")
	check.Equal(t, strings.Count(requests, "shop.example/claim"), 5, "loads of a page that was open before the restart")
	for name := range strings.FieldsSeq(lookups) {
		if !strings.HasSuffix(name, ".example") {
			t.Errorf("the browser looked up %s by itself", name)
		}
	}
}
