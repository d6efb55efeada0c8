package credential

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"chela/internal/base/clock"
	"chela/internal/base/signin"
	"chela/internal/model/wire"
)

// SignIn is what `chela login` stores beside a credential. It holds no secret.
type SignIn struct {
	Account   string `json:"account,omitempty"`
	TokenURL  string `json:"tokenUrl,omitempty"`
	RevokeURL string `json:"revokeUrl,omitempty"`
	// Resource is set for a plan. It is the only address to which the plan's token may be sent.
	Resource string `json:"resource,omitempty"`
	// Models are those that the plan offered at the sign-in, with the default first.
	Models []string `json:"models,omitempty"`
}

// Session is the result of a sign-in: an API key, or tokens.
type Session struct {
	SignIn
	Key                       string
	Access, Refresh, ClientID string
	Expires                   time.Time
}

func signInID(provider string) string { return provider + ":login" }

// MayHoldSignIn reports whether the file, which may be damaged, names a provider's sign-in or cannot be opened.
func (s Store) MayHoldSignIn(provider string) bool {
	data, err := s.read()
	return err != nil || bytes.Contains(data, []byte(signInID(provider)))
}

// UpdateCopy gives an older copy of the file the present sign-ins, and the present tokens of its other OAuth profiles,
// since its own refresh tokens may have been spent. It returns the providers that have been signed out of since. If either
// file is damaged, or the present one is missing, the copy stays as it is.
func (s Store) UpdateCopy(older Store) (signedOut []string, err error) {
	present, ok := s.entries()
	old, readable := older.entries()
	if !ok || present == nil || !readable {
		return nil, nil
	}
	changes := map[string]json.RawMessage{}
	for _, id := range slices.Sorted(maps.Keys(old)) {
		if p := older.profile(id, old[id]); p.SignIn != nil && present[id] == nil {
			changes[id], signedOut = nil, append(signedOut, p.Provider)
		}
	}
	for id, raw := range present {
		if p := s.profile(id, raw); p.SignIn != nil || p.kind == oauth && old[id] != nil {
			changes[id] = raw
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	return signedOut, older.rewrite(func(profiles map[string]json.RawMessage) error {
		maps.Copy(profiles, changes)
		maps.DeleteFunc(profiles, func(_ string, raw json.RawMessage) bool { return raw == nil })
		return nil
	})
}

// entries returns the profiles as they are written, and false if the file is damaged. A missing file has none.
func (s Store) entries() (_ map[string]json.RawMessage, ok bool) {
	var f file
	data, err := s.read()
	ok = err == nil && (data == nil || json.Unmarshal(data, &f) == nil)
	return f.Profiles, ok
}

// SaveSignIn stores a provider's one sign-in, and returns the one that it replaces, if any.
func (s Store) SaveSignIn(ctx context.Context, provider string, session Session) (*Profile, error) {
	s.Secrets.Add(session.Key, session.Access, session.Refresh)
	fields := map[string]any{"type": apiKey, "key": session.Key}
	if session.Key == "" {
		fields = map[string]any{"type": oauth, "access": session.Access, "refresh": session.Refresh, "clientId": session.ClientID, "expires": session.Expires.UnixMilli()}
	}
	fields["provider"], fields["signIn"] = provider, session.SignIn
	entry, _ := json.Marshal(fields) // Strings and numbers cannot fail.
	return s.replace(ctx, signInID(provider), entry)
}

// RemoveSignIn forgets a provider's sign-in, and returns it if there was one.
func (s Store) RemoveSignIn(ctx context.Context, provider string) (*Profile, error) {
	if data, err := s.read(); data == nil {
		return nil, err
	}
	return s.replace(ctx, signInID(provider), nil)
}

// replace waits for any renewal, which would otherwise write its tokens over the new entry.
func (s Store) replace(ctx context.Context, id string, entry json.RawMessage) (old *Profile, err error) {
	unlock, err := signin.Lock(ctx, s.Path)
	if err != nil {
		return nil, err
	}
	defer unlock()
	err = s.rewrite(func(profiles map[string]json.RawMessage) error {
		if raw, ok := profiles[id]; ok {
			old = new(s.profile(id, raw))
		}
		if profiles[id] = entry; entry == nil {
			delete(profiles, id)
		}
		return nil
	})
	return old, err
}

// Revoke ends a stored sign-in at its provider, as Session.Revoke does.
func (p Profile) Revoke(ctx context.Context) error {
	if p.SignIn == nil {
		return nil
	}
	return Session{SignIn: *p.SignIn, Refresh: p.refresh, ClientID: p.clientID}.Revoke(ctx, wire.AuxiliaryClient(p.store.Env))
}

// Revoke ends a session at its provider, as in RFC 7009. It does nothing for one that has no refresh token.
func (s Session) Revoke(ctx context.Context, client *http.Client) (err error) {
	if s.Refresh == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	form := url.Values{"token": {s.Refresh}, "token_type_hint": {"refresh_token"}, "client_id": {s.ClientID}}
	for _, pause := range []time.Duration{0, 200 * time.Millisecond, 600 * time.Millisecond} {
		if pause > 0 && !clock.Sleep(ctx, pause) {
			break
		}
		var status int
		if status, _, err = PostForm(ctx, client, s.RevokeURL, form); err != nil {
			continue
		} else if status == http.StatusOK {
			return nil
		}
		if err = fmt.Errorf("HTTP %d", status); status < http.StatusInternalServerError {
			break
		}
	}
	return err
}

// PostForm sends a form to an OAuth endpoint, and returns the response's status and body.
func PostForm(ctx context.Context, client *http.Client, address string, form url.Values) (status int, body []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	return wire.Fetch(client, req, maxResponseSize)
}

// endpoint returns where the profile is renewed. A sign-in's refresh token goes only to the server that issued it.
func (p Profile) endpoint(configured Endpoint) Endpoint {
	if p.SignIn != nil {
		return Endpoint{TokenURL: p.SignIn.TokenURL}
	}
	return configured
}

func (p Profile) renewal() string {
	if p.SignIn == nil {
		return ""
	}
	return fmt.Sprintf("run `chela login %s` to sign in again, or `chela logout %[1]s` to use an API key", p.Provider)
}

// isBorrowed reports whether the profile is a ChatGPT sign-in that was issued to another program, such as Codex.
func (p Profile) isBorrowed(endpoint Endpoint) bool {
	return p.kind == oauth && p.SignIn == nil && endpoint.TokenURL == "" && strings.EqualFold(p.Provider, "openai")
}
