// Package openaiapi lets OpenAI clients talk to chela's agents, over Chat Completions and Responses.
package openaiapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/base/texts"
)

type object = map[string]any

type server struct {
	app app.Services
	// holdBack is how long the start of each model message is buffered. keepAlive is the longest that a stream stays
	// silent.
	holdBack, keepAlive time.Duration
}

// New returns the handler for everything under /v1/. It treats every caller as the owner, so it must be served behind
// a login.
func New(a app.Services) http.Handler {
	return &server{app: a, holdBack: 400 * time.Millisecond, keepAlive: 10 * time.Second}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.route(w, r); err != nil {
		toAPIError(err).write(w)
	}
}

func (s *server) route(w http.ResponseWriter, r *http.Request) error {
	endpoints := s.app.Config().Gateway.HTTP.Endpoints
	path, method := strings.TrimSuffix(r.URL.Path, "/"), http.MethodPost
	var serve func(http.ResponseWriter, *http.Request) error
	switch {
	case path == "/v1/chat/completions" && !endpoints.ChatCompletions.Enabled:
		return endpointDisabled(path, "chatCompletions")
	case path == "/v1/responses" && !endpoints.Responses.Enabled:
		return endpointDisabled(path, "responses")
	case path == "/v1/chat/completions":
		serve = s.chat
	case path == "/v1/responses":
		serve = s.responses
	case path == "/v1/models", strings.HasPrefix(path, "/v1/models/"):
		serve, method = s.models, http.MethodGet
	default:
		return newAPIError(http.StatusNotFound, "not_found", "chela has no %s; it serves /v1/chat/completions, /v1/responses and /v1/models", quote(path))
	}
	if r.Method != method {
		w.Header().Set("Allow", method)
		return newAPIError(http.StatusMethodNotAllowed, "method_not_allowed", "%s takes only %s", quote(path), method)
	}
	return serve(w, r)
}

func endpointDisabled(path, name string) error {
	return newAPIError(http.StatusNotFound, "endpoint_disabled",
		"%s is switched off; turn it on with `chela config set gateway.http.endpoints.%s.enabled true`", path, name)
}

// modelIDs returns the model ids by which clients address the agents.
func (s *server) modelIDs() (ids []string) {
	for _, product := range []string{"openclaw", "chela"} {
		ids = append(ids, product, product+"/default")
		for _, agent := range s.app.Config().AgentIDs() {
			if agent != "default" {
				ids = append(ids, product+"/"+agent)
			}
		}
	}
	return ids
}

// agentOf returns the agent that a model id names, or "" for the default one.
func (s *server) agentOf(model string) (string, error) {
	id := strings.ToLower(strings.TrimSpace(model))
	if product, agent, ok := strings.Cut(id, ":"); ok { // older clients write openclaw:main or agent:main
		id = strings.Replace(product, "agent", "chela", 1) + "/" + agent
	}
	if id != "" && !slices.Contains(s.modelIDs(), id) {
		return "", invalidParam("model", "model_not_found",
			"there is no model %s: here a model is an agent, so use one of %s (the x-chela-model header chooses the model behind it)",
			quote(model), strings.Join(s.modelIDs(), ", "))
	}
	if _, agent, _ := strings.Cut(id, "/"); agent != "default" {
		return agent, nil
	}
	return "", nil
}

func (s *server) models(w http.ResponseWriter, r *http.Request) error {
	describe := func(id string) object { return object{"id": id, "object": "model", "created": 0, "owned_by": "chela"} }
	if id := strings.Trim(strings.TrimPrefix(r.URL.Path, "/v1/models"), "/"); id != "" {
		if _, err := s.agentOf(id); err != nil {
			f := toAPIError(err)
			f.status = http.StatusNotFound
			return f
		}
		protocol.WriteJSON(w, http.StatusOK, describe(id))
		return nil
	}
	var models []object
	for _, id := range s.modelIDs() {
		models = append(models, describe(id))
	}
	protocol.WriteJSON(w, http.StatusOK, object{"object": "list", "data": models})
	return nil
}

// readBody decodes a request, within the configured limit.
func (s *server) readBody(w http.ResponseWriter, r *http.Request, into any) error {
	limit := int64(s.app.Config().Gateway.MaxBodyBytes)
	tooLarge := newAPIError(http.StatusRequestEntityTooLarge, "request_too_large",
		"the request is larger than %d bytes; send less, or raise gateway.maxBodyBytes", limit)
	if r.ContentLength > limit {
		return tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return badRequest("", "the request's body could not be read: %v", err)
	}
	text, err := texts.Decode(data)
	if err != nil {
		return badRequest("", "the request's body is not in UTF-8; encode it as UTF-8")
	}
	data = []byte(text)
	if err := protocol.CheckValues(data); err != nil {
		return badRequest("", "%v", err)
	}
	err = json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := strings.TrimPrefix(wrong.Field, "commonFields.")
		if field == "" {
			return badRequest("", "the request must be a JSON object")
		}
		return badRequest(field, "%s cannot be a JSON %s", field, wrong.Value)
	} else if err != nil {
		return badRequest("", "the request is not valid JSON: %v", err)
	}
	return nil
}

// quote shortens and quotes a client's text for an error message.
func quote(text string) string { return `"` + texts.Line(text, 100) + `"` }
