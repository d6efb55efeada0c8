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
