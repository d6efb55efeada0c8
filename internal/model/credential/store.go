// Package credential reads an agent's stored model credentials, and renews OAuth tokens.
package credential

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

const maxFileSize = 4 << 20

// Store is one auth-profiles.json. It is read at each use, as other processes write to it.
type Store struct {
	Path    string
	Env     map[string]string // holds the variables that profiles refer to, and the proxy settings
	Secrets *secret.Set       // every credential that is read or received is added to it
}

// Path is where an agent's profiles are kept.
func Path(state, agentID string) string {
	return filepath.Join(state, "agents", agentID, "agent", "auth-profiles.json")
}

// Profile is one stored credential.
type Profile struct {
	ID       string
	Provider string
	// SignIn is nil unless `chela login` made the profile.
	SignIn *SignIn

	store    Store
	kind     string
	secret   string
	refresh  string
	clientID string
	expires  time.Time // zero for never
	problem  string    // why it cannot be used, if it cannot
}

// The kinds of profile.
const (
	apiKey = "api_key"
	token  = "token"
	oauth  = "oauth"
)

type file struct {
	Profiles map[string]json.RawMessage `json:"profiles"`
	Order    map[string][]string        `json:"order"`
}

type entry struct {
	Type     string     `json:"type"`
	Provider string     `json:"provider"`
	Key      string     `json:"key"`
	KeyRef   *reference `json:"keyRef"`
	Token    string     `json:"token"`
	TokenRef *reference `json:"tokenRef"`
	Access   string     `json:"access"`
	Refresh  string     `json:"refresh"`
	ClientID string     `json:"clientId"`
	Expires  *float64   `json:"expires"` // Unix milliseconds
	SignIn   *SignIn    `json:"signIn"`
}

type reference struct {
	Source string `json:"source"`
	ID     string `json:"id"`
}

// Profiles returns what is stored: those that the file's "order" names first, the rest by id.
// A missing file holds none.
func (s Store) Profiles() ([]Profile, error) {
	data, err := s.read()
	if err != nil || data == nil {
		return nil, err
	}
	return s.parse(data)
}

// read returns the file as UTF-8, or nil if it is missing or blank.
func (s Store) read() ([]byte, error) {
	f, err := os.Open(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is over %d MiB, too large for a list of credentials; move it away", s.Path, maxFileSize>>20)
	}
	text, err := texts.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	return []byte(text), nil
}

func (s Store) parse(data []byte) ([]Profile, error) {
	var f file
	if err := json.Unmarshal(data, &f); err != nil {
		where := s.Path
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			where += fmt.Sprintf(":%d", 1+strings.Count(string(data[:syntax.Offset]), "\n"))
		}
		return nil, fmt.Errorf(`%s: not JSON of the form {"profiles": {"name": {...}}}; mend the file or move it away`, where)
	}
	rank := map[string]int{} // negative, so that profiles with no rank come last
	for _, ids := range f.Order {
		for i, id := range ids {
			rank[id] = min(rank[id], i-len(ids))
		}
	}
	profiles := make([]Profile, 0, len(f.Profiles))
	var secrets []string
	for id, raw := range f.Profiles {
		p := s.profile(id, raw)
		secrets = append(secrets, p.secret, p.refresh)
		profiles = append(profiles, p)
	}
	s.Secrets.Add(secrets...)
	slices.SortFunc(profiles, func(a, b Profile) int {
		return cmp.Or(cmp.Compare(rank[a.ID], rank[b.ID]), cmp.Compare(a.ID, b.ID))
	})
	return profiles, nil
}

// profile parses one entry. An invalid entry is returned with its problem set, so that the other
// profiles still work.
func (s Store) profile(id string, raw json.RawMessage) Profile {
	var e entry
	err := json.Unmarshal(raw, &e)
	prefix, _, _ := strings.Cut(id, ":")
	p := Profile{ID: id, Provider: cmp.Or(e.Provider, prefix), store: s, kind: e.Type, clientID: e.ClientID, SignIn: e.SignIn}
	switch e.Type {
	case apiKey:
		p.secret, p.problem = s.lookUp(e.Key, e.KeyRef)
	case token:
		p.secret, p.problem = s.lookUp(e.Token, e.TokenRef)
	case oauth:
		p.secret, p.refresh = strings.TrimSpace(e.Access), strings.TrimSpace(e.Refresh)
	default:
		p.problem = `its "type" must be api_key, token or oauth`
	}
	if err == nil && e.Expires != nil && e.Type != apiKey {
		const latest = 1e15
		p.expires = time.UnixMilli(int64(min(max(*e.Expires, 0), latest)))
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		p.problem = fmt.Sprintf("its %q has the wrong type", wrong.Field)
	}
	if p.problem == "" && p.secret == "" && p.refresh == "" && p.SignIn == nil {
		p.problem = "it holds no credential"
	}
	return p
}

