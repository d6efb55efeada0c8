package catalog

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/credential"
)

// mainAgent's stored profiles serve every agent, after the agent's own.
const mainAgent = "main"

// KeyStatus says where a key comes from and whether it is usable. It holds no secret.
type KeyStatus struct {
	Source string `json:"source"`
	credential.Status
	// Subscription marks a token that Anthropic is likely to refuse. It is tried after the other keys.
	Subscription bool `json:"subscription,omitempty"`
	// SignedIn marks what `chela login` stored. It comes before every other key.
	SignedIn bool `json:"signedIn,omitempty"`
}

// SubscriptionAdvice says what to do about a key that is marked Subscription.
const SubscriptionAdvice = "Anthropic's terms allow a Claude subscription's token only in its own apps; set ANTHROPIC_API_KEY to an API key"

type key struct {
	llm.Key
	KeyStatus
	fingerprint string
	plain       string             // the secret, unless the key is a stored profile, which may need renewing
	plan        *credential.SignIn // set if the key is a plan's token
	shared      bool               // other programs use it too, so it does not show that the user wants this provider
}

// keyring is the credentials that one agent has at one moment.
type keyring struct {
	env      config.Env
	aws      *credential.AWS
	profiles []credential.Profile
	damaged  []key // one entry for each unreadable profile file, which might hold a key for any provider
	// lostPlan is set if one of those files may hold a ChatGPT sign-in.
	lostPlan bool
}

func (c *Catalog) store(agentID string) credential.Store {
	return credential.Store{Path: credential.Path(c.cfg.Paths.State, agentID), Env: c.cfg.Env, Secrets: c.secrets}
}

func (c *Catalog) keyringFor(agent config.Agent) keyring {
	ring := keyring{env: c.cfg.Env, aws: c.aws}
	if c.cfg.Paths.State == "" {
		return ring
	}
	for _, id := range slices.Compact([]string{cmp.Or(agent.ID, mainAgent), mainAgent}) {
		profiles, err := c.store(id).Profiles()
		if err != nil {
			status := credential.Status{State: credential.Unusable, Detail: err.Error()}
			ring.damaged = append(ring.damaged, key{KeyStatus: KeyStatus{Source: "stored profiles", Status: status}})
			ring.lostPlan = ring.lostPlan || c.store(id).MayHoldSignIn(openAI)
		}
		ring.profiles = append(ring.profiles, profiles...)
	}
	return ring
}

// keys lists a provider's keys, usable or not, in the order in which they are tried.
func (r keyring) keys(p *provider) []key {
	var vars []string
	if p.service != nil {
		vars = p.service.keyVars()
	}
	authHeader := p.AuthHeader || p.service != nil && llm.On(p.service.AuthHeader)
	bearer := authHeader || p.Auth == "token" || p.Auth == "oauth"
	var keys []key
	add := func(k key) {
		if !k.Usable() || !slices.ContainsFunc(keys, func(have key) bool { return have.Usable() && have.fingerprint == k.fingerprint }) {
			keys = append(keys, k)
		}
	}
	for i, value := range slices.Concat([]string{p.APIKey}, p.APIKeys) {
		source := "models.providers." + p.id + ".apiKey"
		if i > 0 {
			source += fmt.Sprintf("s[%d]", i-1)
		}
		// OpenClaw writes a variable's bare name to mean "from the environment".
		if value = strings.TrimSpace(value); value != "" && !slices.Contains(vars, strings.TrimPrefix(value, "env:")) &&
			(!p.signsForAWS() || !strings.HasPrefix(value, "AWS_")) {
			add(plainKey(source, value, bearer))
		}
	}
	at := credential.Endpoint(p.OAuth)
	for _, profile := range r.profiles {
		if strings.EqualFold(profile.Provider, p.id) || p.service != nil && p.service.takesProfileOf(profile.Provider) {
			k := profileKey(profile, at)
			k.Bearer = k.Bearer || authHeader
			add(k)
		}
	}
	if r.lostPlan && p.service != nil && p.service.id == openAI {
		add(lostPlanKey(p.service))
	}
	for _, name := range vars {
		for _, v := range envKeys(r.env, name) {
			add(plainKey(v.source, v.value, bearer || strings.HasSuffix(name, "_TOKEN")))
		}
	}
	if len(keys) == 0 { // As in the AWS SDKs, an API key rules out the account's credentials.
		if k, ok := r.awsKey(p); ok {
			add(k)
		}
	}
	slices.SortStableFunc(keys, func(a, b key) int { return a.rank() - b.rank() })
	return keys
}

