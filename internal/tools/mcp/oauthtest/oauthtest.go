// Package oauthtest puts a strict OAuth authority in front of an MCP server, for tests. It follows the protocol's
// authorization chapter of 2025-11-25, and lets each refresh token be used once.
package oauthtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"chela/internal/testkit/check"
)

// State is what a test can see and change of an Authority.
type State struct {
	Access, Refresh string // the only tokens that are valid
	Scopes          []string
	NeededScope     string
	ExpiresIn       int // seconds
	Renewals        int
	Down            bool // the token endpoint answers 503
	// Clients maps each registered client to its redirect URI.
	Clients map[string]string
	Closed  bool // it registers no clients
	// OnRenewal, if set, runs when a refresh token has been spent, before the answer is sent.
	OnRenewal func()
}

// Authority is an MCP server and its authorization server.
type Authority struct {
	// URL is the MCP server's address.
	URL string

	origin string
	mu     sync.Mutex
	state  State
	codes  map[string]url.Values
}

// Protect serves next to the holders of a valid token.
func Protect(t testing.TB, next http.Handler) *Authority {
	a := &Authority{state: State{ExpiresIn: 3600, NeededScope: "read", Clients: map[string]string{}}, codes: map[string]url.Values{}}
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) (int, any){
		"GET /resource": a.resource, "GET /.well-known/oauth-authorization-server/auth": a.metadata,
		"POST /auth/register": a.register, "GET /auth/authorize": a.authorize, "POST /auth/token": a.token,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			a.mu.Lock()
			defer a.mu.Unlock()
			status, body := answer(r)
			if status == http.StatusFound {
				http.Redirect(w, r, fmt.Sprint(body), status)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		switch s := a.Change(nil); {
		case s.Access == "" || r.Header.Get("Authorization") != "Bearer "+s.Access:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/resource"`, a.origin))
			w.WriteHeader(http.StatusUnauthorized)
		case !slices.Contains(s.Scopes, s.NeededScope):
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, s.NeededScope))
			w.WriteHeader(http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
	a.origin = check.Serve(t, mux).URL
	a.URL = a.origin + "/mcp"
	return a
}

// Change applies change, unless it is nil, and returns the state.
func (a *Authority) Change(change func(*State)) State {
	a.mu.Lock()
	defer a.mu.Unlock()
	if change != nil {
		change(&a.state)
	}
	return a.state
}

type object = map[string]any

func refuse(code string) (int, any) { return http.StatusBadRequest, object{"error": code} }

// resource names the whole origin, as many servers do.
func (a *Authority) resource(*http.Request) (int, any) {
	return http.StatusOK, object{"resource": a.origin + "/", "authorization_servers": []string{a.origin + "/auth"}, "scopes_supported": []string{"read"}}
}

func (a *Authority) metadata(*http.Request) (int, any) {
	issuer := a.origin + "/auth"
	metadata := object{"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token",
		"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		"token_endpoint_auth_methods_supported": []string{"none", "client_secret_post"}}
	if !a.state.Closed {
		metadata["registration_endpoint"] = issuer + "/register"
	}
	return http.StatusOK, metadata
}

func (a *Authority) register(r *http.Request) (int, any) {
	var client struct {
		Redirects []string `json:"redirect_uris"`
		Grants    []string `json:"grant_types"`
	}
	if json.NewDecoder(r.Body).Decode(&client) != nil || len(client.Redirects) != 1 || !slices.Contains(client.Grants, "refresh_token") {
		return refuse("invalid_client_metadata")
	}
	id := rand.Text()
	a.state.Clients[id] = client.Redirects[0]
	return http.StatusCreated, object{"client_id": id, "redirect_uris": client.Redirects, "token_endpoint_auth_method": "none"}
}

func (a *Authority) authorize(r *http.Request) (int, any) {
	q, code := r.URL.Query(), rand.Text()
	if q.Get("redirect_uri") != a.state.Clients[q.Get("client_id")] || q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256" {
		return refuse("invalid_request")
	}
	a.codes[code] = q
	return http.StatusFound, q.Get("redirect_uri") + "?" + url.Values{"code": {code}, "state": {q.Get("state")}}.Encode()
}

func (a *Authority) token(r *http.Request) (int, any) {
	s, form := &a.state, r.PostFormValue
	asked := a.codes[form("code")]
	delete(a.codes, form("code"))
	switch grant := form("grant_type"); {
	case s.Down:
		return http.StatusServiceUnavailable, object{"error": "temporarily_unavailable"}
	case s.Clients[form("client_id")] == "":
		return refuse("invalid_client")
	case form("resource") != a.origin+"/":
		return refuse("invalid_target")
	case grant == "authorization_code" && form("redirect_uri") == asked.Get("redirect_uri") &&
		oauth2.S256ChallengeFromVerifier(form("code_verifier")) == asked.Get("code_challenge"):
		s.Scopes = strings.Fields(asked.Get("scope"))
	case grant == "refresh_token" && s.Refresh != "" && form("refresh_token") == s.Refresh:
		if s.Renewals++; s.OnRenewal != nil {
			s.OnRenewal()
		}
	default: // An authority takes a reused token for a stolen one, and ends the sign-in.
		s.Access, s.Refresh = "", ""
		return refuse("invalid_grant")
	}
	s.Access, s.Refresh = "access-"+rand.Text(), "refresh-"+rand.Text()
	return http.StatusOK, object{"access_token": s.Access, "refresh_token": s.Refresh, "token_type": "Bearer", "expires_in": s.ExpiresIn}
}

// Browser is a signin.User who agrees to everything.
type Browser struct {
	// Elsewhere keeps it from the callback, as over SSH, so that the user pastes the address at which it ended.
	Elsewhere bool
	ended     string
}

// Visit opens the sign-in page.
func (b *Browser) Visit(address string) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	if b.Elsewhere {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	if resp, err := client.Get(address); err == nil {
		b.ended = resp.Header.Get("Location")
		_ = resp.Body.Close()
	}
}

// Paste gives the address at which the browser ended, once.
func (b *Browser) Paste(_ context.Context, problem error) (string, error) {
	if b.ended == "" || problem != nil {
		return "", errors.New("there is nothing to paste")
	}
	return b.ended, nil
}
