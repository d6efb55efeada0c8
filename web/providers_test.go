package web_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakelogin"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

func startWithSignIns(t *testing.T) (*webtest.Rig, *fakelogin.Server) {
	r, server := startWithNoModel(t), fakelogin.New(t)
	server.Model.Script(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Text: "On the plan."} })
	check.WriteFile(t, filepath.Join(r.State, "models.json"), server.Catalogue())
	r.Restart()
	return r, server
}

func signInAddress(page *webtest.Page) string {
	return page.Do(`return page.getByRole("link", {name: "Open the sign-in page"}).getAttribute("href")`).String()
}

func TestSetUpSignsInToChatGPTByAPastedAddress(t *testing.T) {
	r, server := startWithSignIns(t)
	page := r.Visit("")
	page.Click("role=radio[name='OpenAI']")
	page.Look("setup-sign-in")
	page.Press("Continue with ChatGPT")
	abandoned := server.Approve(signInAddress(page))
	page.Press("Close")
	page.Press("Continue with ChatGPT")
	ended := server.Approve(signInAddress(page))
	page.Fill("dialog input", abandoned)
	page.Key("Enter")
	page.See("dialog >> text=belongs to another sign-in")
	page.Look("setup-paste")
	page.Fill("dialog input", ended)
	page.Key("Enter")
	page.See("text=You are signed in to ChatGPT")
	check.Equal(t, page.Count("[name=key]"), 0)
	page.Look("setup-signed-in")
	page.Press("Check and start chatting")
	say(page, "Hello")
	page.See("role=log >> text=On the plan.")

	page.Go("#/setup")
	page.Press("Sign out")
	page.See("[name=key][required]")
	server.With(func(s *fakelogin.State) { check.Equal(t, len(s.Refresh), 0, "tokens that are still valid") })
}

func TestASignInEndsByTheBrowsersOwnReturn(t *testing.T) {
	r, server := startWithSignIns(t)
	page := r.Visit("")
	page.Click("role=radio[name='OpenRouter']")
	page.Press("Sign in with OpenRouter")
	visit, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.Approve(signInAddress(page)), nil)
	r.Must(err)
	answer, err := http.DefaultClient.Do(visit)
	r.Must(err)
	r.Must(answer.Body.Close())
	page.See("text=You are signed in to OpenRouter")
	page.Gone("dialog")
}

func TestSetUpAsksForBedrocksRegionAndAzuresDeployment(t *testing.T) {
	r := startWithNoModel(t)
	r.Env["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"], r.Env["PATH"] = r.Model.URL, t.TempDir() // so that no AWS CLI is found
	r.Restart()
	r.Model.Script(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Text: "OK"} })
	page := r.Visit("")
	page.Do(`await page.getByLabel("More providers").selectOption("amazon-bedrock")`)
	page.Fill("[name=key]", "bedrock-key-0123456789")
	page.Fill("[name=region]", "Frankfurt")
	page.Key("Enter")
	page.See("[name=region][aria-invalid=true]:focus")
	page.Look("setup-bedrock")
	page.Fill("[name=region]", "EU-Central-1")
	page.Key("Enter")
	page.See(box)
	check.Equal(t, r.App.Config().Models.Providers["amazon-bedrock"].Region, "eu-central-1")

	page.Go("#/setup")
	page.Do(`await page.getByLabel("More providers").selectOption("azure-openai-responses")`)
	page.Fill("[name=baseUrl]", r.Model.URL+"/openai/v1")
	page.Fill("[name=key]", "azure-key-0123456789")
	page.Fill("[name=model]", "prod")
	page.Fill("[name=deployedModel]", "gpt-5.5")
	page.Look("setup-azure")
	page.Key("Enter")
	page.See(box)
	model := r.App.Snapshot().Models.Inspect(t.Context(), r.App.Config().DefaultAgent(), "").Model
	if model.Ref() != "azure-openai-responses/prod" || model.Price.Free() {
		t.Errorf("the model is %s, at %+v", model.Ref(), model.Price)
	}
}
