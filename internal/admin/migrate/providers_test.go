package migrate

import (
	"testing"

	"chela/internal/model/credential"
	"chela/internal/testkit/check"
)

func TestCloudProvidersMoveAndACodexSignInDoesNot(t *testing.T) {
	r := newRig(t, `{
		agents: {defaults: {model: {primary: "amazon-bedrock/us.anthropic.claude-opus-4-6-v1:0", fallbacks: ["microsoft-foundry/prod", "openai-codex/gpt-5.5"]}}},
		plugins: {entries: {"amazon-bedrock": {config: {discovery: {enabled: true, region: "eu-west-1"}}}}},
		models: {providers: {
			"amazon-bedrock": {api: "bedrock-converse-stream", auth: "aws-sdk", apiKey: "AWS_ACCESS_KEY_ID"},
			"microsoft-foundry": {baseUrl: "https://r.services.ai.azure.com/openai/v1", api: "openai-responses", authHeader: false,
				headers: {"api-key": "private-azure-key"}, models: [{id: "prod", name: "gpt-5.5"}]},
			"openai-codex": {baseUrl: "https://chatgpt.com/backend-api", api: "openai-codex-responses"}}}}`)
	r.theirs(".env", "AWS_ACCESS_KEY_ID=AKID\nAWS_SECRET_ACCESS_KEY=private-aws-key\n")
	r.theirs("agents/main/agent/auth-profiles.json", `{"profiles": {
		"openai:me": {"type": "oauth", "provider": "openai", "access": "private-access", "refresh": "private-refresh"},
		"anthropic:me": {"type": "token", "provider": "anthropic", "token": "sk-ant-oat01-private"}}}`)
	report := r.move()
	check.Matches(r, report.WillNotWork, "openai-codex/gpt-5.5", "chela login openai", "!bedrock", "!foundry")
	check.Matches(r, report, "openai:me", "was not copied", "Anthropic's terms", "!private")
	cfg := r.config()
	bedrock := cfg.Models.Providers["amazon-bedrock"]
	check.Equal(t, []any{bedrock.Region, bedrock.APIKey, len(cfg.Models.Providers)}, []any{"eu-west-1", "AWS_ACCESS_KEY_ID", 2})
	check.Omits(t, check.ReadFile(t, credential.Path(cfg.Paths.State, "main")), "private-refresh")
}