func (k key) rank() int {
	switch {
	case k.SignedIn:
		return -1
	case k.Subscription:
		return 1
	}
	return 0
}

func profileKey(profile credential.Profile, at credential.Endpoint) key {
	k := key{Key: profile.Key(at), fingerprint: profile.Fingerprint()}
	k.KeyStatus = KeyStatus{Source: "profile " + profile.ID, Status: profile.Status(at), Subscription: profile.IsSubscription()}
	switch in := profile.SignIn; {
	case in == nil:
	case in.Resource == "":
		k.SignedIn, k.Source = true, "the sign-in to "+profile.Provider
	default:
		k.SignedIn, k.Source, k.plan = true, "the ChatGPT sign-in of "+in.Account, in
		if k.Usable() { // The hourly renewal is no news to the user.
			k.Status = credential.Status{State: credential.Ready}
		}
	}
	return k
}

// takesProfileOf reports whether this service uses the stored profiles of the named provider. A plan with no key
// of its own, such as volcengine-plan, uses the key of the provider that it is named after.
func (s *service) takesProfileOf(provider string) bool {
	return s.isNamed(provider) || !s.userDefined && len(s.KeyVars) == 0 && s.id == strings.ToLower(provider)+"-plan"
}

// isSetUp reports whether the user intends to use a provider. A variable that other programs or providers also
// read, such as HF_TOKEN, does not count.
func (r keyring) isSetUp(p *provider) bool {
	return p.configured || slices.ContainsFunc(r.keys(p), func(k key) bool {
		return !k.shared && !slices.ContainsFunc(p.service.SharedKeyVars, func(name string) bool { return strings.HasPrefix(k.Source, name) })
	})
}

func plainKey(source, value string, bearer bool) key {
	k := key{fingerprint: credential.Fingerprint(value), plain: value, KeyStatus: KeyStatus{Source: source}}
	k.Key = llm.Key{ID: source + "#" + k.fingerprint, Bearer: bearer, Secret: func(context.Context) (string, error) { return value, nil }}
	k.State, k.Subscription = credential.Ready, llm.IsSubscriptionToken(value)
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		k.State, k.Detail = credential.Unusable, "it holds a line break or another character that no key has; copy it again"
	}
	return k
}

type envKey struct{ source, value string }

// envKeys returns the keys in NAME, in the list NAMES, and in NAME_1, NAME_2 and so on.
func envKeys(env config.Env, name string) []envKey {
	keys := []envKey{{name, strings.TrimSpace(env[name])}}
	for i, value := range strings.FieldsFunc(env[name+"S"], func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		keys = append(keys, envKey{fmt.Sprintf("%sS[%d]", name, i), value})
	}
	var numbered []envKey
	for other, value := range env {
		if suffix, ok := strings.CutPrefix(other, name); ok && strings.HasPrefix(suffix, "_") {
			if _, err := strconv.ParseUint(suffix[1:], 10, 32); err == nil {
				numbered = append(numbered, envKey{other, strings.TrimSpace(value)})
			}
		}
	}
	slices.SortFunc(numbered, func(a, b envKey) int {
		return cmp.Or(cmp.Compare(len(a.source), len(b.source)), cmp.Compare(a.source, b.source))
	})
	return slices.DeleteFunc(append(keys, numbered...), func(k envKey) bool { return k.value == "" })
}

