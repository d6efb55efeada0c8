package catalog

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/responses"
)

// The two providers of Azure. The first always speaks Responses, and the second picks an API for each model.
const (
	azureOpenAI      = responses.AzureName
	microsoftFoundry = "microsoft-foundry"
)

func (s *service) isAzure() bool {
	return s != nil && (s.id == azureOpenAI || s.id == microsoftFoundry)
}

func isAzureHost(host string) bool {
	return slices.ContainsFunc([]string{".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"}, func(suffix string) bool {
		return strings.HasSuffix(host, suffix)
	})
}

// onAzure completes an endpoint from any address that Azure's portal shows for a resource, a project or a deployment, and
// picks the API if the config names none. model is what the deployment runs.
func (e endpoint) onAzure(named *service, u url.URL, model string) endpoint {
	root, rest, _ := strings.Cut(u.Path+"/", "/openai/")
	root, rest = strings.TrimRight(root, "/"), strings.TrimRight("/"+rest, "/")
	forClaude := strings.HasPrefix(root+"/", "/anthropic/")
	if forClaude || strings.HasPrefix(root, "/api/projects/") {
		root = ""
	}
	versioned := u.Query().Has("api-version")
	switch model = strings.ToLower(model); {
	case e.api != "":
	case named != nil && named.id == azureOpenAI:
		e.api = azureOpenAI
	case root != "" && rest == "", versioned && rest != "/responses": // This address is not one of the v1 API.
		e.api = apiCompletions
	case strings.HasPrefix(model, "claude"):
		e.api = apiAnthropic
	case strings.HasPrefix(model, "gpt-") && !strings.HasPrefix(model, "gpt-oss"), len(model) > 1 && model[0] == 'o' && model[1] >= '1' && model[1] <= '9', versioned:
		e.api = apiResponses
	case forClaude:
		e.api = apiAnthropic
	default:
		e.api = apiCompletions
	}
	switch deployment := strings.HasPrefix(rest, "/deployments/"); {
	case root != "" && rest == "":
		return e
	case e.api == apiAnthropic:
		u.Path = root + "/anthropic"
	case versioned && (!deployment || e.api == apiCompletions): // The user has pinned one of the dated APIs.
		u.Path = strings.TrimSuffix(u.Path, "/chat/completions")
	default:
		u.Path, u.RawQuery = root+"/openai/v1", ""
	}
	e.baseURL = u.String()
	return e
}

// azureSpec describes a deployment by its name. OpenAI's and Anthropic's models take their makers' switches there.
func (all services) azureSpec(s *service, name string) spec {
	m := all.spec(s, name)
	switch maker, own := all.makerOf(s, name); {
	case maker == nil:
	case maker.API == apiResponses:
		row := maker.ownSpec(spec{}, own).Compat
		m.Compat = overlay(maker.Compat, row, llm.Compat{SupportsLongCacheRetention: new(false), CacheTTLSeconds: 300}, m.Compat)
	case maker.API == apiAnthropic:
		m.Compat = overlay(maker.Compat, maker.ownSpec(spec{}, own).Compat, m.Compat)
	}
	return m
}

// deployed returns the name of the model that a deployment or an inference profile runs: the name in its entry if the
// catalogue knows that, or else its id.
func (c *Catalog) deployed(p *provider, id string) string {
	name := strings.TrimSpace(p.entry(id).Name)
	if maker, own := c.services.makerOf(c.services.byName(microsoftFoundry), name); maker != nil {
		row, _ := maker.row(own)
		return cmp.Or(row.ID, id)
	}
	return id
}
