package migrate

import (
	"cmp"
	"slices"
	"strings"

	"chela/internal/config"
)

// searchServices are the search services that both programs have, in the order in which OpenClaw looks for their keys.
func searchServices() []string { return []string{"brave", "gemini", "perplexity", "tavily", "searxng"} }

// convertSearch moves the settings of the search service in use to tools.web.search. OpenClaw keeps them with the service's
// plugin, or in older versions under the service's name, and picks a service by its key if none is named.
func (c *converter) convertSearch(plugins *node) {
	at := func(keys ...string) []string { return append([]string{"tools", "web", "search"}, keys...) }
	setting := func(service, key string) *node {
		plugin := strings.Replace(service, "gemini", "google", 1)
		found := cmp.Or(find(plugins, "entries", plugin, "config", "webSearch", key), find(c.root, at(service, key)...))
		if key == "apiKey" && service != "brave" { // The key beside the provider is Brave's, whichever service is in use.
			return found
		}
		return cmp.Or(find(c.root, at(key)...), found)
	}
	dotenv, _ := config.ReadDotenv(c.dotenv) // A file that cannot be read is reported where it is imported.
	service := textAt(c.root, at("provider")...)
	if i := slices.IndexFunc(searchServices(), func(name string) bool {
		if name == "searxng" {
			return setting(name, "baseUrl") != nil
		}
		// Gemini's variable is usually there for a model, and so does not show that the owner chose its search.
		return setting(name, "apiKey") != nil || name != "gemini" && dotenv.Vars[strings.ToUpper(name)+"_API_KEY"] != ""
	}); service == "" && i >= 0 {
		service = searchServices()[i]
		put(c.root, text(service), at("provider")...)
	}
	if !slices.Contains(searchServices(), service) && service != "parallel-free" {
		return
	}
	for _, key := range []string{"apiKey", "baseUrl", "model"} {
		value := setting(service, key)
		take(c.root, at(key)...)
		put(c.root, value, at(key)...)
	}
	take(c.root, at(service)...)
}
