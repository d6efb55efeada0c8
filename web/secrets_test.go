package web_test

import (
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/web/webtest"
)

func TestASecretIsStoredReplacedAndRemovedButNeverShown(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	stored := func() (text string) {
		secrets, err := r.DB.Secrets(t.Context())
		r.Must(err)
		for _, s := range secrets {
			text += s.Name + "=" + s.Value + " " + s.Hosts[0]
		}
		return text
	}
	page := r.Visit("#/secrets")
	page.See("text=No secrets yet")
	page.Look("secrets-empty")

	page.Press("New secret")
	page.Fill("dialog input >> nth=0", "GH_TOKEN")
	page.Fill("dialog input >> nth=1", markup)
	page.Fill("dialog input[type=password]", "first-value-1234")
	page.Press("Save")
	page.See("dialog >> text=is no host")
	page.Look("secrets-form")
	page.Fill("dialog input >> nth=1", "GitHub.example, api.github.example")
	page.Press("Save")
	page.See("li:has-text('GH_TOKEN'):has-text('github.example, api.github.example')")
	check.Equal(t, stored(), "GH_TOKEN=first-value-1234 github.example")

	page.Look("secrets")

	page.Press("Replace GH_TOKEN")
	page.See("dialog input[type=password]")
	check.Omits(t, page.Do(`return page.evaluate(() => document.body.innerHTML + [...document.querySelectorAll("input")].map((e) => e.value))`).String(), "first-value")
	page.Fill("dialog input[type=password]", "second-value-1234")
	page.Press("Save")
	page.Gone("dialog")
	check.Equal(t, stored(), "GH_TOKEN=second-value-1234 github.example")

	page.Press("Remove GH_TOKEN")
	page.Click("dialog button[type=submit]")
	page.See("text=No secrets yet")
	check.Equal(t, stored(), "")
}
