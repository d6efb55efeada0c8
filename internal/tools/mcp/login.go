package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"chela/internal/base/errs"
	"chela/internal/base/nethost"
	"chela/internal/base/proxy"
	"chela/internal/base/secret"
	"chela/internal/base/signin"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/host/egress"
)

// loginTimeout limits each request of a sign-in.
const loginTimeout = 30 * time.Second

func accountOf(cfg *config.Config, name string) (*account, error) {
	if _, ok := cfg.MCP.Servers[name]; !ok {
		names := slices.Sorted(maps.Keys(cfg.MCP.Servers))
		if len(names) == 0 {
			return nil, errs.Invalid("no MCP servers are configured; add one with `chela config set mcp.servers.NAME.url ADDRESS`")
		}
		return nil, errs.Invalid("there is no MCP server %q; the config has %s", name, texts.List(names, "and"))
	}
	secrets := &secret.Set{}
	secrets.Add(cfg.Secrets...)
	return newAccount(cfg, name, secrets), nil
}

// Logout deletes a server's stored sign-in, and reports whether it had one. The server may have left the config.
func Logout(ctx context.Context, cfg *config.Config, name string) (bool, error) {
	file := newAccount(cfg, name, nil).file
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		_, err = accountOf(cfg, name)
		return false, err
	}
	unlock, err := signin.Lock(ctx, file) // A renewal in progress must not write the file again.
	if err != nil {
		return false, err
	}
	defer unlock()
	return true, os.Remove(file)
}

// Login has the user sign in to a configured server in a browser, and stores the tokens. An earlier sign-in stays until
// this one has succeeded.
func Login(ctx context.Context, cfg *config.Config, name string, user signin.User) error {
	a, err := accountOf(cfg, name)
	if err != nil {
		return err
	}
	address, _ := url.Parse(a.settings.URL) // Problem reports a bad one.
	switch problem := a.settings.Problem(); {
	case problem != "":
		return errs.Invalid("mcp.servers.%s %s", name, problem)
	case a.settings.URL == "":
		return errs.Invalid("%s is a program on this machine, and has no sign-in; give it a key in its env", name)
	case !usesOAuth(a.settings):
		return errs.Invalid("%s has an Authorization header; remove that, or set its auth to oauth", name)
	case address.Scheme != "https" && !nethost.IsLoopback(address.Hostname()):
		return errs.Invalid("%s's url is not https://, so its token would travel unencrypted", name)
	}
	g, err := a.authorize(ctx, address, user)
	if err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("could not sign in to %s: %s", name, texts.Line(redact(err, a.settings.URL, a.secrets).Error(), 600))
	}
	unlock, err := signin.Lock(ctx, a.file)
	if err != nil {
		return err
	}
	defer unlock()
	return a.save(g)
}

// authorize runs the SDK's flow: discovery, registration, the browser, and the exchange of the code.
func (a *account) authorize(ctx context.Context, address *url.URL, user signin.User) (grant, error) {
	earlier, err := a.load()
	if err != nil {
		return grant{}, err
	}
	client, challenge, err := a.probe(ctx)
	if err != nil {
		return grant{}, err
	}
	callback, err := listenForCode(a.settings.OAuth.RedirectURL)
	if err != nil {
		return grant{}, err
	}
	defer callback.Close()

	g, flow := grant{Server: digest(a.settings.URL, 32)}, a.registration(callback.URL)
	flow.Client, flow.RequestRefreshToken, flow.AcceptUnadvertisedIss = client, true, true
	flow.ScopeFilter = func(offered []string) []string {
		if own := strings.Fields(a.settings.OAuth.Scope); len(own) > 0 {
			return union(own, earlier.MissingScopes)
		}
		return union(offered, earlier.Scopes, earlier.MissingScopes)
	}
	flow.AuthorizationCodeFetcher = func(ctx context.Context, page *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		if asked, err := url.Parse(page.URL); err == nil {
			g.Resource = asked.Query().Get("resource")
		}
		answer, err := callback.Await(ctx, page.URL, user)
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, err
	}
	flow.NewTokenSource = func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		g.ClientID, g.ClientSecret, g.Scopes, g.TokenURL, g.AuthStyle = c.ClientID, c.ClientSecret, c.Scopes, c.Endpoint.TokenURL, c.Endpoint.AuthStyle
		g.take(token)
		return oauth2.StaticTokenSource(token), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(flow)
	if err == nil {
		err = handler.Authorize(ctx, &http.Request{URL: resourceOf(ctx, client, address, challenge)}, challenge)
	}
	if err != nil && strings.Contains(err.Error(), "regist") && flow.PreregisteredClient == nil {
		err = fmt.Errorf("%w; if it takes a key instead, put that in its headers, and if you registered an app there, set its oauth.clientId", err)
	}
	return g, err
}

