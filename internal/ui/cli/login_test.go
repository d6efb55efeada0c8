package cli

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakelogin"
	"chela/internal/testkit/fakemodel"
)

// screen is standard error, with a browser that opens each sign-in page that is shown there.
type screen struct {
	check.Buffer
	server *fakelogin.Server
	arrive func(address string)
}

func (b *screen) Write(text []byte) (int, error) {
	if page := regexp.MustCompile(`http\S+code_challenge\S+`).Find(text); page != nil {
		go b.arrive(b.server.Approve(string(page)))
	}
	return b.Buffer.Write(text)
}

func followRedirect(address string) {
	if resp, err := http.Get(address); err == nil {
		_ = resp.Body.Close()
	}
}

func homeWithSignIns(t *testing.T) (emptyHome, *fakelogin.Server) {
	n, server := newEmptyHome(t), fakelogin.New(t)
	check.WriteFile(t, filepath.Join(n.state, "models.json"), server.Catalogue())
	return n, server
}

// login signs in as over SSH, by pasting the address.
func (n emptyHome) login(server *fakelogin.Server, provider string) string {
	n.Helper()
	in, paste := io.Pipe()
	defer paste.Close()
	said := &screen{server: server, arrive: func(address string) { _, _ = io.WriteString(paste, address+"\r\n") }}
	if status := Main(n.Context(), &System{Env: n.env, Stdin: in, Stdout: said, Stderr: said}, []string{"login", provider}); status != 0 {
		n.Fatalf("status %d after:\n%s", status, said.String())
	}
	return said.String()
}

func TestAChatGPTPlanPaysUntilTheSignOut(t *testing.T) {
	n, server := homeWithSignIns(t)
	n.env["OPENAI_API_KEY"] = apptest.Key
	inBackground(t, n.env, "gateway", "run", "--port", "0").await(t, "gateway ready")
	check.Matches(t, n.login(server, "ChatGPT"), "Signed in to ChatGPT as ada@example.com", "openai/gpt-6.1-sol", "!plan-access")
	profiles := filepath.Join(n.state, "agents/main/agent/auth-profiles.json")
	token := gjson.Get(check.ReadFile(t, profiles), "profiles.*.refresh").Str

	check.Contains(t, n.run(0, "agent --model openai-codex/gpt-5.5 -m remember:"+token), "pong")
	check.Omits(t, string(server.Model.LastRequest().Body), token)
	used := gjson.Get(n.run(0, "usage --json"), "total")
	check.Equal(t, []int64{used.Get("output").Int(), used.Get("unpricedTokens").Int()}, []int64{11, 0})
	check.Equal(t, used.Get("cost").Raw, "0")
	check.Matches(t, n.run(0, "models status"), "using your ChatGPT plan", "the ChatGPT sign-in of ada@example.com: ready", "!OPENAI_API_KEY")
	check.Contains(t, n.run(exitUsage, "onboard --provider openai --api-key another-key"), "chela logout openai")

	server.Model.Play(fakemodel.Reply{Status: 429, Raw: `{"error":{"code":"subscription_sharing_usage_limit_exceeded"}}`})
	check.Contains(t, n.run(exitFailed, "agent -m hi"), "chatgpt.com/settings/usage")
	check.Equal(t, len(server.Model.Requests()), 2, "requests, with no retry and none on the key")

	server.With(func(s *fakelogin.State) { clear(s.Access); clear(s.Refresh) })
	check.Contains(t, n.run(exitFailed, "agent -m hi"), "the sign-in was refused", "chela login openai")
	check.WriteFile(t, profiles, regexp.MustCompile(`"expires": \d+`).ReplaceAllString(check.ReadFile(t, profiles), `"expires": 1`))
	check.Contains(t, n.run(exitFailed, "agent -m hi"), "refresh_token_reused", "chela login openai")
	check.Contains(t, n.run(exitUsage, "agent -m hi"), "has ended", "chela login openai")
	server.With(func(s *fakelogin.State) { check.Equal(t, s.Renewals, 1, "uses of a dead token") })
	check.Contains(t, n.run(0, "logout openai"), "Signed out", "charged to the key in OPENAI_API_KEY")
	check.Contains(t, n.run(0, "logout openai"), "not signed in")
}

