package catalog

import (
	"strings"

	"chela/internal/config"
	"chela/internal/core/llm"
)

const googleAdvice = "Google's terms allow a subscription's token only in its own apps; set GEMINI_API_KEY to an API key"

// SubscriptionTokens finds the tokens of Claude's and Google's subscriptions in the environment, the config and an agent's
// profiles. It returns what to do about each, by its place.
func (c *Catalog) SubscriptionTokens(agent config.Agent) map[string]string {
	found, ring := map[string]string{}, c.keyringFor(agent)
	// Google Cloud's tokens look like those of a subscription, so only one that is meant for Gemini's apps or API counts.
	isGoogleToken := func(value string) bool { return strings.Contains(value, "ya29.") }
	isGoogleApp := func(name string) bool {
		name = strings.ToLower(name)
		return strings.Contains(name, "gemini") || strings.Contains(name, "antigravity")
	}
	for name, value := range c.cfg.Env {
		if llm.IsSubscriptionToken(strings.TrimSpace(value)) {
			found[name] = SubscriptionAdvice
		} else if isGoogleApp(name) && isGoogleToken(value) {
			found[name] = googleAdvice
		}
	}
	for _, profile := range ring.profiles {
		if containsFold([]string{"google-gemini-cli", "google-antigravity"}, profile.Provider) {
			found["profile "+profile.ID] = googleAdvice
		}
	}
	for _, p := range c.providers {
		isGemini := p.service != nil && p.service.API == apiGoogle && p.BaseURL == ""
		for _, k := range ring.keys(p) {
			if k.Subscription {
				found[k.Source] = SubscriptionAdvice
			} else if isGemini && isGoogleToken(k.plain) {
				found[k.Source] = googleAdvice
			}
		}
	}
	return found
}
