// Package provider sends a model request through the adapter for its model's API.
package provider

import (
	"context"
	"fmt"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/anthropic"
	"chela/internal/model/google"
	"chela/internal/model/ollama"
	"chela/internal/model/openai"
	"chela/internal/model/responses"
	"chela/internal/model/toolset"
	"chela/internal/model/wire"
)

// Client is the llm.Provider for every API. It is safe for concurrent use, and one should serve the
// whole process so that connections are reused.
type Client struct{ transport *wire.Transport }

// New makes a client. It reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY with getenv.
func New(getenv func(string) string) *Client { return &Client{wire.NewTransport(getenv)} }

// Stream implements llm.Provider. onDelta may be nil.
func (c *Client) Stream(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	api, err := adapter(req.Model)
	if err != nil {
		return llm.Message{}, err
	}
	tools := fit(req.Model, req.Tools)
	reply, err := c.transport.Stream(ctx, api, tools.Request(req), onDelta)
	tools.Restore(&reply)
	return reply, err
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.Close() }

// Encode returns the body that Stream sends for req, and depends on nothing else. The messages come
// after the tools and the prompt and before the settings that vary, so up to the end of its last
// message a body is a prefix of the next turn's, cache markers aside.
func Encode(req llm.Request) ([]byte, error) {
	api, err := adapter(req.Model)
	if err != nil {
		return nil, err
	}
	return api.Encode(fit(req.Model, req.Tools).Request(req)), nil
}

// Skipped returns a warning for the tools that model's provider would refuse however they were put,
// and that requests therefore leave out.
func Skipped(model llm.Model, tools []llm.ToolSpec) []string { return fit(model, tools).Skipped }

func fit(model llm.Model, tools []llm.ToolSpec) toolset.Set {
	if llm.Off(model.Compat.SupportsTools) {
		return toolset.Set{}
	}
	// Gemini and Kimi have the same demands behind another API or a router.
	dialect := toolset.Dialect{Google: model.API == google.Name || strings.Contains(model.ID, "gemini"), Moonshot: toolset.IsMoonshot(model)}
	if model.API != anthropic.Name && model.API != ollama.Name {
		dialect.MaxTools = 128
	}
	return toolset.Fit(tools, dialect)
}

func adapter(model llm.Model) (wire.API, error) {
	api, err := protocol(model)
	if err == nil && llm.On(model.Compat.ToolsInPrompt) {
		api = toolsInPrompt{api}
	}
	return api, err
}

// toolsInPrompt changes only what is sent. The reply is still read knowing the tools, so that the
// calls in its text are found.
type toolsInPrompt struct{ wire.API }

func (a toolsInPrompt) Encode(req llm.Request) []byte { return a.API.Encode(toolset.InPrompt(req)) }

func protocol(model llm.Model) (wire.API, error) {
	switch model.API {
	case openai.Name:
		return openai.API{}, nil
	case responses.Name, responses.AzureName:
		return responses.API{}, nil
	case anthropic.Name:
		return anthropic.API{}, nil
	case google.Name:
		return google.API{}, nil
	case ollama.Name:
		return ollama.API{}, nil
	}
	return nil, &llm.Error{Kind: llm.Invalid, Message: fmt.Sprintf(
		"%s uses the API %q, which chela does not speak; set models.providers.%s.api to %s, %s, %s, %s or %s",
		model.Ref(), model.API, model.Provider, openai.Name, responses.Name, anthropic.Name, google.Name, ollama.Name)}
}
