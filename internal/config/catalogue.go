package config

import (
	"net/url"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"chela/internal/core/llm"
)

// CatalogueFile is the file in the state folder that adds to the built-in model catalogue and corrects it.
const CatalogueFile = "models.json"

// Catalogue describes providers and their models. The built-in catalogue and the user's file both have this form, and
// whatever the user's file leaves out keeps its built-in value.
type Catalogue struct {
	Providers map[string]CatalogueProvider `json:"providers" keys:"lower"`
}

// CatalogueProvider is one service. docs/models.md describes the fields.
type CatalogueProvider struct {
	Name          string   `json:"name"`
	Aliases       []string `json:"aliases"`
	API           string   `json:"api" protocol:"true"`
	BaseURL       string   `json:"baseUrl"`
	BaseURLVar    string   `json:"baseUrlVar"`
	KeyVars       []string `json:"keyVars"`
	SharedKeyVars []string `json:"sharedKeyVars"`
	KeyPage       string   `json:"keyPage"`
	SignInURL     string   `json:"signInUrl"`
	AuthHeader    *bool    `json:"authHeader"`
	SessionHeader string   `json:"sessionHeader"`
	SmallModel    string   `json:"smallModel"`

	Featured *bool `json:"featured"`
	Local    *bool `json:"local"`
	Resells  *bool `json:"resells"`

	Compat llm.Compat       `json:"compat"`
	Models []CatalogueModel `json:"models"`
}

// CatalogueModel describes one model. If its id ends in *, it gives the defaults of every model whose id has that
// prefix.
type CatalogueModel struct {
	ID            string     `json:"id"`
	Name          string     `json:"name"`
	Aliases       []string   `json:"aliases"`
	API           string     `json:"api" protocol:"true"`
	ContextWindow int        `json:"contextWindow" min:"1" max:"1000000000"`
	MaxTokens     int        `json:"maxTokens" min:"1" max:"1000000000"`
	Input         []string   `json:"input"`
	Reasoning     *bool      `json:"reasoning"`
	AlwaysThinks  *bool      `json:"alwaysThinks"`
	Cost          ModelCost  `json:"cost"`
	NextCost      *NextCost  `json:"nextCost"`
	Compat        llm.Compat `json:"compat"`
}

// NextCost is a change of price that has been announced.
type NextCost struct {
	From string `json:"from"` // the first day, in UTC
	ModelCost
}

// loadCatalogue reads the user's catalogue. It counts as one of the config's files, so a change to it causes a
// reload.
func (l sectionLoader) loadCatalogue() {
	path := filepath.Join(l.cfg.Paths.State, CatalogueFile)
	data, _ := l.readOptional(path)
	if len(data) == 0 {
		return
	}
	before := len(l.errors.list)
	root := treeLoader(l).parse(path, data, nil)
	if root == nil {
		return
	}
	if l.refuseUnknownKeys(root, reflect.TypeFor[Catalogue]()); len(l.errors.list) > before {
		return
	}
	decoder(l).decode(root, reflect.ValueOf(&l.cfg.Models.Catalogue).Elem(), field{})
	for _, p := range root.find("providers").items() {
		l.checkCatalogueProvider(p)
	}
}

// refuseUnknownKeys makes every unknown key in the catalogue an error. That is stricter than the rest of the config,
// because a price under a mistyped key would not count towards any spending ceiling.
func (l sectionLoader) refuseUnknownKeys(n *node, t reflect.Type) {
	for _, child := range n.children {
		switch t := indirect(t); {
		case t.Kind() == reflect.Map, t.Kind() == reflect.Slice && n.kind == kindList:
			l.refuseUnknownKeys(child, t.Elem())
		case t.Kind() != reflect.Struct || n.kind != kindObject:
			return // decoding reports a value of the wrong kind
		default:
			if f, ok := l.schema.lookup(t, child.key); ok {
				l.refuseUnknownKeys(child, f.typ)
			} else if len(l.errors.list) < maxProblems {
				l.fail(child, "unknown key; %s", suggestChoice(child.key, names(l.schema.fields(t))))
			}
		}
	}
}

func (l sectionLoader) checkCatalogueProvider(p *node) {
	if p.key == "" || strings.ContainsAny(p.key, "/ \t") {
		l.fail(p, "a provider's id cannot be empty, or hold a slash or a space")
	}
	if address := p.find("baseUrl"); address != nil {
		if u, err := url.Parse(address.text); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			l.fail(address, "is not a web address; write it like https://host/v1")
		}
	}
	for _, list := range []string{"keyVars", "sharedKeyVars"} {
		for _, name := range p.find(list).items() {
			if !isVariable(name.text) {
				l.fail(name, "must be the name of a variable, such as MY_API_KEY; the key itself goes in .env")
			} else {
				l.addSecret(l.cfg.Env[name.text])
			}
		}
	}
	lines := map[string]int{}
	for _, m := range p.find("models").items() {
		id := m.find("id")
		if id == nil || strings.TrimSpace(id.text) == "" {
			l.fail(m, "a model needs an id")
			continue
		}
		name := strings.ToLower(strings.TrimSpace(id.text))
		if line, twice := lines[name]; twice {
			l.fail(id, "this model is also on line %d; join the two", line)
		}
		lines[name] = id.line
		l.checkCatalogueModel(m)
	}
}

func (l sectionLoader) checkCatalogueModel(m *node) {
	for _, kind := range m.find("input").items() {
		if word := strings.ToLower(kind.text); word != "text" && word != "image" {
			l.fail(kind, "must be text or image")
		}
	}
	if next := m.find("nextCost"); next != nil {
		from := next.find("from")
		if from == nil {
			l.fail(next, `needs the day on which it begins, such as from: "2027-01-01"`)
		} else if _, err := time.Parse(time.DateOnly, from.text); err != nil {
			l.fail(from, "must be a day such as 2027-01-01")
		}
	}
	for _, cost := range []*node{m.find("cost"), m.find("nextCost")} {
		if cost != nil && (cost.find("input") == nil || cost.find("output") == nil) {
			l.fail(cost, "needs both input and output, in dollars for a million tokens")
		}
		for _, tier := range cost.find("tiers").items() {
			if tier.find("above") == nil || tier.find("input") == nil || tier.find("output") == nil {
				l.fail(tier, "a tier needs above (a number of tokens), input and output")
			}
		}
	}
}
