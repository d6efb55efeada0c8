package mcp

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const moreRights = "it wants more rights than its sign-in gave"

// sendSignedIn sends a request with the account's token. A server that answers 401 has not acted on the request, so it is
// sent once more if a newer token can be had. The request's delivery records a refusal that a sign-in would end.
//
// Tokens are renewed under ctx, since the request's own context would count the authority's connection as the server's.
func (a *account) sendSignedIn(ctx context.Context, base http.RoundTripper, req *http.Request) (*http.Response, error) {
	sent := deliveryOf(ctx)
	token, err := a.token(ctx, "")
	if err != nil {
		sent.refusal.Store(&err)
		return nil, err
	}
	resp, err := base.RoundTrip(withToken(req, token))
	if err != nil {
		return nil, err
	}
	var refusal error
	if resp.StatusCode == http.StatusUnauthorized && token != "" {
		var newer string
		if newer, refusal = a.token(ctx, token); newer != "" && newer != token {
			_ = resp.Body.Close() // nothing in it matters
			if resp, err = base.RoundTrip(withToken(req, newer)); err != nil {
				return nil, err
			}
		}
	}
	switch challenge := bearerChallenge(resp); {
	case resp.StatusCode == http.StatusUnauthorized && challenge == nil && token == "":
		refusal = a.refusal("it answered HTTP 401, so it wants a key in its headers, or else a sign-in")
	case resp.StatusCode == http.StatusUnauthorized:
		g, _ := a.load()
		refusal = cmp.Or(refusal, a.refusal(g.whyRefused()))
	case resp.StatusCode == http.StatusForbidden && challenge["error"] == "insufficient_scope":
		refusal = cmp.Or(a.noteMissingScopes(ctx, strings.Fields(challenge["scope"])), a.refusal(moreRights))
	default:
		return resp, nil
	}
	sent.refusal.Store(&refusal)
	return resp, nil
}

// withToken returns a copy of req that can be sent by itself.
func withToken(req *http.Request, token string) *http.Request {
	req = req.Clone(req.Context())
	if req.GetBody != nil {
		req.Body, _ = req.GetBody() // it is in memory
	}
	if req.Header.Del("Authorization"); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return req
}

// bearerChallenge returns the parameters of a response's Bearer challenge, if it has one.
func bearerChallenge(resp *http.Response) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // A broken one says nothing.
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params
		}
	}
	return nil
}
