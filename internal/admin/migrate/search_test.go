package migrate

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestTheSearchServiceIsCarriedWithItsOwnKey(t *testing.T) {
	plugin := func(name, settings string) string {
		return `plugins: {entries: {` + name + `: {config: {webSearch: {` + settings + `}}}}},`
	}
	for settings, want := range map[string]string{
		plugin("tavily", `apiKey: "its-own"`): "tavily its-own ",
		plugin("google", `apiKey: "its-own", model: "m"`) + `tools: {web: {search: {provider: "gemini"}}}`:     "gemini its-own m",
		plugin("tavily", `apiKey: "unused"`) + `tools: {web: {search: {provider: "brave", apiKey: "braves"}}}`: "brave braves ",
		`tools: {web: {search: {provider: "perplexity", apiKey: "braves", perplexity: {apiKey: "its-own"}}}}`:  "perplexity its-own ",
		`tools: {web: {search: {provider: "parallel-free", apiKey: "braves"}}}`:                                "parallel-free  ",
		`tools: {web: {search: {provider: "grok"}}}`:                                                           "  ",
		`tools: {}`: "model  ",
	} {
		r := newRig(t, "{"+settings+"}")
		_, err := OpenClaw(t.Context(), Options{Env: r.env})
		check.Must(t, err)
		search := r.config().Tools.Web.Search
		check.Equal(t, search.Service()+" "+search.APIKey+" "+search.Model, want, settings)
	}
}
