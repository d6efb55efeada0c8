package catalog

import (
	"slices"
	"strings"
	"sync"

	"chela/internal/llm"
	"chela/internal/provider/anthropic"
	"chela/internal/provider/google"
	ollamaapi "chela/internal/provider/ollama"
	"chela/internal/provider/openai"
	"chela/internal/provider/responses"
)

// The wire protocols.
const (
	apiCompletions = openai.Name
	apiResponses   = responses.Name
	apiAzure       = responses.AzureName
	apiAnthropic   = anthropic.Name
	apiGoogle      = google.Name
	apiOllama      = ollamaapi.Name
)

// The built-in providers that the code treats specially.
const (
	ollama     = "ollama"
	llamaCpp   = "llama-cpp"
	openRouter = "openrouter"
)

// service is a provider that chela knows with no config.
type service struct {
	id      string
	aliases []string
	api     string // Chat Completions if empty
	baseURL string
	urlVar  string   // the variable that replaces baseURL
	keyVars []string // a name that ends in _TOKEN holds a bearer token
	local   bool     // run by the user: needs no key, and is asked for its models
	sought  bool     // looked for on its usual port
	compat  llm.Compat
	models  []spec // the first is the default
	other   spec   // what to assume of a model that is not listed
}

// spec is what the catalogue knows of a model.
type spec struct {
	id                string
	window, maxTokens int
	reasoning, images bool
	price             llm.Price
	compat            llm.Compat
}

// alwaysThinking marks a model that refuses to have its thinking switched off.
func (m spec) alwaysThinking() spec {
	m.compat.ReasoningEffortMap = map[string]string{"off": "low"}
	return m
}

// services lists the built-in providers in the order in which a default is sought.
var services = sync.OnceValue(func() []service {
	return slices.Concat([]service{anthropicService(), openAIService()}, compatibleServices(), localServices())
})

func anthropicService() service {
	claude := func(id string, window int, price llm.Price, efforts ...string) spec {
		compat := llm.Compat{AdaptiveThinking: new(len(efforts) > 0), SupportedReasoningEfforts: efforts}
		return spec{id, window, 64_000, true, true, price, compat}
	}
	efforts := []string{"low", "medium", "high", "xhigh", "max"}
	return service{
		id: "anthropic", api: apiAnthropic, baseURL: "https://api.anthropic.com", urlVar: "ANTHROPIC_BASE_URL",
		keyVars: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"},
		models: []spec{
			claude("claude-sonnet-5", 1_000_000, usd(2, 10, 0.2, 2.5), efforts...),
			claude("claude-opus-5-5", 1_000_000, usd(4, 20, 0.2, 5), efforts...).alwaysThinking(),
			claude("claude-sonnet-5-5", 1_000_000, usd(2, 10, 0.1, 2.5), efforts...).alwaysThinking(),
			claude("claude-opus-5", 1_000_000, usd(5, 25, 0.5, 6.25), efforts...),
			claude("claude-fable-5-1", 1_000_000, usd(10, 50, 0.25, 12.5), efforts...).alwaysThinking(),
			claude("claude-opus-4-8", 1_000_000, usd(5, 25, 0.5, 6.25), efforts...),
			claude("claude-sonnet-4-6", 200_000, usd(3, 15, 0.3, 3.75), "low", "medium", "high", "max"),
			claude("claude-haiku-4-5", 200_000, usd(1, 5, 0.1, 1.25)),
		},
		other: spec{window: 200_000, images: true},
	}
}

func openAIService() service {
	limit := llm.Compat{MaxTokensField: "max_completion_tokens"}
	efforts := []string{"none", "low", "medium", "high", "xhigh", "max"}
	gpt := func(id string, price llm.Price, efforts []string) spec { // the window is the lower price tier's
		return spec{id, 272_000, 128_000, true, true, price, limit.Merge(llm.Compat{SupportedReasoningEfforts: efforts})}
	}
	return service{
		id: "openai", api: apiResponses, baseURL: "https://api.openai.com/v1", urlVar: "OPENAI_BASE_URL", keyVars: []string{"OPENAI_API_KEY"},
		compat: limit.Merge(llm.Compat{
			SupportsStore: new(true), SupportsDeveloperRole: new(true), SupportsUsageInStreaming: new(true),
			SupportsPromptCacheKey: new(true), SupportsReasoningEffort: new(true),
		}),
		models: []spec{
			gpt("gpt-5.4", usd(2.5, 15, 0.25, 2.5), efforts[:5]),
			gpt("gpt-5.4-mini", usd(0.75, 4.5, 0.075, 0.75), efforts[:5]),
			gpt("gpt-5.4-nano", usd(0.2, 1.25, 0.02, 0.2), efforts[:5]),
			gpt("gpt-5.5", usd(5, 30, 0.5, 5), efforts[:5]),
			gpt("gpt-5.6-sol", usd(4, 20, 0.4, 5), efforts),
			gpt("gpt-5.6-terra", usd(2, 12, 0.2, 2.5), efforts),
			gpt("gpt-5.6-luna", usd(0.2, 1.2, 0.02, 0.25), efforts),
			gpt("gpt-6-astra", usd(10, 50, 1, 12.5), efforts[1:]).alwaysThinking(),
			gpt("gpt-6-sol", usd(2, 10, 0.2, 2.5), efforts),
			gpt("gpt-6-luna", usd(0.1, 0.5, 0.01, 0.125), efforts),
		},
		other: spec{images: true},
	}
}

