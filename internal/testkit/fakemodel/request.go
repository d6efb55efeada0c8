package fakemodel

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Request is one request, in the same shape for every API.
type Request struct {
	API      string
	Model    string
	Key      string // from the API's key header or the bearer token; if signed, "ID REGION SERVICE"
	Header   http.Header
	Body     []byte
	System   string
	Tools    []Tool
	Messages []Message

	history string // a digest of the messages, for signatures that bind them
}

// Tool is a tool that the model was offered.
type Tool struct {
	Name, Description string
	Schema            string // JSON text
}

// Message is one message of a request. Over Anthropic Messages, each block of a user turn is one.
type Message struct {
	Role     string // user, assistant or tool
	Text     string
	Thinking string
	Images   int
	Calls    []Call
	CallID   string // the id of the call that a tool message answers
	IsError  bool   // only Anthropic Messages and Gemini have this flag
}

func (m *Message) addText(text string) {
	if m.Text != "" {
		m.Text += "\n"
	}
	m.Text += text
}

// Said returns the text of all the user messages.
func (r Request) Said() string { return strings.Join(textsOf(r.Messages, "user"), "\n") }

// Fresh returns the text of the user messages after the last assistant message.
func (r Request) Fresh() string {
	start := len(r.Messages)
	for start > 0 && r.Messages[start-1].Role != "assistant" {
		start--
	}
	return strings.Join(textsOf(r.Messages[start:], "user"), "\n")
}

// Results returns the text of every tool result, oldest first.
func (r Request) Results() []string { return textsOf(r.Messages, "tool") }

// ToolNames returns the names of the tools offered, in order.
func (r Request) ToolNames() []string {
	var names []string
	for _, t := range r.Tools {
		names = append(names, t.Name)
	}
	return names
}

// Get reads a field of the body by a gjson path, such as "thinking.budget_tokens".
func (r Request) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

func textsOf(messages []Message, role string) []string {
	var texts []string
	for _, m := range messages {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// read parses a request, and returns the reason why a real service would refuse it.
func (s *Server) read(api, model string, header http.Header, body []byte) (Request, error) {
	if !utf8.Valid(body) || !gjson.ValidBytes(body) {
		return Request{}, errors.New("the body is not valid JSON in UTF-8")
	}
	if len(body) > 32<<20 {
		return Request{}, errors.New("the request exceeds 32 MB")
	}
	fields := gjson.ParseBytes(body).Map()
	req := Request{
		API: api, Model: cmp.Or(model, fields["model"].Str), Header: header, Body: body,
		Key: cmp.Or(header.Get("X-Api-Key"), header.Get("X-Goog-Api-Key"), header.Get("Api-Key"),
			strings.TrimPrefix(header.Get("Authorization"), "Bearer ")),
	}
	if req.Model == "" || !fields["stream"].Bool() && api != Gemini && api != Bedrock {
		return req, errors.New("model and stream: true are required")
	}
	read := s.readOpenAI
	switch api {
	case Anthropic:
		read = s.readAnthropic
	case Responses:
		read = s.readResponses
	case Bedrock:
		read = readBedrock
	case Gemini:
		read = readGemini
	case Ollama:
		read = readOllama
	}
	if err := read(&req, fields); err != nil {
		return req, err
	}
	if len(req.Messages) == 0 {
		return req, errors.New("messages must not be empty")
	}
	return req, cmp.Or(checkTools(req.Tools), s.checkDialect(req), checkPairing(req.Messages))
}

// newCallID returns a call id that every provider accepts.
func (s *Server) newCallID() string { return fmt.Sprintf("call%05d", s.calls.Add(1)%100_000) }