func (s Store) lookUp(inline string, ref *reference) (value, problem string) {
	inline = strings.TrimSpace(inline)
	if ref == nil && strings.HasPrefix(inline, "${") && strings.HasSuffix(inline, "}") {
		ref = &reference{Source: "env", ID: inline[2 : len(inline)-1]}
	}
	switch {
	case ref == nil:
		return inline, ""
	case ref.Source != "env":
		return "", fmt.Sprintf("a %q reference works only in the config's apiKey", ref.Source)
	case strings.TrimSpace(s.Env[ref.ID]) == "":
		return "", fmt.Sprintf("it refers to %s, which is not set", ref.ID)
	}
	return strings.TrimSpace(s.Env[ref.ID]), ""
}

// State is what is known of a credential without asking its provider.
type State string

// The states of a credential.
const (
	Ready     State = "ready"
	Renewable State = "expired-renewable" // the next request will try to renew it
	Expired   State = "expired"
	Unusable  State = "unusable"
)

// Status is a credential's state, and what a person should know about it.
type Status struct {
	State   State     `json:"state"`
	Detail  string    `json:"detail,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Usable reports whether a request is worth trying.
func (s Status) Usable() bool { return s.State == Ready || s.State == Renewable }

// Status returns the profile's current status, given the endpoint at which its tokens can be renewed.
func (p Profile) Status(endpoint Endpoint) Status {
	status := Status{State: Expired, Expires: p.expires.UTC()}
	endpoint = p.endpoint(endpoint)
	switch {
	case p.SignIn != nil && p.secret+p.refresh == "":
		status.Expires, status.Detail = time.Time{}, "the sign-in has ended; "+p.renewal()
	case p.isBorrowed(endpoint):
		status.State, status.Detail = Unusable, "it is another program's ChatGPT sign-in; run `chela login openai`"
	case p.problem != "":
		status.State, status.Detail = Unusable, fmt.Sprintf("%s; see %s", p.problem, p.store.Path)
	case p.expires.IsZero() && p.refresh != "" && endpoint.TokenURL != "":
		status.State, status.Detail = Renewable, "it has no expiry date, so the next request will try to renew it"
	case p.secret != "" && (p.expires.IsZero() || time.Now().Before(p.expires)):
		status.State = Ready
	case p.refresh == "":
		status.Detail = "put a new token in " + p.store.Path
	case endpoint.TokenURL == "":
		status.Detail = fmt.Sprintf("set models.providers.%s.oauth.tokenUrl to have it renewed", p.Provider)
	default:
		status.State, status.Detail = Renewable, "the next request will try to renew it"
	}
	return status
}

// Fingerprint returns a tag that changes when the profile's secrets do.
func (p Profile) Fingerprint() string { return Fingerprint(p.secret + p.refresh) }

// Key returns the profile as a key for requests. Its secret is read when it is asked for, and
// renewed first if need be.
func (p Profile) Key(endpoint Endpoint) llm.Key {
	return llm.Key{
		ID:      "profile " + p.ID + "#" + p.Fingerprint(),
		Bearer:  p.kind != apiKey,
		Renewal: p.renewal(),
		Secret: func(ctx context.Context) (string, error) {
			if p.kind == apiKey && p.problem == "" {
				return p.secret, nil
			}
			return p.store.token(ctx, p.ID, p.endpoint(endpoint))
		},
	}
}

// Fingerprint is a short tag that tells secrets apart and cannot be turned back into one.
func Fingerprint(value string) string {
	sum := sha256.Sum256([]byte("chela key\x00" + value))
	return fmt.Sprintf("%x", sum[:4])
}

// IsSubscription reports whether the profile holds the token of a Claude subscription.
func (p Profile) IsSubscription() bool { return llm.IsSubscriptionToken(p.secret) }
