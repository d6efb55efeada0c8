package config

// Models configures providers beyond, or in place of, the built-in catalogue.
type Models struct {
	Mode      string              `json:"mode" doc:"Whether the built-in catalogue is kept."` // merge (default), replace
	Providers map[string]Provider `json:"providers" doc:"Model providers, by id."`
}

// Provider is one model server.
type Provider struct {
	BaseURL    string            `json:"baseUrl" doc:"Address of the API."`
	APIKey     string            `json:"apiKey" secret:"true" doc:"The key."`
	APIKeys    []string          `json:"apiKeys" secret:"true" doc:"Further keys, tried in order."`
	API        string            `json:"api" doc:"The wire protocol."`
	Auth       string            `json:"auth" doc:"The kind of credential." enum:"api-key,token,oauth,aws-sdk"`
	AuthHeader bool              `json:"authHeader" doc:"Send the key as a bearer token."`
	Headers    map[string]string `json:"headers" secret:"true" doc:"Extra request headers."`
	Models     []Model           `json:"models" doc:"The provider's models."`
}

// Model describes one model of a provider.
type Model struct {
	ID            string   `json:"id" doc:"The model's name at the provider."`
	Name          string   `json:"name" doc:"A name for people."`
	Input         []string `json:"input" doc:"What the model takes: text, image."`
	ContextWindow int      `json:"contextWindow" doc:"The window, in tokens."`
	MaxTokens     int      `json:"maxTokens" doc:"Most tokens of one reply."`
}
