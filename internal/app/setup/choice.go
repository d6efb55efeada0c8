package setup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/catalog"
)

// Choice is a model with the provider, key and address to reach it. An empty field keeps what the config and the
// environment say.
type Choice struct {
	Provider string `json:"provider"` // a Provider's id, or a new one together with BaseURL
	Key      string `json:"key,omitempty"`
	BaseURL  string `json:"baseUrl,omitempty"`
	API      string `json:"api,omitempty"`   // one of APIs
	Model    string `json:"model,omitempty"` // without the provider; its default if empty
	// WorkspaceID is for an Anthropic key that serves several workspaces.
	WorkspaceID string `json:"workspaceId,omitempty"`
	// Region is for Amazon Bedrock.
	Region string `json:"region,omitempty"`
	// DeployedModel is the model that a deployment on Azure runs.
	DeployedModel string `json:"deployedModel,omitempty"`
	// Images says whether the model sees pictures.
	Images *bool `json:"images,omitempty"`
	// ContextTokens keeps requests within a small plan's allowance. CheckAndFit sets it.
	ContextTokens int `json:"-"`
}

// Field names the part of a choice that a Failure blames, as JSON does.
type Field string

// The fields.
const (
	FieldProvider    Field = "provider"
	FieldKey         Field = "key"
	FieldBaseURL     Field = "baseUrl"
	FieldAPI         Field = "api"
	FieldModel       Field = "model"
	FieldWorkspaceID Field = "workspaceId"
	FieldRegion      Field = "region"
	FieldTimezone    Field = "timezone"
)

// Failure says why a choice does not work. It holds no secret.
type Failure struct {
	Field   Field  `json:"field,omitempty"` // empty if the provider may be at fault, and not the choice
	Problem string `json:"problem"`
	Advice  string `json:"advice,omitempty"`
}

func (f *Failure) Error() string { return strings.TrimSuffix(f.Problem+"; "+f.Advice, "; ") }

const idCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_"

// trial is the config as it would be with a choice saved.
type trial struct {
	Choice   // after normalize
	cfg      *config.Config
	agent    config.Agent
	provider catalog.Provider
	catalog  *catalog.Catalog
	secrets  *secret.Set
}

func newTrial(cfg *config.Config, choice Choice) (*trial, error) {
	t := &trial{Choice: choice, cfg: withBuiltIns(cfg), agent: cfg.DefaultAgent(), secrets: &secret.Set{}}
	t.agent.Models = nil // an alias must not stand in for what was chosen
	t.secrets.Add(cfg.Secrets...)
	if err := t.normalize(); err != nil {
		return nil, err
	}
	if err := t.resolveProvider(); err != nil {
		return nil, err
	}
	entry := cfg.Models.Providers[t.Provider]
	entry.APIKey, entry.BaseURL, entry.API = cmp.Or(t.Key, entry.APIKey), cmp.Or(t.BaseURL, entry.BaseURL), cmp.Or(t.API, entry.API)
	entry.Region = cmp.Or(t.Region, entry.Region)
	if t.DeployedModel != "" {
		entry.Models = withName(entry.Models, t.Model, t.DeployedModel)
	}
	if t.WorkspaceID != "" {
		headers := map[string]string{}
		maps.Copy(headers, entry.Headers)
		headers[workspaceHeader(entry)], entry.Headers = t.WorkspaceID, headers
	}
	t.cfg.Models.Providers = map[string]config.Provider{}
	maps.Copy(t.cfg.Models.Providers, cfg.Models.Providers)
	t.cfg.Models.Providers[t.Provider] = entry
	t.catalog = catalog.New(t.cfg, t.secrets)
	t.provider, _ = t.catalog.Provider(t.agent, t.Provider)
	return t, nil
}

// withName returns a copy of models in which the one with an id has a name.
func withName(models []config.Model, id, name string) []config.Model {
	models = slices.Clone(models)
	if i := slices.IndexFunc(models, func(m config.Model) bool { return strings.TrimSpace(m.ID) == id }); i >= 0 {
		models[i].Name = name
		return models
	}
	return append(models, config.Model{ID: id, Name: name})
}

