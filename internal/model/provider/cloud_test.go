package provider

import (
	"fmt"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/fakemodel"
)

func TestClaudeOnBedrockCachesAndThinksThroughAToolLoop(t *testing.T) {
	r := newRig(t, fakemodel.Bedrock)
	r.req.Model.ID = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-sonnet-5"
	r.req.Model.Compat = llm.Compat{CacheControlFormat: "anthropic", AdaptiveThinking: new(true)}
	r.req.Thinking, r.req.Cache = "high", llm.CacheMixed
	r.withTool()
	r.step(fakemodel.Reply{Thinking: "my plan", Calls: reads("{}", "{}")})
	r.req.Messages[3].IsError = true
	sent := r.sent()
	r.equal("read back", []any{sent.Model, sent.Messages[1].Thinking, sent.Messages[3].IsError}, []any{r.req.Model.ID, "my plan", true})
	const long, short = `[{"type":"default","ttl":"1h"}]`, `[{"type":"default"}]`
	for path, want := range map[string]string{"toolConfig.tools": long, "system": long, "messages.0.content": short, "messages.2.content": short} {
		r.equal(path, sent.Get(path+".#.cachePoint").Raw, want)
	}
	r.equal("effort", sent.Get("additionalModelRequestFields.output_config.effort").Str, "high")

	r.req.Tools = nil
	r.equal("with no tools", r.sent().Fresh(), "[The result of read:]\ndone\n[The result of read:]\ndone")
}

func TestAPlansToolsAreInANamespace(t *testing.T) {
	r := newRig(t, fakemodel.Responses, fakemodel.Plan)
	r.req.Model.Plan, r.req.Tools = true, []llm.ToolSpec{{Name: "read"}}
	r.step(fakemodel.Reply{Thinking: "my plan", Calls: reads("{}")})
	r.equal("tools and results", []any{r.sent().ToolNames(), r.sent().Results()}, []any{[]string{"read"}, []string{"done"}})
}

func TestTheErrorsOfPlansAndClouds(t *testing.T) {
	r := newRig(t, fakemodel.Responses)
	coded := func(code string) string { return fmt.Sprintf(`{"error":{"code":%q,"message":"no"}}`, code) }
	said := func(message string) string { return fmt.Sprintf(`{"message":%q}`, message) }
	const limit = "subscription_sharing_usage_limit_exceeded"
	for _, c := range []struct {
		status     int
		body       string
		kind       llm.ErrorKind
		part       llm.RejectedPart
		noRetry    bool
		wantedText string
	}{
		{429, coded(limit), llm.RateLimit, llm.PlanLimit, true, llm.PlanUsagePage},
		{0, `data: {"type":"response.failed","response":` + coded(limit) + "}\n\n", llm.RateLimit, llm.PlanLimit, true, llm.PlanUsagePage},
		{503, coded("subscription_sharing_usage_unavailable"), llm.Transient, "", false, ""},
		{403, coded("subscription_sharing_user_not_eligible"), llm.Auth, llm.SignIn, true, "chela logout openai"},
		{400, coded("subscription_sharing_unsupported_capability"), llm.Invalid, "", true, "does not cover"},
		{404, coded("DeploymentNotFound"), llm.Invalid, llm.NoSuchModel, true, "its deployment"},
		{400, coded("content_filter"), llm.Refused, "", false, ""},
		{429, said("Too many tokens, please wait before trying again."), llm.RateLimit, "", false, ""},
		{429, said("Too many tokens per day, please wait before trying again."), llm.RateLimit, "", true, ""},
		{400, said("Input is too long for requested model."), llm.Overflow, "", false, ""},
		{400, said("The provided model identifier is invalid."), llm.Invalid, llm.NoSuchModel, true, "in this region"},
		{400, said("Invocation of model ID x with on-demand throughput isn’t supported."), llm.Invalid, llm.NoSuchModel, true, "global."},
		{403, `{"Message":"User: u is not authorized to perform: bedrock:InvokeModelWithResponseStream on resource: m"}`, llm.Invalid, llm.NoSuchModel, true, "IAM policy does not allow this model: User"},
		{403, said("The security token included in the request is expired"), llm.Auth, "", false, ""},
		{424, said("The model failed."), llm.Transient, "", false, ""},
	} {
		e := r.fails(fakemodel.Reply{Status: c.status, Raw: c.body}, c.kind, c.wantedText)
		r.equal(c.body, []any{e.RejectedPart, e.NoRetry}, []any{c.part, c.noRetry})
	}
}
