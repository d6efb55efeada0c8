package wire

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

// classifyAccountLimit reports whether e is caused by the type or plan of the key. If so, it reclassifies e and
// adds advice to its message.
func classifyAccountLimit(e *llm.Error, c errorBody) bool {
	var advice string
	switch {
	case c.has(llm.WorkspaceHeader):
		e.Kind, e.RejectedPart = llm.Auth, llm.NeedsWorkspace
		advice = "this key needs the id of a workspace, which the Claude Console shows under Settings, Workspaces; " +
			"run `chela onboard`, or add " + llm.WorkspaceHeader + " to the provider's headers"
	case e.Kind == llm.RateLimit && c.has("quota") && regexp.MustCompile(`\blimit: 0(?:[^\d.]|\.?$|\.\s)`).MatchString(c.searchText):
		e.Kind, e.RejectedPart, e.RetryAfter = llm.Invalid, llm.NoQuota, 0
		advice = "this key's plan has no quota for this model, so waiting will not help; choose another model, or turn on billing"
	default:
		sizes := regexp.MustCompile(`tokens per min[^:]*: limit (\d+), requested ~?(\d+)`).FindStringSubmatch(c.searchText)
		if sizes == nil {
			return false
		}
		allowance, requested := Tokens(gjson.Parse(sizes[1])), Tokens(gjson.Parse(sizes[2]))
		if requested <= allowance {
			return false
		}
		e.Kind, e.RejectedPart, e.Allowance, e.Requested = llm.RateLimit, llm.PlanTooSmall, allowance, requested
		advice = fmt.Sprintf("this key's plan is too small for the request, since it allows %d tokens a minute; "+
			"start afresh with /new, choose another model, or raise the plan", allowance)
	}
	e.NoRetry, e.Message = true, advice+": "+e.Message
	return true
}

// classifyPlan is classifyAccountLimit for the errors of a ChatGPT plan, which may also come inside a stream.
func classifyPlan(e *llm.Error, c errorBody) bool {
	var advice string
	switch c.fields.Get("code").Str {
	case "subscription_sharing_usage_limit_exceeded":
		e.Kind, e.RejectedPart = llm.RateLimit, llm.PlanLimit
		advice = "the usage limit of your ChatGPT plan, or the one that you set for chela, is reached; manage usage at " + llm.PlanUsagePage
	case "subscription_sharing_user_not_eligible":
		e.Kind, e.RejectedPart = llm.Auth, llm.SignIn
		advice = "this ChatGPT account or workspace may not use its plan in other apps; run `chela logout openai`, and use an API key"
	case "chatpass_v2_scope_not_authorized", "chatpass_v2_invalid_authorization_context", "subscription_sharing_invalid_user":
		e.Kind, e.RejectedPart = llm.Auth, ""
		return true
	case "subscription_sharing_unsupported_capability", "subscription_sharing_route_not_supported":
		if e.Kind, e.RejectedPart = llm.Invalid, ""; c.has("reasoning.summary") {
			e.RejectedPart = llm.ReasoningSummary
		}
		advice = "a ChatGPT plan does not cover this model, or a part of the request"
	case "subscription_sharing_usage_unavailable", "subscription_sharing_user_unavailable":
		e.Kind, e.RejectedPart = llm.Transient, ""
		return true
	default:
		return false
	}
	e.NoRetry, e.Message = true, advice+": "+e.Message
	return true
}

// classifyCloud is classifyAccountLimit for Amazon Bedrock and Azure, where an account has access model by model. A
// refusal of one model must not rule out the key for the others.
func classifyCloud(e *llm.Error, status int, c errorBody) bool {
	var advice string
	switch {
	case status == http.StatusFailedDependency: // Bedrock's model failed while it worked
		e.Kind, e.RejectedPart = llm.Transient, ""
		return true
	case c.has("deploymentnotfound"):
		advice = "on Azure a model is named by its deployment, and this resource has none of that name"
	case c.has("on-demand throughput isn"):
		advice = "this model needs an inference profile, so put global. or your area's prefix, such as us. or eu., before its id"
	case c.has("model identifier is invalid"):
		advice = "Bedrock has no such model in this region"
	case status == http.StatusForbidden && c.has("access to the model", "model access is denied", "not authorized to perform: bedrock:invokemodel"):
		advice = "the AWS account or its IAM policy does not allow this model"
	default:
		return false
	}
	e.Kind, e.RejectedPart, e.NoRetry, e.Message = llm.Invalid, llm.NoSuchModel, true, advice+": "+e.Message
	return true
}

// explainSubscription explains Anthropic's refusal of a subscription token, whose message is often just "Error".
func explainSubscription(e *llm.Error, key string) {
	if !llm.IsSubscriptionToken(key) || e.RejectedPart == llm.NeedsWorkspace {
		return
	}
	c := errorBody{searchText: strings.ToLower(e.Message)}
	noDetail := c.searchText == "error" && (e.Status == http.StatusBadRequest || e.Status == http.StatusTooManyRequests)
	if noDetail || e.Kind == llm.Auth || c.has("oauth", "claude code", "extra usage", "third-party") {
		e.Kind, e.RejectedPart, e.RetryAfter = llm.Auth, llm.SubscriptionToken, 0
		e.Message = "this is the token of a Claude subscription, which Anthropic keeps for its own apps; " +
			"chela needs an API key from the Claude Console: " + e.Message
	}
}

// connectAdvice says what to check when a server cannot be reached from the system goos.
func connectAdvice(err error, goos string) string {
	const usual = "check that the server is running and baseUrl is right"
	dial, ok := errors.AsType[*net.OpError](err)
	if !ok || goos != "darwin" || !errors.Is(err, syscall.EHOSTUNREACH) {
		return usual
	}
	if to, ok := dial.Addr.(*net.TCPAddr); ok && (to.IP.IsPrivate() || to.IP.IsLinkLocalUnicast()) {
		return "allow chela in System Settings, Privacy & Security, Local Network, since macOS can keep a service off it without asking; else " + usual
	}
	return usual
}