// workspaceHeader returns the header's name as the provider's config spells it, if it has it.
func workspaceHeader(entry config.Provider) string {
	for name := range entry.Headers {
		if strings.EqualFold(name, llm.WorkspaceHeader) {
			return name
		}
	}
	return llm.WorkspaceHeader
}

// Validate refuses a choice that cannot work, without using the network. The error is a *Failure.
func Validate(cfg *config.Config, choice Choice) error {
	t, err := newTrial(cfg, choice)
	if err != nil {
		return err
	}
	return t.needAccess()
}

// needAccess refuses a provider that lacks an address or a key that could work.
func (t *trial) needAccess() error {
	switch about, entry := describe(t.provider), t.cfg.Models.Providers[t.Provider]; {
	case t.Region != "" && about.Region == "":
		return &Failure{FieldProvider, about.Name + " has no regions", "leave the region out"}
	case t.Region != "" && about.Region != t.Region:
		return &Failure{FieldRegion, "the provider's address is in " + about.Region, "give that region, or change the address"}
	case t.Key != "" && about.SignedIn:
		return &Failure{FieldKey, "you are signed in to " + about.Name + ", which comes before any key", "run `chela logout " + about.ID + "` first"}
	case t.provider.BuiltIn && about.BaseURL == "" && entry.BaseURL == "" && len(entry.Models) == 0 && t.cfg.Env[t.provider.AddressVar] == "":
		return &Failure{FieldBaseURL, about.Name + " has an address for each account", "give yours, as its console shows it"}
	case llm.IsSubscriptionToken(t.Key) && strings.HasPrefix(about.BaseURL, "https://api.anthropic.com"):
		return subscriptionFailure()
	case about.SignedIn && about.KeySource == "":
		return &Failure{Problem: "the sign-in to " + about.Name + " has ended", Advice: "run `chela login " + about.ID + "`"}
	case about.NeedsKey && about.KeySource == "" && entry.BaseURL == "":
		return &Failure{FieldKey, about.Name + " needs an API key", "get one at " + cmp.Or(about.KeyPage, "its web site")}
	}
	return nil
}

// normalize removes the spaces and quotes that copying and typing add, and refuses values that cannot be right.
func (t *trial) normalize() (err error) {
	t.Provider, t.Model, t.API = strings.TrimSpace(t.Provider), strings.TrimSpace(t.Model), strings.ToLower(strings.TrimSpace(t.API))
	if t.Key, err = cleanSecret(t.Key); err != nil {
		return err
	}
	t.secrets.Add(t.Key)
	t.Region, t.DeployedModel = strings.ToLower(strings.TrimSpace(t.Region)), strings.TrimSpace(t.DeployedModel)
	if t.Region != "" && !catalog.IsRegion(t.Region) {
		return &Failure{FieldRegion, "that is no AWS region", "write it like eu-central-1"}
	}
	t.WorkspaceID = strings.Trim(t.WorkspaceID, " \t\r\n\"'")
	if id := strings.ToLower(t.WorkspaceID); len(id) > 128 || strings.Trim(id, idCharacters) != "" || strings.HasPrefix(id, "sk-") {
		return &Failure{FieldWorkspaceID, "that is no workspace id", workspaceAdvice}
	}
	if t.API != "" && !slices.Contains(APIs(), t.API) {
		return &Failure{FieldAPI, fmt.Sprintf("there is no API %q", texts.Head(t.API, 60)), "use one of " + strings.Join(APIs(), ", ")}
	}
	if t.BaseURL = strings.TrimRight(strings.TrimSpace(t.BaseURL), "/"); t.BaseURL == "" {
		return nil
	}
	for _, method := range []string{"/chat/completions", "/responses", "/messages"} {
		t.BaseURL = strings.TrimSuffix(t.BaseURL, method)
	}
	if u, err := url.Parse(t.BaseURL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return &Failure{FieldBaseURL, "that is not a web address", "write it like https://host/v1 or http://127.0.0.1:8000/v1"}
	}
	return nil
}

