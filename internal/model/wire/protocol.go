package wire

import (
	"io"
	"net/http"
	"net/url"

	"chela/internal/core/llm"
)

// Protocol describes one model API. Each has its own package, and package protocols lists them all.
type Protocol struct {
	// Name is the value of a provider's "api" setting, and of llm.Model.API.
	Name string
	// Encode returns the body of a streaming request. It must depend only on req. The tools in req are already
	// in a form that the provider accepts.
	Encode func(req llm.Request) []byte
	// SetPath turns the model's base URL, which has no trailing slash, into the address of a request.
	SetPath func(u *url.URL, model llm.Model)
	// NewDecoder returns a decoder that reads one response into reply.
	NewDecoder func(reply *Reply) Decoder

	// The other fields are optional.

	// KeyHeader names the header for API keys. If it is empty, every key is sent as a bearer token.
	KeyHeader string
	// SetHeaders adds any other headers that all requests need.
	SetHeaders func(header http.Header, key string, bearer bool)
	// JSONLines is set if a stream has one JSON object per line instead of server-sent events.
	JSONLines bool
	// Unframe turns the body of a response that has a binary framing into server-sent events.
	Unframe func(body io.Reader) io.Reader
	// MaxTools is the most tools that a request may have, or 0 for no limit.
	MaxTools int
	// ModelsURL returns the address of the server's list of models. The default is baseURL + "/models".
	ModelsURL func(baseURL string) string
}

// Authorize sets the headers that any request to the API needs. An empty key is not sent.
func (p Protocol) Authorize(header http.Header, key string, bearer bool) {
	switch {
	case key == "":
	case bearer || p.KeyHeader == "":
		header.Set("Authorization", "Bearer "+key)
	default:
		header.Set(p.KeyHeader, key)
	}
	if p.SetHeaders != nil {
		p.SetHeaders(header, key, bearer)
	}
}

// Decoder reads one response. It is given only valid JSON, and never an error event.
type Decoder interface {
	// Event reads one event of a stream.
	Event(data string)
	// Body reads the whole response of a server that did not stream.
	Body(body string)
	// End is called after the last event, or after Body.
	End()
}
