package wire

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

// errorBody is a provider's error response, parsed from any of the shapes that providers use.
type errorBody struct {
	message    string
	searchText string       // the message with its codes, in lower case, for matching
	fields     gjson.Result // the error object
}

func (c errorBody) has(fragments ...string) bool {
	return slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(c.searchText, f) })
}

func parseErrorBody(body string) errorBody {
	// Only the start of the message is searched, because some servers quote the request after the reason.
	const maxWords = 2000
	if !validJSON(body) {
		message := strings.TrimSpace(regexp.MustCompile(`(?is)<(style|script).*?</(style|script)>|<[a-z/!][^>]*>`).ReplaceAllString(texts.Head(body, maxErrorBody), " "))
		return errorBody{message: message, searchText: strings.ToLower(texts.Head(message, maxWords))}
	}
	fields := gjson.Parse(body)
	if fields.IsArray() {
		fields = fields.Get("0")
	}
	if inner := fields.Get("error"); inner.IsObject() {
		fields = inner
	}
	get := func(path string) string { return fields.Get(path).String() }
	message := cmp.Or(get("message"), get("Message"), get("error"), get("detail"), fields.String())
	if upstream := get("metadata.raw"); upstream != "" {
		message += ": " + upstream
	}
	if param := get("param"); !strings.Contains(message, param) {
		message += " (" + param + ")"
	}
	codes := []string{get("type"), get("code"), get("status"), get("__type"), get("details"), texts.Head(message, maxWords)}
	return errorBody{message: message, searchText: strings.ToLower(strings.Join(codes, " ")), fields: fields}
}