// registration returns the ways in which chela can make itself known to the authority.
func (a *account) registration(redirect string) *auth.AuthorizationCodeHandlerConfig {
	settings := a.settings.OAuth
	flow := &auth.AuthorizationCodeHandlerConfig{RedirectURL: redirect, DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
		Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "chela", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none", Scope: settings.Scope,
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		},
	}}
	if settings.ClientMetadataURL != "" {
		flow.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: settings.ClientMetadataURL}
	}
	if settings.ClientID != "" {
		flow.PreregisteredClient = &oauthex.ClientCredentials{ClientID: settings.ClientID}
		if settings.ClientSecret != "" {
			flow.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: settings.ClientSecret}
		}
	}
	return flow
}

// listenForCode opens the callback at the configured address, or at a free port. An address that is not on this machine
// can only be pasted.
func listenForCode(configured string) (*signin.Callback, error) {
	if configured == "" {
		return signin.Listen(0, "/callback")
	}
	address, err := url.Parse(configured)
	if err != nil || address.Host == "" {
		return nil, errors.New("its oauth.redirectUrl must look like http://127.0.0.1:8989/callback")
	}
	port := 0
	if nethost.IsLoopback(address.Hostname()) {
		port, _ = strconv.Atoi(address.Port())
	}
	callback, err := signin.Listen(port, cmp.Or(address.Path, "/"))
	if err == nil {
		callback.URL = configured
	}
	return callback, err
}

// probe asks the server without a token, for the challenge that says where to sign in. It also returns the client for the
// rest of the sign-in.
func (a *account) probe(ctx context.Context) (*http.Client, *http.Response, error) {
	transport := &http.Transport{Proxy: proxy.From(a.env.Get), DisableKeepAlives: true}
	client := &http.Client{Transport: transport, Timeout: loginTimeout}
	var peer netip.AddrPort
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
		peer, _ = netip.ParseAddrPort(c.Conn.RemoteAddr().String())
	}})
	var header http.Header
	for _, try := range [][2]string{{http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"ping"}`}, {http.MethodGet, ""}} { // SSE servers take no POST here.
		req, err := http.NewRequestWithContext(ctx, try[0], a.settings.URL, strings.NewReader(try[1]))
		if err != nil {
			return nil, nil, err
		}
		for name, value := range a.settings.Headers {
			req.Header.Set(name, value)
		}
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		limited, cancel := context.WithTimeout(ctx, loginTimeout)
		resp, err := transport.RoundTrip(withToken(req.WithContext(limited), "")) // The headers follow no redirect.
		if cancel(); err != nil {
			return nil, nil, err
		}
		if _ = resp.Body.Close(); resp.StatusCode == http.StatusUnauthorized {
			header = resp.Header
			break
		}
	}
	// With its own dialer, the SDK keeps a server from pointing it at the user's private network. A server that is in that
	// network will have its authority there too.
	if !egress.IsPublic(peer.Addr()) {
		transport = transport.Clone()
		transport.DialContext, client.Transport = (&net.Dialer{}).DialContext, transport
	}
	// Some servers ask for a token only when a tool is called. Discovery then starts at the well-known addresses.
	return client, &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody}, nil
}

// resourceOf returns the name by which the server's authority knows it. The SDK needs it exactly as the server's metadata
// has it, which may be the address without its query or the end of its path. It is never on another host.
func resourceOf(ctx context.Context, client *http.Client, address *url.URL, challenge *http.Response) *url.URL {
	plain := &url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path} // The rest may hold a key.
	onServer := func(u *url.URL) bool { return u.Scheme == address.Scheme && strings.EqualFold(u.Host, address.Host) }
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, bearerChallenge(challenge)["resource_metadata"], nil)
	if err != nil || !onServer(req.URL) {
		return plain
	}
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := direct.Do(req)
	if err != nil {
		return plain
	}
	defer resp.Body.Close()
	var metadata oauthex.ProtectedResourceMetadata
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&metadata) // The SDK reads it again, and judges it.
	if named, err := url.Parse(metadata.Resource); err == nil && onServer(named) && strings.HasPrefix(address.Path+"/", strings.TrimSuffix(named.Path, "/")+"/") {
		return named
	}
	return plain
}
