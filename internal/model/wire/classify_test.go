package wire

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/core/llm"
)

func says(message string) string { return `{"error":{"message":"` + message + `"}}` }

func coded(code, message string) string {
	return `{"error":{"code":"` + code + `","message":"` + message + `"}}`
}

func TestClassify(t *testing.T) {
	overflow := func(prompt, window int) llm.Error {
		return llm.Error{Kind: llm.Overflow, PromptTokens: prompt, Window: window}
	}
	invalid := func(culprit llm.RejectedPart) llm.Error { return llm.Error{Kind: llm.Invalid, RejectedPart: culprit} }
	rate, billing, auth := llm.Error{Kind: llm.RateLimit}, llm.Error{Kind: llm.Billing}, llm.Error{Kind: llm.Auth}
	transient, refused := llm.Error{Kind: llm.Transient}, llm.Error{Kind: llm.Refused}
	for _, c := range []struct {
		status int
		body   string
		want   llm.Error
	}{
		{400, says("prompt is too long: 213462 tokens > 200000 maximum"), overflow(213462, 200000)},
		{400, says("input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"), overflow(198000, 200000)},
		{413, `{"error":{"type":"request_too_large","message":"Request exceeds the maximum size"}}`, overflow(0, 0)},
		{400, says("This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens."), overflow(9000, 8192)},
		{400, `{"object":"error","message":"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the completion)."}`, overflow(4000, 4096)},
		{400, says("This endpoint's maximum context length is 131,072 tokens. However, you requested about 150000 tokens (140000 of text input, 2000 of image input)"), overflow(140000, 131072)},
		{400, "[" + says("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).") + "]", overflow(1200000, 1048576)},
		{400, `{"error":{"code":400,"message":"no","type":"exceed_context_size_error","n_prompt_tokens":5000,"n_ctx":4096}}`, overflow(5000, 4096)},
		{500, `{"error":"prompt too long; exceeded max context length by 9 tokens"}`, overflow(0, 0)},
		{400, `{"code":"x","error":"This model's maximum prompt length is 131072 but the request contains 537812 tokens."}`, overflow(537812, 131072)},
		{400, says("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"), overflow(40000, 32768)},
		{400, says("Your request exceeded model token limit: 262144"), overflow(0, 262144)},
		{400, says("invalid params, context window exceeds limit"), overflow(0, 0)},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"Input is too long for requested model."}}}`, overflow(0, 0)},
		{0, coded("context_length_exceeded", "no"), overflow(0, 0)},
		{400, "", overflow(0, 0)},
		{400, coded("1261", "Prompt exceeds max length"), overflow(0, 0)},
		{400, says("The input (300000 tokens) is longer than the model's context length (262144 tokens)."), overflow(300000, 262144)},
		{500, `{"error":"input length (9000 tokens) exceeds the model's maximum context length (8192 tokens)"}`, overflow(9000, 8192)},
		{400, says("prompt token count of 140000 exceeds the limit of 128000"), overflow(140000, 128000)},
		{400, says("Request payload size exceeds the limit: 20971520 bytes."), overflow(0, 0)},

		{402, says("This request requires more credits, or fewer max_tokens."), billing},
		{400, says("Your credit balance is too low to access the API."), billing},
		{400, says("You have reached your specified API usage limits."), billing},
		{429, coded("insufficient_quota", "You exceeded your current quota"), billing},
		{403, says("Key limit exceeded"), billing},
		{429, `{"error":{"type":"exceeded_current_quota_error","message":"Check your account"}}`, billing},
		{429, coded("credit_balance_exhausted", "no"), billing},
		{429, coded("organization_usage_limit_exceeded", "no"), billing},
		{400, `{"error":{"status":"FAILED_PRECONDITION","message":"No free tier in your country. Please enable billing"}}`, billing},
		{402, says("Usage limit reached for this 5 hour window; it resets at noon"), rate},
		{429, says("Too many tokens; the limit is 30000. Reduce the length of the messages."), rate},
		{429, coded("insufficient_quota", "Allocated quota exceeded"), rate},
		{400, `{"message":"ThrottlingException: Too many tokens"}`, rate},
		{0, `{"type":"error","error":{"type":"rate_limit_error","message":"wait"}}`, rate},
		{429, says("Rate limit reached. Please try again in 1m2.5s. Add a payment method at /billing"), llm.Error{Kind: llm.RateLimit, RetryAfter: 62500 * time.Millisecond}},
		{413, coded("rate_limit_exceeded", "Request too large for model on tokens per minute (TPM)"), llm.Error{Kind: llm.RateLimit, NoRetry: true}},
		{429, `{"error":{"message":"You exceeded your current quota, check your billing details","status":"RESOURCE_EXHAUSTED","details":[{"quotaId":"RequestsPerDay"},{"retryDelay": "7s"}]}}`,
			llm.Error{Kind: llm.RateLimit, NoRetry: true, RetryAfter: 7 * time.Second}},

		{429, says("Rate limit exceeded: free-models-per-day."), llm.Error{Kind: llm.RateLimit, NoRetry: true}},

		{401, "", auth},
		{400, `{"code":"Client specified an invalid argument","error":"Incorrect API key provided: xa***ey."}`, auth},
		{403, says("no permission"), auth},
		{400, `{"error":{"message":"no","details":[{"reason":"API_KEY_INVALID"}]}}`, auth},
		{403, says("m requires moderation. Your input was flagged"), refused},
		{400, coded("content_filter", "filtered"), refused},
		{400, says("Output blocked by content filtering policy"), refused},
		{400, says("Content Exists Risk"), refused},
		{400, coded("1301", "System detected potentially unsafe or sensitive content in input or generation."), refused},

		{529, says("Overloaded"), transient},
		{408, "", transient},
		{500, says("Failed to parse input at pos 9: write a note on my credit balance"), transient},
		{500, `{"error":"error parsing tool call: raw='the mail was flagged'"}`, transient},
		{400, coded("tool_use_failed", "parameters for tool view_image did not match"), transient},
		{409, "", transient},
		{503, says("Loading model"), transient},
		{502, "<html><img src=image.png>Bad gateway</html>", transient},
		{0, `{"error":{"type":"overloaded_error"}}`, transient},

		{400, says("messages.0.content.1.image.source.base64: image exceeds 5 MB maximum"), invalid(llm.BadImage)},
		{0, coded("unsupported_image_media_type", "no"), invalid(llm.BadImage)},
		{400, says("Total number of images exceeds the maximum allowed of 8."), invalid(llm.TooManyImages)},
		{400, says("At most 5 image(s) may be provided in one request."), invalid(llm.TooManyImages)},
		{400, `{"error":{"status":"FAILED_PRECONDITION","message":"User location is not supported for the API use."}}`, invalid("")},
		{0, coded("data_residency_mismatch", "no"), invalid("")},
		{404, says("No endpoints found that support image input"), invalid(llm.BadImage)},
		{500, says("image input is not supported - hint: provide the mmproj"), invalid(llm.BadImage)},
		{400, says("Invalid schema for function 'view_image'"), invalid("")},
		{400, says("Invalid `signature` in `thinking` block"), invalid(llm.BadSignature)},
		{400, says("`thinking` blocks in the latest assistant message cannot be modified"), invalid(llm.BadSignature)},
		{404, `{"error":"model 'x' not found"}`, invalid(llm.NoSuchModel)},
		{400, says("x/y is not a valid model ID"), invalid(llm.NoSuchModel)},
		{400, says("max_tokens is too large: 99999"), invalid("")},
		{422, `{"detail":[{"loc":["body","store"],"msg":"Extra inputs are not permitted"}]}`, invalid("")},
		{0, `{"error":{"type":"invalid_request_error","message":"no"}}`, invalid("")},
	} {
		got := *Classify(c.status, nil, c.body)
		if (got.Message == "") != (c.body == "") || strings.Contains(got.Message, "<") {
			t.Errorf("%s: message %q", c.body, got.Message)
		}
		if c.want.Status, c.want.Message = c.status, got.Message; got != c.want {
			t.Errorf("%d %s:\n got %#v\nwant %#v", c.status, c.body, got, c.want)
		}
	}
}

func TestRetryAfterInEveryForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := func(d time.Duration) []string { return []string{time.Now().Add(d).UTC().Format(http.TimeFormat)} }
		for _, c := range []struct {
			header http.Header
			want   time.Duration
		}{
			{http.Header{"Retry-After": {"1.5"}}, 1500 * time.Millisecond},
			{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, 250 * time.Millisecond},
			{http.Header{"Retry-After": date(time.Minute)}, time.Minute},
			{http.Header{"Retry-After": {"1e30"}}, 30 * 24 * time.Hour},
			{http.Header{"Retry-After": date(-time.Minute)}, 0},
			{http.Header{"Retry-After": {"NaN"}}, 0},
		} {
			// Whether a 402 passes by itself depends on the wait.
			e := Classify(http.StatusPaymentRequired, c.header, "")
			if e.RetryAfter != c.want || (e.Kind == llm.RateLimit) != (c.want > 0) {
				t.Errorf("%v: %#v", c.header, e)
			}
		}
		body := fmt.Sprintf(`{"error":{"metadata":{"headers":{"X-RateLimit-Reset":"%d"}}}}`, time.Now().Add(time.Minute).UnixMilli())
		if e := Classify(http.StatusTooManyRequests, nil, body); e.RetryAfter != time.Minute {
			t.Errorf("a reset time in the body: %#v", e)
		}
	})
}

func TestARefusedWayOfThinkingNamesItsSwitch(t *testing.T) {
	for complaint, want := range map[string]string{
		"Reasoning is mandatory for this endpoint and cannot be disabled.": "compat.reasoningEffortMap",
		"thinking.type.disabled is not supported for this model":           "compat.reasoningEffortMap",
		"thinking.type.enabled is not supported for this model":            "compat.adaptiveThinking",
	} {
		if e := Classify(http.StatusBadRequest, nil, says(complaint)); !strings.Contains(e.Message, want) {
			t.Errorf("got %q, want %q in it", e.Message, want)
		}
	}
}
