package fakemodel

import (
	"fmt"
	"net/http"
	"strings"
)

// Refusals counts the valid requests that were refused because of a simulated account or server limit. They are
// not violations, since a client can discover these limits only by trying.
func (s *Server) Refusals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals
}

func (s *Server) accountRefusal(req Request) (reply Reply, refused bool) {
	const allowance = 8000
	requested := 0
	if s.has(SmallPlan) {
		requested = len(req.Body)/4 + int(req.Get("max_tokens").Int()+req.Get("max_completion_tokens").Int())
	}
	switch {
	case requested > allowance:
		reply.Status, reply.Raw = http.StatusRequestEntityTooLarge, fmt.Sprintf(`{"error":{"type":"tokens","code":"rate_limit_exceeded","message":`+
			`"Request too large for model on tokens per minute (TPM): Limit %d, Requested %d, please reduce your message size and try again."}}`, allowance, requested)
	case s.has(FreeGemini) && strings.Contains(req.Model, "pro"):
		reply.Status, reply.Error = http.StatusTooManyRequests, "You exceeded your current quota.\n"+
			"* Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, model: "+req.Model+"\nPlease retry in 41.5s."
	case s.has(Unverified) && req.Get("reasoning.summary").Exists():
		reply.Status, reply.Raw = http.StatusBadRequest, `{"error":{"type":"invalid_request_error","code":"unsupported_value","param":"reasoning.summary",`+
			`"message":"Your organization must be verified to generate reasoning summaries."}}`
	case s.has(SeveralWorkspaces) && req.Header.Get("Anthropic-Workspace-Id") == "":
		reply.Status, reply.Error = http.StatusBadRequest, "anthropic-workspace-id is required when authenticating with an identity-linked API key"
	case s.has(Subscription) && strings.HasPrefix(req.Key, "sk-ant-oat"):
		reply.Status, reply.Error = http.StatusBadRequest, "Error"
	case s.has(NoEagerInput) && req.Get("tools.0.eager_input_streaming").Exists():
		reply.Status, reply.Error = http.StatusBadRequest, "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"
	}
	return reply, reply.Status != 0
}
