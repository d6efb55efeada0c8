package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"chela/internal/base/atomicfile"
	"chela/internal/base/proxy"
	"chela/internal/base/secret"
	"chela/internal/base/signin"
	"chela/internal/base/texts"
	"chela/internal/config"
)

// renewEarly is how long before its end a token is renewed, at most.
const renewEarly = time.Minute

// signInError says that a server needs `chela mcp login`.
type signInError struct{ server, why string }

func (e signInError) Error() string {
	return fmt.Sprintf("%s; run `chela mcp login %s`", e.why, texts.ShellWord(e.server))
}

func needsSignIn(err error) bool {
	_, ok := errors.AsType[signInError](err)
	return ok
}

// grant is a stored sign-in. Its zero value stands for none.
type grant struct {
	// Server is a hash of the address that it was made for. It goes to no other.
	Server       string           `json:"server"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"tokenUrl"`
	AuthStyle    oauth2.AuthStyle `json:"authStyle"`
	ClientID     string           `json:"clientId"`
	ClientSecret string           `json:"clientSecret,omitempty"`
	Scopes       []string         `json:"scopes,omitempty"`
	// MissingScopes are those that the server has asked for since. The next sign-in adds them.
	MissingScopes []string `json:"missingScopes,omitempty"`

	Access  string    `json:"accessToken"` // empty once the authority has ended the sign-in
	Refresh string    `json:"refreshToken,omitempty"`
	Issued  time.Time `json:"issued"`
	Expires time.Time `json:"expires,omitzero"`
}

func (g *grant) take(token *oauth2.Token) {
	g.Access, g.Refresh, g.Issued, g.Expires = token.AccessToken, token.RefreshToken, time.Now(), token.Expiry
}

func (g grant) expiresWithin(d time.Duration) bool {
	return !g.Expires.IsZero() && time.Until(g.Expires) <= d
}

// account is the sign-in of one configured server. Its file is read for every request, so a sign-in, a renewal or a
// sign-out in any process holds at once in all.
type account struct {
	name, file string
	settings   config.MCPServer
	env        config.Env
	secrets    *secret.Set
	// spawn is the manager's, which waits for a renewal before chela ends. It is nil for an account that renews nothing.
	spawn func(work func()) bool
}

// SignInFiles is a glob for the files of the servers' sign-ins, in the state folder.
const SignInFiles = "mcp/*.login"

func newAccount(cfg *config.Config, name string, secrets *secret.Set) *account {
	return &account{name: name, file: cacheFile(cfg.Paths.State, name) + ".login", settings: cfg.MCP.Servers[name], env: cfg.Env, secrets: secrets}
}

// usesOAuth reports whether the server's token comes from a sign-in, and not from its headers.
func usesOAuth(s config.MCPServer) bool {
	for name := range s.Headers {
		if http.CanonicalHeaderKey(name) == "Authorization" && s.Auth != "oauth" {
			return false
		}
	}
	return s.URL != ""
}

func (a *account) refusal(why string) error { return signInError{a.name, why} }

// load returns the stored grant. One that is damaged or was made for another address counts as none.
func (a *account) load() (g grant, err error) {
	data, err := os.ReadFile(a.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return g, fmt.Errorf("its sign-in cannot be read: %w", err)
	}
	if json.Unmarshal(data, &g) != nil || g.Server != digest(a.settings.URL, 32) {
		return grant{}, nil //nolint:nilerr // a damaged sign-in counts as none, and a new one replaces it
	}
	a.secrets.Add(g.Access, g.Refresh, g.ClientSecret)
	return g, nil
}

// save writes the grant. The caller holds the file's lock.
func (a *account) save(g grant) error {
	a.secrets.Add(g.Access, g.Refresh, g.ClientSecret)
	data, err := json.Marshal(g)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(a.file), 0o700)
	}
	if err == nil {
		err = atomicfile.Write(a.file, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", signin.ErrStorage, err)
	}
	return nil
}

// token returns the access token to send, or "" if there is no sign-in and the server may not need one. It renews a token
// that is about to expire, or that is the one which the server has just rejected.
func (a *account) token(ctx context.Context, rejected string) (string, error) {
	g, err := signin.Fresh(ctx, a.file, func() (grant, bool, error) {
		g, err := a.load()
		early := min(renewEarly, g.Expires.Sub(g.Issued)/4)
		return g, g.Refresh != "" && (g.Access == rejected || g.expiresWithin(early)), err
	}, a.renewBeforeClose)
	if err != nil {
		if g, _ = a.load(); g.Access == "" || g.Access == rejected || g.expiresWithin(0) {
			return "", err
		}
	}
	if g.Access == "" && a.settings.Auth == "oauth" {
		return "", a.refusal(g.whyRefused())
	}
	return g.Access, nil
}

// whyRefused says why a server that wants a token does not get a good one from g.
func (g grant) whyRefused() string {
	if g.Server == "" {
		return "it wants a sign-in"
	}
	return "its sign-in has ended"
}

// renewBeforeClose is renew on a goroutine that the manager waits for. The caller's may be one of the SDK's, which nothing
// waits for, and to exit in mid-renewal would lose the only refresh token.
func (a *account) renewBeforeClose(ctx context.Context, old grant) (g grant, err error) {
	done := make(chan struct{})
	if !a.spawn(func() {
		defer close(done)
		g, err = a.renew(ctx, old)
	}) {
		return old, context.Canceled
	}
	<-done
	return g, err
}

// renew trades the refresh token for new tokens. If the authority refuses it for good, the tokens are dropped, so that it
// is not asked again.
func (a *account) renew(ctx context.Context, g grant) (grant, error) {
	// Unlike oauth2.Config, this lets a request carry the resource, which the protocol requires.
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}, "resource": {g.Resource}},
	}
	client := &http.Client{
		Transport:     &http.Transport{Proxy: proxy.From(a.env.Get), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	refusal, _ := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		g.take(token)
	case refusal != nil && slices.Contains([]string{"invalid_grant", "invalid_client", "unauthorized_client"}, refusal.ErrorCode):
		g.Access, g.Refresh = "", ""
	default:
		return g, fmt.Errorf("its sign-in could not be renewed: %s", texts.Line(a.secrets.Mask(err.Error()), 300))
	}
	return g, a.save(g)
}

// noteMissingScopes records the scopes that the server has asked for, for the next sign-in.
func (a *account) noteMissingScopes(ctx context.Context, scopes []string) error {
	unlock, err := signin.Lock(ctx, a.file)
	if err != nil {
		return err
	}
	defer unlock()
	g, err := a.load()
	if err != nil || g.Server == "" {
		return err
	}
	g.MissingScopes = union(g.MissingScopes, scopes)
	return a.save(g)
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// SignInProblem says why a configured server needs `chela mcp login`, or returns nil. It goes by what is stored, and asks
// no server.
func SignInProblem(cfg *config.Config, name string) error {
	a := newAccount(cfg, name, nil)
	if !usesOAuth(a.settings) {
		return nil
	}
	g, err := a.load()
	ended := g.Access == "" || g.Refresh == "" && g.expiresWithin(0)
	last := readCache(cacheFile(cfg.Paths.State, name), newEndpoint(cfg, a.settings).key)
	switch {
	case err != nil:
		return err
	case ended && (g.Server != "" || a.settings.Auth == "oauth"), last.Refused.After(g.Issued):
		return a.refusal(g.whyRefused())
	case len(g.MissingScopes) > 0:
		return a.refusal(moreRights)
	}
	return nil
}