// status is the HTTP status that an error inside a successful response stands for.
func (c errorBody) status() int {
	if code := int(c.fields.Get("code").Int()); code >= 400 && code < 600 {
		return code
	}
	switch {
	case c.has("authentication_error", "permission_error", "invalid_api_key"):
		return http.StatusUnauthorized
	case c.has("not_found_error", "model_not_found"):
		return http.StatusNotFound
	case c.has("invalid_request_error", "invalid_prompt", "data_residency_mismatch"), strings.Contains(c.fields.Get("code").Str, "image"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// Classify decides what a provider's error means. The status is 0 for an error that came inside a
// successful response.
func Classify(status int, header http.Header, body string) *llm.Error {
	c := parseErrorBody(body)
	e := &llm.Error{Status: status, Message: c.message, RetryAfter: retryAfter(header, c)}
	if status == 0 {
		status = c.status()
	}
	e.Kind, e.RejectedPart = kindOf(status, c, e.RetryAfter > 0)
	if classifyPlan(e, c) || classifyCloud(e, status, c) || classifyAccountLimit(e, c) {
		return e
	}
	switch e.Kind {
	case llm.Overflow:
		e.PromptTokens, e.Window = overflowSizes(c)
	case llm.Invalid, llm.Transient:
		if setting, part := compatFix(c); setting != "" {
			e.Kind, e.RejectedPart, e.Message = llm.Invalid, cmp.Or(part, e.RejectedPart), "set compat."+setting+" for this model: "+e.Message
		}
	case llm.RateLimit:
		// One request is over the allowance for a minute, or the day's allowance is spent.
		e.NoRetry = c.has("request too large", "perday", "models-per-day", "too many tokens per day")
	}
	e.NoRetry = e.NoRetry || header.Get("X-Should-Retry") == "false"
	return e
}

// compatFix returns the compat setting that would fix a rejected request, if there is one. If it also returns a
// part, failover applies the setting automatically.
func compatFix(c errorBody) (setting string, part llm.RejectedPart) {
	switch {
	case c.has("must alternate", "successive user"):
		return "requiresAlternatingRoles", ""
	case c.has("thinking.type.disabled", "reasoning is mandatory"):
		return `reasoningEffortMap to {off: "low"}`, ""
	case c.has("thinking.type.enabled"):
		return "adaptiveThinking", ""
	case c.has("reasoning.summary", "reasoning summaries"):
		return "supportsReasoningSummary to false", llm.ReasoningSummary
	case c.has("eager_input_streaming"):
		return "supportsEagerToolInputStreaming to false", llm.EagerInput
	}
	return "", ""
}

// kindOf classifies an error. It tests for billing and rate limits before overflow, since their messages also
// mention tokens and limits.
func kindOf(status int, c errorBody, hasWait bool) (llm.ErrorKind, llm.RejectedPart) {
	refusedRequest := status >= 400 && status < 500 && status != http.StatusRequestTimeout && status != http.StatusConflict
	switch {
	case c.has("tool_use_failed", "failed to parse input at pos", "error parsing tool call"):
		// The server could not parse the model's call. The message quotes the call, so it must not be
		// matched further.
		return llm.Transient, ""
	case status == http.StatusUnauthorized, c.has("api_key_invalid", "incorrect api key"): // Google and xAI say it with a 400
		return llm.Auth, ""
	case status == http.StatusPaymentRequired && (hasWait || isUsageWindow(c)):
		return llm.RateLimit, ""
	case status == http.StatusPaymentRequired, isBilling(c):
		return llm.Billing, ""
	case status == http.StatusTooManyRequests, c.has("rate_limit", "rate limit", "throttl", "resource_exhausted"):
		return llm.RateLimit, ""
	case isFiltered(c):
		return llm.Refused, ""
	case status == http.StatusForbidden && c.has("model_not_found"):
		return llm.Invalid, llm.NoSuchModel
	case status == http.StatusForbidden:
		return llm.Auth, ""
	case refusedRequest && c.has("number of images", "too many images", "image(s) may be provided"):
		return llm.Invalid, llm.TooManyImages
	case isOverflow(c):
		return llm.Overflow, ""
	case refusedRequest && isBadImage(c), c.has("image input is not supported", "failed to load image"):
		return llm.Invalid, llm.BadImage
	case status == http.StatusRequestEntityTooLarge, c.has("payload size exceeds"), status == http.StatusBadRequest && c.message == "":
		return llm.Overflow, ""
	case !refusedRequest:
		return llm.Transient, ""
	case c.has("signature", "could not be verified", "encrypted_content", "items are not persisted", "without its required"), c.has("thinking") && c.has("cannot be modified"):
		return llm.Invalid, llm.BadSignature
	case status == http.StatusNotFound, c.has("model_not_found", "not a valid model", "model not exist", "model not found", "invalid model", "unknown model"):
		return llm.Invalid, llm.NoSuchModel
	}
	return llm.Invalid, ""
}

func isUsageWindow(c errorBody) bool {
	return c.has("usage limit", "usage window", "rate limit", "resets", "will reset", "try again in", "try again later") &&
		!c.has("more credits", "insufficient", "balance")
}

func isBilling(c errorBody) bool {
	if c.has("insufficient_quota") {
		return !c.has("allocated quota", "token-limit", "throttl") // DashScope's name for a passing throttle
	}
	return c.has("billing_error", "billing_hard_limit", "billing_not_active", "credit balance", "insufficient balance",
		"insufficient credit", "requires more credits", "key limit exceeded", "spend limit", "spend_limit", "spending limit",
		"api usage limits", "organization_usage_limit", "credit_balance", "exceeded_current_quota_error") ||
		c.has("failed_precondition") && c.has("billing") // Google also says this of a country that it does not serve
}

func isFiltered(c errorBody) bool {
	return c.has("content_filter", "content filtering policy", "content_policy", "bio_policy", "policy_violation",
		"data_inspection_failed", "requires moderation", "was flagged", "content exists risk", "unsafe or sensitive content")
}

// isBadImage reports whether the provider rejected an image. It ignores errors about a tool or a model that has
// "image" in its name.
func isBadImage(c errorBody) bool {
	return c.has("image", "multimodal", "multi-modal") && !c.has("schema", "tools.", "tools[", "model_not_found", "not_found_error")
}

func retryAfter(header http.Header, c errorBody) time.Duration {
	const longest = 30 * 24 * time.Hour
	number := func(text string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && n > 0 {
			return time.Duration(min(n*float64(unit), float64(longest)))
		}
		return 0
	}
	if wait := cmp.Or(number(header.Get("Retry-After-Ms"), time.Millisecond), number(header.Get("Retry-After"), time.Second)); wait > 0 {
		return wait
	}
	var wait time.Duration
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait = time.Until(at)
	} else if reset := c.fields.Get("metadata.headers.X-RateLimit-Reset").Int(); reset > 0 { // OpenRouter's
		wait = time.Until(time.UnixMilli(reset))
	} else if match := regexp.MustCompile(`(?:try again in |retry in |retrydelay":\s*")((?:[\d.]+(?:ms|[hms]))+)\b`).FindStringSubmatch(c.searchText); match != nil {
		wait, _ = time.ParseDuration(match[1])
	}
	return min(max(wait, 0), longest)
}
