// Package login signs the user in to a model provider through a browser, where the provider offers that to programs
// like chela.
package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/secret"
	"chela/internal/base/signin"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/catalog"
	"chela/internal/model/credential"
	"chela/internal/model/wire"
)

// The providers that have a sign-in.
const (
	OpenAI     = "openai"
	OpenRouter = "openrouter"
)

const maxResponseSize = 8 << 20

// Find returns the id of the provider with the given name, or says why chela has no sign-in for it.
func Find(name string) (string, error) {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case OpenAI, "chatgpt", "codex", "openai-codex":
		return OpenAI, nil
	case OpenRouter:
		return OpenRouter, nil
	case "anthropic", "claude", "claude-cli":
		return "", errors.New("a Claude subscription is only for Anthropic's own apps, by its terms; give `chela onboard` an API key")
	case "google", "gemini", "google-gemini-cli", "google-antigravity":
		return "", errors.New("a Google subscription is only for Google's own apps, by its terms; give `chela onboard` a Gemini API key")
	case "amazon-bedrock", "bedrock", "aws":
		return "", errors.New("sign in to AWS with `aws sso login`, and then choose Amazon Bedrock in `chela onboard`")
	}
	return "", fmt.Errorf("there is no sign-in for %.40q; name openai or openrouter, or give `chela onboard` an API key", name)
}

// Result describes a sign-in or a sign-out. It holds no secret.
type Result struct {
	Provider string   `json:"provider"`
	Account  string   `json:"account,omitempty"`
	Models   []string `json:"models,omitempty"` // those of a plan
	Notes    []string `json:"notes,omitempty"`
}

// flow is one sign-in.
type flow struct {
	store          credential.Store
	client         *http.Client
	signInURL, api string
	user           signin.User
	notes          []string
}

// In signs the user in to a provider that Find has named, and stores the result. For OpenAI, account picks one that
// was used before, and is otherwise NewAccount or empty.
func In(ctx context.Context, cfg *config.Config, provider, account string, user signin.User) (Result, error) {
	models := catalog.New(cfg, &secret.Set{})
	f := &flow{store: models.SignInStore(), client: wire.AuxiliaryClient(cfg.Env), user: user}
	f.client.Timeout = 30 * time.Second
	f.signInURL, f.api = models.SignInAddresses(provider)
	if _, err := f.store.Profiles(); err != nil { // A damaged file must be noticed before the user signs in.
		return Result{}, err
	}
	var session credential.Session
	var err error
	if provider == OpenAI {
		session, err = f.chatGPT(ctx, account)
	} else {
		session, err = f.openRouter(ctx)
	}
	if err != nil {
		return Result{}, cmp.Or(ctx.Err(), err)
	}
	old, err := f.store.SaveSignIn(context.WithoutCancel(ctx), provider, session)
	if err != nil {
		return Result{}, fmt.Errorf("the sign-in could not be saved: %w", err)
	}
	// The same account's earlier tokens are left to expire, since revoking them might end the new ones too.
	if old != nil && old.SignIn != nil && old.SignIn.Account != session.Account {
		f.notes = append(f.notes, revoke(ctx, *old)...)
	}
	return Result{Provider: provider, Account: session.Account, Models: session.Models, Notes: f.notes}, nil
}

// Out forgets a provider's sign-in, and ends it at the provider where that is possible. It reports whether there was one.
func Out(ctx context.Context, cfg *config.Config, provider string) (_ Result, wasIn bool, err error) {
	old, err := catalog.New(cfg, &secret.Set{}).SignInStore().RemoveSignIn(ctx, provider)
	result := Result{Provider: provider}
	if err != nil || old == nil || old.SignIn == nil {
		return result, false, err
	}
	result.Account, result.Notes = old.SignIn.Account, revoke(ctx, *old)
	if provider == OpenRouter {
		result.Notes = append(result.Notes, "The key stays valid at OpenRouter until you delete it at https://openrouter.ai/keys.")
	}
	return result, true, nil
}

func revoke(ctx context.Context, old credential.Profile) (notes []string) {
	if err := old.Revoke(ctx); err != nil {
		return []string{fmt.Sprintf("OpenAI did not confirm that the sign-in of %s has ended (%v). You can disconnect chela at %s.", old.SignIn.Account, err, llm.PlanUsagePage)}
	}
	return nil
}

// addChallenge adds a PKCE challenge (RFC 7636) to a query, and returns its verifier.
func addChallenge(query url.Values) (verifier string) {
	verifier = rand.Text() + rand.Text()
	digest := sha256.Sum256([]byte(verifier))
	query.Set("code_challenge", base64.RawURLEncoding.EncodeToString(digest[:]))
	query.Set("code_challenge_method", "S256")
	return verifier
}

// call sends a GET, or a POST if there is a JSON body, and returns the JSON of a successful answer.
func (f *flow) call(ctx context.Context, address, bearer, body string) (gjson.Result, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return gjson.Result{}, err
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	return f.read(wire.Fetch(f.client, req, maxResponseSize))
}

// read returns the JSON of a successful answer. An error quotes only the fields that describe one.
func (f *flow) read(status int, body []byte, err error) (gjson.Result, error) {
	if err != nil {
		return gjson.Result{}, fmt.Errorf("%w; check the network and HTTPS_PROXY", err)
	}
	var answer gjson.Result
	if wire.IsObject(string(body)) {
		answer = gjson.ParseBytes(body)
	}
	if status == http.StatusOK && answer.Exists() {
		return answer, nil
	}
	detail := cmp.Or(answer.Get("error.message").Str, answer.Get("error").Str+answer.Get("error.code").Str+" "+answer.Get("error_description").Str)
	return gjson.Result{}, errors.New(texts.Line(f.store.Secrets.Mask(strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, detail))), 300))
}
