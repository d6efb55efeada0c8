// Package fakelogin is a strict fake of OpenAI's and OpenRouter's sign-ins, written from their documents. It shares no
// code with the client.
package fakelogin

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const allScopes = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"

type object = map[string]any

// State is what a test can set and read.
type State struct {
	Email    string // who is signed in to the browser
	Scope    string // what they grant
	Lifetime int    // of an access token, in seconds
	Claims   object // these replace an ID token's own
	Forged   bool   // ID tokens have a wrong signature
	Down     bool   // the token and revocation endpoints answer 503

	Pages    []url.Values      // the query of each visit to the sign-in page
	Renewals int               // requests with a refresh token
	Access   map[string]bool   // valid access tokens and API keys
	Refresh  map[string]string // valid refresh tokens, with their clients
}

// Server is both providers. Requests with a valid credential reach Model.
type Server struct {
	URL   string
	Model *fakemodel.Server

	t       testing.TB
	key     *rsa.PrivateKey
	mu      sync.Mutex
	state   State
	clients map[string]string // each issued client's user
	codes   map[string]url.Values
}

// New starts a server that closes with the test, and fails the test if a request breaks the documented rules.
func New(t testing.TB) *Server {
	key, err := rsa.GenerateKey(rand.Reader, 1024) //nolint:gosec // A small key is quick to make.
	check.Must(t, err)
	s := &Server{t: t, key: key, Model: fakemodel.New(t, fakemodel.Plan), clients: map[string]string{}, codes: map[string]url.Values{}}
	s.state = State{Email: "ada@example.com", Scope: allScopes, Lifetime: 3600, Access: map[string]bool{}, Refresh: map[string]string{}}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*http.Request) (int, any){
		"GET /.well-known/openid-configuration": s.discovery, "GET /.well-known/jwks.json": s.keys, "GET /v1/models": s.models,
		"GET /api/accounts/authorize": s.authorize, "POST /api/accounts/oauth/token": s.token, "POST /api/accounts/oauth/revoke": s.revoke,
		"GET /auth": s.routerPage, "POST /v1/auth/keys": s.routerKey,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			status, answer := handle(r)
			if to, ok := answer.(string); ok {
				w.Header().Set("Location", to)
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(answer) // The client notices a failure.
		})
	}
	model, _ := url.Parse(s.Model.URL) // It is a test server's address.
	mux.HandleFunc("POST /v1/", func(w http.ResponseWriter, r *http.Request) {
		valid := false
		if s.With(func(state *State) { valid = state.Access[bearer(r)] }); !valid {
			http.Error(w, `{"detail":"Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(model).ServeHTTP(w, r)
	})
	s.URL = check.Serve(t, mux).URL
	return s
}

// With reads or changes the state.
func (s *Server) With(do func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do(&s.state)
}

// Catalogue returns a models.json that points both providers at the server.
func (s *Server) Catalogue() string {
	return fmt.Sprintf(`{providers: {openai: {baseUrl: "%s/v1", signInUrl: %[1]q}, openrouter: {baseUrl: "%[1]s/v1", signInUrl: "%[1]s/auth"}}}`, s.URL)
}

// Approve does what the user does on a sign-in page, and returns the address that the browser is sent to.
func (s *Server) Approve(page string) string {
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Get(s.URL + strings.TrimPrefix(page, s.URL)) //nolint:noctx // The server is the test's own.
	if err != nil {
		s.t.Error(err)
		return ""
	}
	defer resp.Body.Close()
	return resp.Header.Get("Location")
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func (s *Server) refuse(r *http.Request) (int, any) {
	s.t.Errorf("a real provider would have refused %s %v", r.URL, r.PostForm)
	return http.StatusBadRequest, object{"error": "invalid_request"}
}

func (s *Server) discovery(*http.Request) (int, any) {
	return http.StatusOK, object{
		"issuer": s.URL, "authorization_endpoint": s.URL + "/api/accounts/authorize", "token_endpoint": s.URL + "/api/accounts/oauth/token",
		"revocation_endpoint": s.URL + "/api/accounts/oauth/revoke", "jwks_uri": s.URL + "/.well-known/jwks.json",
	}
}

func (s *Server) keys(*http.Request) (int, any) {
	return http.StatusOK, object{"keys": []object{{"kty": "RSA", "kid": "1", "n": encode(s.key.N.Bytes()), "e": "AQAB"}}}
}

func (s *Server) models(r *http.Request) (int, any) {
	if !s.state.Access[bearer(r)] {
		return http.StatusUnauthorized, object{"detail": "Unauthorized"}
	}
	return http.StatusOK, object{"models": []object{
		{"slug": "internal", "visibility": "hide"}, {"slug": "gpt-6.1-sol", "visibility": "list"}, {"slug": "gpt-6-luna", "visibility": "list"},
	}}
}

func (s *Server) authorize(r *http.Request) (int, any) {
	q := r.URL.Query()
	s.state.Pages = append(s.state.Pages, r.URL.Query())
	isNew := q.Get("client_id") == "dynamic_agent_client"
	if !regexp.MustCompile(`^http://127\.0\.0\.1:\d+/auth/callback$`).MatchString(q.Get("redirect_uri")) ||
		!regexp.MustCompile(`^urn:uuid:[-0-9a-f]{14}4[-0-9a-f]{21}$`).MatchString(q.Get("ext_agent_host_id")) ||
		isNew != q.Has("agent_name_hint") || !isNew && s.clients[q.Get("client_id")] == "" || q.Get("response_type") != "code" || q.Get("scope") != allScopes ||
		q.Get("resource") != s.URL+"/v1" || q.Get("state") == "" || q.Get("nonce") == "" || q.Get("code_challenge_method") != "S256" {
		return s.refuse(r)
	}
	back := url.Values{"code": {rand.Text()}, "state": q["state"]}
	if isNew {
		q.Set("client_id", "oaiapp_"+rand.Text())
		back["client_id"], s.clients[q.Get("client_id")] = q["client_id"], s.state.Email
	}
	s.codes[back.Get("code")] = q
	return http.StatusFound, q.Get("redirect_uri") + "?" + back.Encode()
}

// redeem returns the query that a code was issued for, once, and only for the right verifier.
func (s *Server) redeem(code, verifier string) url.Values {
	q, digest := s.codes[code], sha256.Sum256([]byte(verifier))
	if delete(s.codes, code); len(verifier) < 43 || q.Get("code_challenge") != encode(digest[:]) {
		return nil
	}
	return q
}

func (s *Server) token(r *http.Request) (int, any) {
	form, answer := r.PostFormValue, object{"token_type": "Bearer", "expires_in": s.state.Lifetime, "scope": s.state.Scope}
	switch {
	case form("resource") != s.URL+"/v1" || s.clients[form("client_id")] == "" || form("client_secret")+form("scope") != "":
		return s.refuse(r)
	case s.state.Down:
		return http.StatusServiceUnavailable, object{}
	case form("grant_type") == "refresh_token":
		if s.state.Renewals++; s.state.Refresh[form("refresh_token")] != form("client_id") {
			return http.StatusUnauthorized, object{"error": object{"code": "refresh_token_reused"}}
		}
		delete(s.state.Refresh, form("refresh_token"))
	default:
		q := s.redeem(form("code"), form("code_verifier"))
		if form("grant_type") != "authorization_code" || q.Get("client_id") != form("client_id") || q.Get("redirect_uri") != form("redirect_uri") {
			return s.refuse(r)
		}
		answer["id_token"] = s.idToken(q)
	}
	access, refresh := "plan-access-"+rand.Text(), "plan-refresh-"+rand.Text()
	s.state.Access[access], s.state.Refresh[refresh] = true, form("client_id")
	answer["access_token"], answer["refresh_token"] = access, refresh
	return http.StatusOK, answer
}

func (s *Server) idToken(q url.Values) string {
	claims := object{"iss": s.URL, "aud": q["client_id"], "sub": "user-" + s.state.Email, "email": s.state.Email, "nonce": q.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, s.state.Claims)
	payload, _ := json.Marshal(claims) // Strings and numbers cannot fail.
	text := encode([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + encode(payload)
	digest := sha256.Sum256([]byte(text))
	if s.state.Forged {
		digest[0]++
	}
	signature, _ := rsa.SignPKCS1v15(nil, s.key, crypto.SHA256, digest[:]) // A failure shows as a wrong signature.
	return text + "." + encode(signature)
}

func (s *Server) revoke(r *http.Request) (int, any) {
	if r.PostFormValue("token_type_hint") != "refresh_token" || s.clients[r.PostFormValue("client_id")] == "" {
		return s.refuse(r)
	} else if s.state.Down {
		return http.StatusServiceUnavailable, object{}
	}
	delete(s.state.Refresh, r.PostFormValue("token"))
	return http.StatusOK, nil
}

func (s *Server) routerPage(r *http.Request) (int, any) {
	q, code := r.URL.Query(), rand.Text()
	if !strings.HasPrefix(q.Get("callback_url"), "http://localhost:") || q.Get("code_challenge_method") != "S256" {
		return s.refuse(r)
	}
	s.codes[code] = q
	return http.StatusFound, q.Get("callback_url") + "?code=" + code
}

func (s *Server) routerKey(r *http.Request) (int, any) {
	var body map[string]string
	if json.NewDecoder(r.Body).Decode(&body) != nil || r.Header.Get("Content-Type") != "application/json" ||
		body["code_challenge_method"] != "S256" || s.redeem(body["code"], body["code_verifier"]) == nil {
		return s.refuse(r)
	}
	key := "sk-or-v1-" + rand.Text()
	s.state.Access[key] = true
	return http.StatusOK, object{"key": key}
}
