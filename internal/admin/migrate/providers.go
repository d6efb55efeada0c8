package migrate

import (
	"cmp"
	"slices"
	"strings"
)

const chatGPTAdvice = "a ChatGPT sign-in belongs to the program that made it; run `chela login openai`. Until then, openai's models use an API key if there is one"

// normalizeProviders carries over the settings of model providers that chela has under other keys.
func (c *converter) normalizeProviders() {
	for _, provider := range slices.Clone(members(find(c.root, "models", "providers"))) {
		if isChatGPTBackend(textAt(provider, "api")) {
			take(c.root, "models", "providers", provider.Key)
			c.report.needsReview("the provider "+provider.Key, chatGPTAdvice)
		}
	}
	region := cmp.Or(textAt(c.root, "plugins", "entries", "amazon-bedrock", "config", "discovery", "region"), textAt(c.root, "models", "bedrockDiscovery", "region"))
	if bedrock := find(c.root, "models", "providers", "amazon-bedrock"); region != "" && textAt(bedrock, "region")+textAt(bedrock, "baseUrl") == "" {
		put(c.root, text(region), "models", "providers", "amazon-bedrock", "region")
	}
}

func isChatGPTBackend(api string) bool {
	return api == "openai-codex-responses" || api == "openai-chatgpt-responses"
}

// isCodexSignIn reports whether a profile holds ChatGPT tokens that were issued to Codex or OpenClaw.
func isCodexSignIn(profile *node) bool {
	prefix, _, _ := strings.Cut(profile.Key, ":")
	provider := strings.ToLower(cmp.Or(textAt(profile, "provider"), prefix))
	return textAt(profile, "type") == "oauth" && slices.Contains([]string{"openai", "openai-codex", "codex"}, provider)
}

// namesAWSCredentials reports whether a provider's apiKey is only OpenClaw's note of where AWS credentials come from.
func namesAWSCredentials(written string) bool {
	return written == "AWS_PROFILE" || written == "AWS_ACCESS_KEY_ID"
}