func compatibleServices() []service {
	usage := llm.Compat{SupportsUsageInStreaming: new(true)}
	effort := usage.Merge(llm.Compat{SupportsReasoningEffort: new(true)})
	var none llm.Compat
	takes := func(efforts ...string) llm.Compat {
		return llm.Compat{SupportsReasoningEffort: new(true), SupportedReasoningEfforts: efforts}
	}
	return []service{{
		id: openRouter, baseURL: "https://openrouter.ai/api/v1", keyVars: []string{"OPENROUTER_API_KEY"},
		compat: usage.Merge(llm.Compat{ThinkingFormat: "openrouter"}),
		models: []spec{{id: "anthropic/claude-sonnet-5"}, {id: "openrouter/auto"}},
	}, {
		id: "deepseek", baseURL: "https://api.deepseek.com", keyVars: []string{"DEEPSEEK_API_KEY"},
		compat: usage.Merge(llm.Compat{ThinkingFormat: "deepseek", RequiresReasoningContent: new(true)}),
		models: []spec{
			{"deepseek-flash", 1_000_000, 384_000, true, true, usd(0.3, 1.2, 0.006, 0.3), takes("low", "high", "max")},
			{"deepseek-v4-pro", 1_000_000, 384_000, true, false, usd(1.32, 3.96, 0.044, 1.32), takes("low", "high", "max")},
		},
	}, {
		id: "google", aliases: []string{"gemini"}, api: apiGoogle, baseURL: "https://generativelanguage.googleapis.com/v1beta",
		keyVars: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, compat: effort,
		models: []spec{
			spec{"gemini-3.1-pro-preview", 1_048_576, 65_536, true, true, usd(2, 12, 0.2, 2), none}.alwaysThinking(),
			{"gemini-3-flash-preview", 1_048_576, 65_536, true, true, usd(0.5, 3, 0.05, 0.5), llm.Compat{SupportedReasoningEfforts: []string{"minimal", "low", "medium", "high"}}},
		},
		other: spec{images: true},
	}, {
		id: "groq", baseURL: "https://api.groq.com/openai/v1", keyVars: []string{"GROQ_API_KEY"}, compat: effort,
		models: []spec{
			{id: "openai/gpt-oss-120b", window: 131_072, reasoning: true, price: usd(0.15, 0.6, 0.15, 0.15)},
			{id: "openai/gpt-oss-20b", window: 131_072, reasoning: true, price: usd(0.075, 0.3, 0.075, 0.075)},
		},
	}, {
		id: "mistral", baseURL: "https://api.mistral.ai/v1", keyVars: []string{"MISTRAL_API_KEY"},
		compat: llm.Compat{
			RequiresMistralToolIDs: new(true), RequiresToolResultName: new(true), RequiresAssistantAfterToolResult: new(true),
		},
		models: []spec{
			{id: "mistral-large-latest", window: 262_144, maxTokens: 16_384, images: true, price: usd(0.5, 1.5, 0.5, 0.5)},
			{id: "mistral-small-latest", window: 262_144, maxTokens: 16_384, images: true, price: usd(0.15, 0.6, 0.15, 0.15)},
		},
	}, {
		id: "xai", aliases: []string{"x-ai"}, baseURL: "https://api.x.ai/v1", keyVars: []string{"XAI_API_KEY"}, compat: usage,
		models: []spec{
			spec{"grok-4.7", 500_000, 64_000, true, true, usd(2, 6, 0.5, 2), none}.alwaysThinking(),
			{"grok-4.3", 1_000_000, 64_000, true, true, usd(1.25, 2.5, 0.2, 1.25), none},
		},
	}, {
		id: "moonshot", aliases: []string{"moonshotai"}, baseURL: "https://api.moonshot.ai/v1", keyVars: []string{"MOONSHOT_API_KEY"},
		compat: usage.Merge(llm.Compat{RequiresReasoningContent: new(true)}),
		models: []spec{spec{"kimi-k3", 1_048_576, 1_048_576, true, true, usd(3, 15, 0.3, 3), takes("low", "high", "max")}.alwaysThinking()},
	}, {
		id: "zai", aliases: []string{"z-ai", "z.ai"}, baseURL: "https://api.z.ai/api/paas/v4", keyVars: []string{"ZAI_API_KEY", "Z_AI_API_KEY"},
		compat: llm.Compat{ThinkingFormat: "zai"},
		models: []spec{{"glm-5.2", 1_000_000, 32_000, true, false, usd(1.4, 4.4, 0.26, 1.4), takes("high", "max")}},
	}, {
		id: "together", baseURL: "https://api.together.xyz/v1", keyVars: []string{"TOGETHER_API_KEY"},
		compat: llm.Compat{ThinkingFormat: "together"},
		models: []spec{{"moonshotai/Kimi-K2.6", 262_144, 32_768, true, true, usd(1.2, 4.5, 0.2, 1.2), none}},
	}, {
		id: "cerebras", baseURL: "https://api.cerebras.ai/v1", keyVars: []string{"CEREBRAS_API_KEY"},
		compat: llm.Compat{SupportsReasoningEffort: new(true)},
		models: []spec{{id: "gpt-oss-120b", window: 131_072, reasoning: true, price: usd(0.35, 0.75, 0.35, 0.35)}},
	}}
}

