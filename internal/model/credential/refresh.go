package credential

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/atomicfile"
	"chela/internal/base/secret"
	"chela/internal/base/signin"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

const (
	maxResponseSize = 1 << 20
	defaultLifetime = time.Hour // for a server that does not say
)

// Endpoint is where a provider's OAuth tokens are renewed. The zero Endpoint renews nothing.
type Endpoint struct {
	TokenURL     string
	ClientID     string // a profile's own clientId comes first
	ClientSecret string
}

// grant is a token server's answer.
type grant struct {
	access, refresh string
	expires         time.Time
	dead            bool // the refresh token will never work again
}

// token returns a profile's secret, renewing it if needed.
func (s Store) token(ctx context.Context, id string, endpoint Endpoint) (string, error) {
	load := func() (Profile, bool, error) { return s.current(id, endpoint) }
	p, err := signin.Fresh(ctx, s.Path, load, func(ctx context.Context, p Profile) (Profile, error) {
		g, err := p.exchange(ctx, endpoint)
		if g.dead && p.SignIn != nil {
			_ = s.update(id, map[string]any{"access": "", "refresh": ""}) // If this fails, the next request is refused in the same way.
		}
		if err != nil {
			return Profile{}, err
		}
		s.Secrets.Add(g.access, g.refresh)
		if err := s.update(id, map[string]any{"access": g.access, "refresh": g.refresh, "expires": g.expires.UnixMilli()}); err != nil {
			return Profile{}, profileError(llm.Auth, id, "was renewed but could not be saved: %v; sign in again", err)
		}
		return Profile{secret: g.access}, nil
	})
	if errors.Is(err, signin.ErrStorage) {
		return "", profileError(llm.Transient, id, "was not renewed, as %v", err)
	}
	return p.secret, err
}

// current rereads a profile, and says whether it must be renewed before use.
func (s Store) current(id string, endpoint Endpoint) (p Profile, renew bool, err error) {
	profiles, err := s.Profiles()
	if err != nil {
		return Profile{}, false, profileError(llm.Auth, id, "could not be read: %v", err)
	}
	for _, p := range profiles {
		if p.ID != id {
			continue
		}
		status := p.Status(endpoint)
		if !status.Usable() && p.SignIn != nil {
			return Profile{}, false, profileError(llm.Auth, id, "has ended")
		} else if !status.Usable() {
			return Profile{}, false, profileError(llm.Auth, id, "is %s: %s", status.State, status.Detail)
		}
		return p, status.State == Renewable, nil
	}
	return Profile{}, false, profileError(llm.Auth, id, "is no longer in %s", s.Path)
}

// update sets fields of one profile.
func (s Store) update(id string, fields map[string]any) error {
	return s.rewrite(func(profiles map[string]json.RawMessage) error {
		var profile map[string]json.RawMessage
		if json.Unmarshal(profiles[id], &profile) != nil || profile == nil {
			return fmt.Errorf("%s changed meanwhile", s.Path)
		}
		// Marshalling cannot fail: these are strings, numbers and JSON that was just parsed.
		for name, value := range fields {
			profile[name], _ = json.Marshal(value)
		}
		profiles[id], _ = json.Marshal(profile)
		return nil
	})
}

// rewrite changes the profiles, and keeps every other value in the file. The caller holds the file's lock.
func (s Store) rewrite(change func(profiles map[string]json.RawMessage) error) error {
	data, err := s.read()
	if err != nil {
		return err
	}
	top, profiles := map[string]json.RawMessage{"version": []byte("1")}, map[string]json.RawMessage{}
	if data != nil && (json.Unmarshal(data, &top) != nil || top == nil || top["profiles"] != nil && json.Unmarshal(top["profiles"], &profiles) != nil || profiles == nil) {
		return fmt.Errorf("%s is damaged; mend the file or move it away", s.Path)
	}
	if err := change(profiles); err != nil {
		return err
	}
	top["profiles"], _ = json.Marshal(profiles) // It is JSON that was just parsed or written.
	data, _ = json.MarshalIndent(top, "", "  ")
	return atomicfile.WritePrivate(s.Path, append(data, '\n'))
}

// exchange trades the refresh token for new tokens, as in RFC 6749, section 6.
func (p Profile) exchange(ctx context.Context, endpoint Endpoint) (grant, error) {
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {p.refresh}}
	if id := cmp.Or(p.clientID, endpoint.ClientID); id != "" {
		form.Set("client_id", id)
	}
	if p.SignIn != nil {
		form.Set("resource", p.SignIn.Resource)
	}
	if endpoint.ClientSecret != "" {
		form.Set("client_secret", endpoint.ClientSecret)
	}
	address, err := url.Parse(endpoint.TokenURL)
	if err != nil || address.Host == "" {
		return grant{}, profileError(llm.Auth, p.ID, "cannot be renewed: models.providers.%s.oauth.tokenUrl is not an address", p.Provider)
	}
	status, body, err := PostForm(ctx, wire.AuxiliaryClient(p.store.Env), endpoint.TokenURL, form)
	if err != nil {
		return grant{}, profileError(llm.Transient, p.ID, "could not be renewed at %s: %v", address.Host, err)
	}
	var sent secret.Set
	sent.Add(p.secret, p.refresh, endpoint.ClientSecret)
	return p.readGrant(status, body, &sent)
}

func (p Profile) readGrant(status int, body []byte, sent *secret.Set) (grant, error) {
	var response gjson.Result
	if json.Valid(body) {
		response = gjson.ParseBytes(body)
	}
	if access := response.Get("access_token").Str; status/100 == 2 && access != "" {
		return grant{access: access, refresh: cmp.Or(response.Get("refresh_token").Str, p.refresh), expires: Expiry(response.Get("expires_in").Float())}, nil
	}

	code := cmp.Or(response.Get("error").Str, response.Get("error.code").Str)
	detail := code + " " + cmp.Or(response.Get("error_description").Str, response.Get("error.message").Str)
	detail = cmp.Or(texts.Line(sent.Mask(strings.TrimSpace(detail)), 300), "no token in the answer")
	outage := status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout ||
		code == "temporarily_unavailable" || (status/100 == 2 && code == "")
	if outage {
		return grant{}, profileError(llm.Transient, p.ID, "could not be renewed for now (HTTP %d: %s)", status, detail)
	}
	if p.SignIn != nil {
		deadCodes := []string{"invalid_grant", "invalid_refresh_token", "token_expired", "refresh_token_expired", "refresh_token_invalidated", "refresh_token_reused"}
		return grant{dead: slices.Contains(deadCodes, code)}, profileError(llm.Auth, p.ID, "could not be renewed (HTTP %d: %s)", status, detail)
	}
	return grant{}, profileError(llm.Auth, p.ID, "could not be renewed (HTTP %d: %s); sign in again and put the new tokens in %s",
		status, detail, p.store.Path)
}

// Expiry returns when to renew a token that has just been issued for the given number of seconds, which is 0 if unknown.
func Expiry(seconds float64) time.Time {
	lifetime := defaultLifetime
	if seconds > 0 {
		const year = 365 * 24 * 3600
		lifetime = time.Duration(min(seconds, year) * float64(time.Second))
	}
	// The margin keeps a token from running out on its way to the provider.
	return time.Now().Add(lifetime - min(lifetime/10, 5*time.Minute))
}

func profileError(kind llm.ErrorKind, id, format string, args ...any) error {
	return &llm.Error{Kind: kind, Message: "profile " + id + " " + fmt.Sprintf(format, args...)}
}
