package catalog

import (
	"strings"

	"chela/internal/config"
)

// provider is a built-in service, a provider from the config, or a built-in service with config settings on top.
type provider struct {
	config.Provider
	id         string
	configured bool
	service    *service // nil for a provider of the user's own
}

// prominent reports whether the provider comes before the rest of the catalogue when a name could mean either.
func (p *provider) prominent() bool {
	return p.configured || p.service.featured() || p.service.userDefined
}

// isHostedService reports whether the provider is a built-in one that runs on somebody else's servers.
func (p *provider) isHostedService() bool {
	return p.service != nil && !p.service.userDefined && !p.service.local()
}

// entry returns what the config says of a model, if anything.
func (p *provider) entry(id string) config.Model {
	for _, m := range p.Models {
		if id != "" && strings.TrimSpace(m.ID) == id {
			return m
		}
	}
	return config.Model{}
}

// modelID turns a name as typed into the id that the provider expects.
func (p *provider) modelID(typed string) string {
	if p.entry(typed).ID != "" {
		return typed
	}
	for _, m := range p.Models {
		if id := strings.TrimSpace(m.ID); strings.EqualFold(id, typed) {
			return id
		}
	}
	if p.service == nil {
		return typed
	}
	for _, m := range p.service.Models {
		// Some model ids start with their provider's name, which people leave out.
		if !isPattern(m) && (isModel(m, typed) || strings.EqualFold(m.ID, p.service.id+"/"+typed)) {
			return m.ID
		}
	}
	return typed
}