func localServices() []service {
	usage := llm.Compat{SupportsUsageInStreaming: new(true)}
	return []service{{
		id: ollama, api: apiOllama, baseURL: "http://127.0.0.1:11434", urlVar: "OLLAMA_HOST",
		keyVars: []string{"OLLAMA_API_KEY"}, local: true, sought: true,
		compat: usage.Merge(llm.Compat{
			SupportsReasoningEffort: new(true), SupportedReasoningEfforts: []string{"none", "low", "medium", "high"},
		}),
	}, {
		id: llamaCpp, aliases: []string{"llama.cpp", "llamacpp"}, baseURL: "http://127.0.0.1:8080/v1", urlVar: "LLAMA_CPP_BASE_URL",
		keyVars: []string{"LLAMA_API_KEY"}, local: true, sought: true,
		compat: usage.Merge(llm.Compat{ThinkingFormat: "qwen-chat-template"}),
	}, {
		id: "lmstudio", baseURL: "http://127.0.0.1:1234/v1", keyVars: []string{"LM_API_TOKEN"}, local: true, compat: usage,
	}, {
		id: "vllm", baseURL: "http://127.0.0.1:8000/v1", keyVars: []string{"VLLM_API_KEY"}, local: true, compat: usage,
	}}
}

func usd(input, output, cacheRead, cacheWrite float64) llm.Price {
	return llm.Price{Input: input, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}
}

// serviceNamed finds a built-in provider by its id or an alias, in any letter case.
func serviceNamed(name string) *service {
	name = strings.ToLower(name)
	all := services()
	for i := range all {
		if all[i].id == name || slices.Contains(all[i].aliases, name) {
			return &all[i]
		}
	}
	return nil
}

// serviceAt finds the hosted provider that an address belongs to.
func serviceAt(baseURL string) *service {
	host := hostOf(baseURL)
	all := services()
	for i := range all {
		if !all[i].local && hostOf(all[i].baseURL) == host {
			return &all[i]
		}
	}
	return nil
}

// spec describes one of the service's models. A dated snapshot counts as the model itself.
func (s *service) spec(id string) spec {
	if s.id == openRouter {
		return routedSpec(id)
	}
	for _, m := range s.models {
		rest, ok := strings.CutPrefix(id, m.id)
		if ok && (rest == "" || strings.HasPrefix(rest, "-20") && strings.Trim(rest, "-0123456789") == "") {
			return m
		}
	}
	return s.other
}

// routedSpec describes an OpenRouter model by its maker's entry. The router translates requests,
// so the maker's switches do not apply, but for those that it passes through.
func routedSpec(id string) spec {
	name, rest, _ := strings.Cut(id, "/")
	maker := serviceNamed(name)
	if maker == nil || maker.id == openRouter {
		return spec{}
	}
	compat := llm.Compat{RequiresReasoningContent: maker.compat.RequiresReasoningContent}
	if maker.api == apiAnthropic {
		rest, compat.CacheControlFormat = strings.ReplaceAll(rest, ".", "-"), "anthropic"
	}
	m := maker.spec(rest)
	compat.ReasoningEffortMap = m.compat.ReasoningEffortMap
	m.compat = compat
	return m
}
