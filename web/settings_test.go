package web_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

func TestTheConfigIsCheckedAndSavedWithoutItsSecretsReachingThePage(t *testing.T) {
	const hidden = "search-key-0123456789"
	r := webtest.Start(t, apptest.Setup{Config: `
  // a comment that stays
  tools: {web: {search: {apiKey: "` + hidden + `"}}},
  spending: {perDay: {usd: 5}},`})
	path := filepath.Join(r.State, "chela.json")
	onDisk := func() string {
		return check.ReadFile(r, path)
	}
	before := onDisk()
	page := r.Visit("#/config")
	replace := func(old, now string) {
		text := page.Do(`return page.locator("textarea").inputValue()`).String()
		if strings.Contains(text, hidden) || !strings.Contains(text, old) {
			t.Fatalf("the page shows\n%s", text)
		}
		page.Fill("textarea", strings.Replace(text, old, now, 1))
	}

	replace("usd: 5", "usd: -5")
	page.Click(".problems button:has-text('spending.perDay.usd'):has-text('line 4')")
	page.See("aside >> text=US dollars")
	page.Look("config")
	page.Press("Save")
	page.See("text=Nothing was saved")

	replace("usd: -5", "usd: 7")
	page.Go("#/usage") // what was typed outlasts a look at another page
	page.Go("#/config")
	page.Press("Save")
	page.See("text=Saved, and in force")
	if onDisk() != strings.Replace(before, "usd: 5", "usd: 7", 1) || r.App.Config().Spending.PerDay.USD != 7 {
		t.Errorf("the file is now\n%s", onDisk())
	}

	replace("usd: 7", "usd: 8")
	broken := strings.Replace(before, "usd: 5", "usd 6", 1)
	r.Must(os.WriteFile(path, []byte(broken), 0o600))
	page.Press("Save")
	page.Press("Start again")
	page.Click("dialog button[type=submit]")
	page.See(".problems >> text=expected a colon")
	page.Look("config-broken")
	replace("usd 6", "usd: 6")
	page.Key("Control+s")
	page.Gone("text=The saved config cannot be used")
	check.Equal(t, onDisk(), strings.Replace(before, "usd: 5", "usd: 6", 1), "the file is now")
}

// startWithNoModel opens a gateway with an empty config, whose fake stands in for Anthropic.
func startWithNoModel(t *testing.T) *webtest.Rig {
	r := webtest.Start(t, apptest.Setup{})
	nothing := check.Serve(t, http.NotFoundHandler())
	r.Env["OLLAMA_HOST"], r.Env["LLAMA_CPP_BASE_URL"], r.Env["ANTHROPIC_BASE_URL"] = nothing.URL, nothing.URL, r.Model.URL
	r.Must(os.WriteFile(filepath.Join(r.State, "base.json"), []byte("{}"), 0o600))
	r.Restart()
	return r
}

func TestSetUpSavesTheZoneAndWhetherAServersModelSeesPictures(t *testing.T) {
	r := startWithNoModel(t)
	page := r.Visit("")
	page.Do(`await page.getByLabel("More providers").selectOption("azure-openai-responses")`)
	page.See("[name=baseUrl][required]")
	page.Look("setup-more")
	page.Click("role=radio[name='Another server']")
	page.Fill("[name=baseUrl]", r.Model.URL+"/v1")
	page.Fill("[name=model]", "llava")
	page.Do(`await page.locator("[name=images]").selectOption("yes")`)
	page.Do(`await page.locator("[name=search]").selectOption("parallel-free")`)
	page.Fill("[name=timezone]", "Mars/Base")
	page.Press("Check and start chatting")
	page.See("[name=timezone][aria-invalid=true]:focus")
	page.Look("setup-server")
	page.Fill("[name=timezone]", "Asia/Tokyo")
	page.Press("Check and start chatting")
	page.See("text=Connected to custom/llava")
	page.See("form textarea") // The chat page has loaded, so stopping the gateway cuts off no request.
	agent := r.App.Config().DefaultAgent()
	if service := agent.Tools.Web.Search.Service(); service != "parallel-free" {
		t.Errorf("the search service is %q", service)
	}
	if entry := r.App.Snapshot().Models.Inspect(t.Context(), agent, ""); !entry.Model.Images || agent.UserTimezone != "Asia/Tokyo" {
		t.Errorf("images is %t, and the zone is %q", entry.Model.Images, agent.UserTimezone)
	}
}

func TestSetUpLeadsToAFirstReply(t *testing.T) {
	const key = "sk-ant-0123456789abcdef"
	r := startWithNoModel(t)
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		switch {
		case req.Key != key:
			return fakemodel.Reply{Status: 401, Error: "invalid x-api-key"}
		case req.Header.Get("Anthropic-Workspace-Id") != "wrkspc_01":
			return fakemodel.Reply{Status: 400, Error: "anthropic-workspace-id is required"}
		}
		return fakemodel.Reply{Text: "Pleased to meet you."}
	})

	page := r.Visit("")
	page.See("text=Welcome to chela")
	page.Click("role=radio[name='Anthropic']")
	page.Look("setup")
	page.Fill("[name=key]", "sk-ant-wrong-0123456789")
	page.Key("Enter")
	page.See("[name=key][aria-invalid=true]:focus")
	page.Look("setup-refused")
	page.Fill("[name=key]", key)
	page.Key("Enter")
	page.See("[name=workspaceId][aria-invalid=true]:focus")
	page.Look("setup-workspace")
	page.Fill("[name=workspaceId]", "wrkspc_01")
	page.Key("Enter")
	page.See("text=Connected to anthropic/")
	say(page, "Hello")
	page.See("role=log >> text=Pleased to meet you.")
}