// cleanSecret takes a key out of a pasted line such as `export NAME="key"`.
func cleanSecret(pasted string) (string, error) {
	const longest = 8192
	value := strings.Trim(pasted, " \t\r\n\u00a0\u200b\ufeff")
	if name, rest, ok := strings.Cut(value, "="); ok && (strings.HasSuffix(name, "_KEY") || strings.Contains(name, "_TOKEN")) {
		value = rest
	}
	value = strings.TrimPrefix(strings.Trim(value, `"'“”‘’`), "Bearer ")
	if len(value) > longest || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", &Failure{FieldKey, "that is no key: it is too long, or has a space or another stray character", "copy it again"}
	}
	return value, nil
}

// resolveProvider sets t.Provider to the provider's id.
func (t *trial) resolveProvider() error {
	noAddress := &Failure{FieldBaseURL, "a server of your own needs an address", "write it like https://host/v1 or http://127.0.0.1:8000/v1"}
	if t.Provider == Another && t.BaseURL == "" {
		return noAddress
	}
	if t.Provider == "" && t.BaseURL != "" || t.Provider == Another || strings.EqualFold(t.Provider, Custom) {
		t.Provider = t.customID()
	}
	known := catalog.New(t.cfg, t.secrets)
	p, ok := known.Provider(t.agent, t.Provider)
	switch id := strings.ToLower(t.Provider); {
	case ok:
		t.Provider = p.ID
	case id == "":
		return &Failure{FieldProvider, "no provider is chosen", "name one, such as anthropic, or give a server's address"}
	case id == Custom && t.BaseURL == "":
		return noAddress
	case t.BaseURL == "":
		return &Failure{FieldProvider, fmt.Sprintf("there is no provider %q", texts.Head(t.Provider, 60)), "choose a built-in one, or give its address too"}
	case len(id) > 64 || strings.Trim(id, idCharacters) != "":
		return &Failure{FieldProvider, fmt.Sprintf("%q cannot be a provider's id", texts.Head(t.Provider, 60)), "use letters, digits, - and _"}
	default:
		t.Provider = id
	}
	if prefix, rest, ok := strings.Cut(t.Model, "/"); ok && prefix == t.Provider && !slices.Contains([]string{"openrouter", "groq", "nvidia"}, prefix) {
		t.Model = rest // the three providers above have models whose own names begin with the provider's
	}
	return nil
}

// customID gives each address an id of its own, so that one server is never sent another's key.
func (t *trial) customID() string {
	for n, id := 2, Custom; ; n++ {
		if entry, taken := t.cfg.Models.Providers[id]; !taken || t.BaseURL == "" || strings.TrimRight(entry.BaseURL, "/") == t.BaseURL {
			return id
		}
		id = fmt.Sprintf("%s-%d", Custom, n)
	}
}

func (t *trial) models(ctx context.Context) ([]string, error) {
	ids, err := t.catalog.ModelsOf(ctx, t.agent, t.Provider)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return ids, nil
	}
	// The catalogue's advice is about editing the config file, so set-up gives its own.
	problem, advice := texts.SplitAdvice(t.secrets.Mask(err.Error()))
	switch catalog.KindOf(err) {
	case catalog.ServerDown:
		return nil, &Failure{FieldBaseURL, problem, "start it, or correct the address"}
	case catalog.KeyRefused:
		return nil, &Failure{FieldKey, problem, "give the one that it was started with"}
	case catalog.NoModels:
		return nil, &Failure{FieldModel, problem, "name the model, and check that the address ends as the server's documents say, often in /v1"}
	}
	return nil, &Failure{Problem: problem, Advice: advice}
}

// inUse returns the agent's model if it is this provider's, so that a new key does not change it.
func (t *trial) inUse() string {
	if id, ok := strings.CutPrefix(t.agent.Model.Primary, t.Provider+"/"); ok {
		return id
	}
	return ""
}

// ref returns the chosen model's whole name.
func (t *trial) ref(ctx context.Context) (string, error) {
	if t.Model != "" {
		return t.Provider + "/" + t.Model, nil
	} else if id := t.inUse(); id != "" {
		return t.Provider + "/" + id, nil
	}
	ids, err := t.models(ctx)
	if err != nil {
		return "", err
	}
	return t.Provider + "/" + ids[0], nil
}