// usableKeys picks the keys for a route, or says why there are none.
func (c *Catalog) usableKeys(p *provider, e endpoint, headers map[string]string, keys, damaged []key) ([]llm.Key, error) {
	var usable []llm.Key
	for _, k := range keys {
		if k.Usable() {
			usable = append(usable, k.Key)
		}
	}
	if len(usable) > 0 {
		return usable, nil
	}
	// A custom address in the config is the user's own server, which may need no key.
	wantsKey := func(s *service) bool { return s != nil && !s.local() && len(s.keyVars()) > 0 }
	hosted := wantsKey(e.hostedBy) || wantsKey(p.service) && (p.BaseURL == "" || p.service.BaseURL == "")
	inHeaders := headers["Authorization"] != "" || headers["X-Api-Key"] != "" || headers["Api-Key"] != ""
	if len(keys) == 0 && (inHeaders || !hosted && p.Auth == "") {
		return []llm.Key{{}}, nil
	}
	var problems []string
	for _, k := range slices.Concat(keys, damaged) {
		problems = append(problems, fmt.Sprintf("%s is %s (%s)", k.Source, k.State, k.Detail))
	}
	switch {
	case len(problems) > 0:
		return nil, UnusableKey.errorf("no usable key for %s: %s", p.id, strings.Join(problems, "; "))
	case p.signsForAWS():
		return nil, NoKey.errorf("no AWS credentials for %s; set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in %s, "+
			"or install the AWS CLI and sign in with it", p.id, c.envFile())
	case p.service != nil && p.service.SignInURL != "" && len(p.service.keyVars()) > 0:
		return nil, NoKey.errorf("no API key for %s; set %s in the environment or in %s, or run `chela login %s`", p.id, p.service.keyVars()[0], c.envFile(), p.service.id)
	case p.service != nil && len(p.service.keyVars()) > 0:
		return nil, NoKey.errorf("no API key for %s; set %s in the environment or in %s", p.id, p.service.keyVars()[0], c.envFile())
	}
	return nil, NoKey.errorf("no API key for %s; set models.providers.%s.apiKey in %s", p.id, p.id, c.cfg.Paths.Config)
}

func (c *Catalog) envFile() string { return filepath.Join(c.cfg.Paths.State, ".env") }

// registerSecrets adds every known key to the set of masked secrets. That includes the keys of providers and
// agents that are not in use, which commands must not be able to read either.
func (c *Catalog) registerSecrets() {
	var values []string
	for _, p := range c.providers {
		for _, k := range (keyring{}).keys(p) {
			values = append(values, k.plain)
		}
		values = append(values, p.OAuth.ClientSecret)
	}
	for name, value := range c.cfg.Env {
		values = append(values, c.services.keysInVariable(name, value)...)
	}
	c.secrets.Add(values...)

	if c.cfg.Paths.State != "" {
		agents, _ := os.ReadDir(filepath.Join(c.cfg.Paths.State, "agents"))
		for _, agent := range agents {
			_, _ = c.store(agent.Name()).Profiles() // a damaged file is reported when its keys are needed
		}
	}
}

// keysInVariable returns the provider keys that a variable holds, judging by its name.
func (all services) keysInVariable(name, value string) []string {
	if !strings.Contains(name, "_KEY") && !strings.Contains(name, "_TOKEN") {
		return nil
	}
	var values []string
	for _, s := range all {
		for _, known := range s.keyVars() {
			suffix, ok := strings.CutPrefix(name, known)
			if !ok {
				continue
			}
			for _, k := range envKeys(config.Env{name: value}, known) {
				values = append(values, k.value)
			}
			// A variable such as NAME_WORK is never sent but still holds a key, whereas NAME_FILE holds a path.
			const shortestKey = 20
			if strings.HasPrefix(suffix, "_") && len(value) >= shortestKey && !strings.ContainsAny(value, `/\ `) {
				values = append(values, value)
			}
		}
	}
	return values
}