func TestOpenRouterGivesAKey(t *testing.T) {
	n, server := homeWithSignIns(t)
	check.Matches(t, n.login(server, "openrouter"), "The model is openrouter/", "!sk-or-")
	check.Contains(t, n.run(0, "agent -m hi"), "pong")
	server.With(func(s *fakelogin.State) { clear(s.Access) })
	check.Contains(t, n.run(exitFailed, "agent -m hi"), "chela login openrouter")
	check.Contains(t, n.run(0, "logout openrouter"), "openrouter.ai/keys")
}

func TestNoSignInIsOfferedThatAProviderForbids(t *testing.T) {
	n := newEmptyHome(t)
	check.Contains(t, n.run(exitUsage, "login claude"), "Anthropic's own apps")
	check.Contains(t, n.run(exitUsage, "login gemini"), "Google's own apps")
	n.wantNoState()
	n.env["ANTHROPIC_API_KEY"], n.env["ANTHROPIC_OAUTH_TOKEN"] = apptest.Key, "sk-ant-oat01-unused"
	doctor := inBackground(t, n.env, "doctor")
	doctor.await(t, "ANTHROPIC_OAUTH_TOKEN: Anthropic's terms")
	check.Omits(t, doctor.String(), "oat01")
}

// typist answers each question when it is asked, and leaves the sign-in to the browser.
type typist struct {
	screen
	keys    io.Writer
	answers []string
}

func (p *typist) Write(text []byte) (int, error) {
	if string(text[max(len(text)-2, 0):]) == ": " && !strings.HasPrefix(string(text), "Waiting") && len(p.answers) > 0 {
		_, _ = io.WriteString(p.keys, p.answers[0]+"\n")
		p.answers = p.answers[1:]
	}
	return p.screen.Write(text)
}

func TestSetUpGoesOnAfterTheBrowserHasAnswered(t *testing.T) {
	n, server := homeWithSignIns(t)
	in, keys, err := os.Pipe()
	check.Must(t, err)
	defer in.Close()
	defer keys.Close()
	user := &typist{screen{server: server, arrive: followRedirect}, keys, []string{"openai", "1", "2"}}
	o := (&System{Env: n.env, Stdin: in, Stdout: user, Stderr: user}).newOnboarding()
	check.Must(t, o.gatherAndSave(t.Context(), false, o.askModel))
	check.Contains(t, user.String(), "Continue with ChatGPT", "It answers.")
	check.Equal(t, o.done.Model, "openai/gpt-6-luna")
}

func TestBedrockIsSetUpWithAccessKeys(t *testing.T) {
	n, server := newEmptyHome(t), fakemodel.New(t)
	n.env["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"], n.env["AWS_ACCESS_KEY_ID"], n.env["AWS_SECRET_ACCESS_KEY"] = server.URL, "AKID", fakemodel.AWSSecret
	check.Contains(t, n.answer(0, welcomed, "bedrock", "Frankfurt", "EU-central-1", "", "us.anthropic.claude-opus-4-6-v1:0", ""), "no AWS region", "Enter uses AWS_ACCESS_KEY_ID")
	check.Contains(t, n.run(0, "agent -m hi"), "pong")
	sent := server.LastRequest()
	check.Equal(t, []any{sent.Key, sent.Get("system.1.cachePoint").Exists()}, []any{"AKID eu-central-1 bedrock", true})
}

func TestAzureIsSetUpWithADeployment(t *testing.T) {
	n := newEmptyHome(t)
	check.Contains(t, n.answer(0, welcomed, "azure", n.model.URL+"/", apptest.Key, "prod", "gpt-5.5", ""), "The name of your deployment")
	check.Contains(t, n.run(0, "agent -m hi"), "pong from prod")
	check.Equal(t, n.model.LastRequest().Header.Get("Api-Key"), apptest.Key)
	check.Contains(t, n.run(0, "models status"), "$5 in")
}
