package skill

import (
	"slices"
	"strings"

	"chela/internal/host/egress"
)

// usualKeyHosts says where the keys of well-known services are sent. It holds only keys that go in a header or a
// query as they are, and only services that nobody hosts themselves. A skill's own files never name a key's host,
// since a host named here can be reached after untrusted text.
const usualKeyHosts = `ANTHROPIC_API_KEY api.anthropic.com
OPENAI_API_KEY api.openai.com
OPENROUTER_API_KEY openrouter.ai
GEMINI_API_KEY generativelanguage.googleapis.com
GROQ_API_KEY api.groq.com
MISTRAL_API_KEY api.mistral.ai
XAI_API_KEY api.x.ai
DEEPSEEK_API_KEY api.deepseek.com
PERPLEXITY_API_KEY api.perplexity.ai
ELEVENLABS_API_KEY api.elevenlabs.io
BRAVE_API_KEY api.search.brave.com
GOOGLE_PLACES_API_KEY places.googleapis.com maps.googleapis.com routes.googleapis.com
GH_TOKEN github.com api.github.com uploads.github.com raw.githubusercontent.com
GITHUB_TOKEN github.com api.github.com uploads.github.com raw.githubusercontent.com
NOTION_API_KEY api.notion.com
NOTION_API_TOKEN api.notion.com
LINEAR_API_KEY api.linear.app
TRELLO_API_KEY api.trello.com
TRELLO_TOKEN api.trello.com`

// KeysWithHosts returns the skills' keys whose hosts are known. Commands in the sandbox get placeholders for these.
func (s *Set) KeysWithHosts() (keys []egress.Secret) {
	grants, values := s.grants(), s.Secrets()
	for skill := range s.eligible {
		entry := s.entry(skill)
		for _, name := range slices.Concat(variables(skill, entry), skill.requestedVariables()) {
			value := s.grantedValue(skill, name)
			if value != grants[name] || !slices.Contains(values, value) || slices.ContainsFunc(keys, func(k egress.Secret) bool { return k.Name == name }) {
				continue
			}
			hosts := entry.Hosts
			if hosts == nil && !s.hasOwnEndpoint(name) {
				hosts = usualHostsOf(name)
			}
			if key, err := egress.NewSecret(name, value, hosts); err == nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func usualHostsOf(name string) []string {
	for line := range strings.Lines(usualKeyHosts) {
		if fields := strings.Fields(line); fields[0] == name {
			return fields[1:]
		}
	}
	return nil
}

// hasOwnEndpoint reports whether a variable such as OPENAI_BASE_URL sends a service's key somewhere unusual.
func (s *Set) hasOwnEndpoint(key string) bool {
	service, _, _ := strings.Cut(key, "_")
	return slices.ContainsFunc([]string{"_BASE_URL", "_API_BASE", "_API_URL", "_HOST"}, func(suffix string) bool {
		return s.everyCommandHas(service+suffix) || s.grants()[service+suffix] != ""
	})
}
