package openaiapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/core/picture"
)

const (
	maxMessages = 10_000
	maxImages   = 100

	noFunctions = "chela does not take the older functions and function messages; use tools"
)

// commonFields are the fields that the requests of both endpoints share.
type commonFields struct {
	Model      string            `json:"model"`
	User       string            `json:"user"`
	Stream     bool              `json:"stream"`
	Tools      []json.RawMessage `json:"tools"`
	ToolChoice json.RawMessage   `json:"tool_choice"`
	Parallel   *bool             `json:"parallel_tool_calls"`
}

type format struct {
	Type string `json:"type"`
}

// checkFormat rejects a response format that chela cannot enforce, since the client would rely on it.
func checkFormat(wanted format, param string) error {
	if wanted.Type != "" && wanted.Type != "text" {
		return badRequest(param, "chela cannot enforce the format %s; ask for it in the message instead", quote(wanted.Type))
	}
	return nil
}

// message is a Chat Completions message or a Responses input item.
type message struct {
	Type       string     `json:"type"`
	ID         string     `json:"id"` // of the item that a reference stands for
	Role       string     `json:"role"`
	Content    content    `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`

	// These fields belong to a function call or its output in the Responses API.
	CallID    string  `json:"call_id"`
	Name      string  `json:"name"`
	Arguments string  `json:"arguments"`
	Output    content `json:"output"`
}

// content is a string or a list of parts.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

type part struct {
	Type     string   `json:"type"`
	Text     string   `json:"text"`
	Refusal  string   `json:"refusal"`
	ImageURL imageURL `json:"image_url"`
	Source   struct { // OpenClaw's way to send a picture or a file
		Data string `json:"data"`
		Name string `json:"filename"`
	} `json:"source"`
	file      // as the Responses API has it
	File file `json:"file"` // as Chat Completions has it
}

type file struct {
	FileName string `json:"filename"`
	FileData string `json:"file_data"`
}

// imageURL is a string, or an object that holds one.
type imageURL struct {
	URL string `json:"url"`
}

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &u.URL)
	}
	type plain imageURL
	return json.Unmarshal(data, (*plain)(u))
}

// conversation is a request's messages, split into system prompts, history and the new message.
type conversation struct {
	system  []string
	history []llm.Message
	message llm.Message
	images  int
	files   int

	results        map[string][]llm.Block // The client's tool results by call id, if the conversation ends with some.
	lastCall       string
	includesCall   bool // The request also holds a call that one of the results answers.
	hasUserMessage bool // A message from the user comes with the results.
}

func readConversation(ctx context.Context, param string, messages []message) (c conversation, err error) {
	if len(messages) > maxMessages {
		return c, badRequest(param, "there are more than %d messages; send only the latest, with a session key", maxMessages)
	}
	for i, m := range messages {
		if err := c.add(ctx, m); err != nil {
			at := fmt.Sprintf("%s[%d]", param, i)
			return c, badRequest(at, "%s: %v", at, err)
		}
	}
	if c.takeResults() {
		return c, nil
	}
	last := len(c.history) - 1
	if last < 0 || c.history[last].Role != llm.User {
		return c, badRequest(param, "%s must end with a message from the user, or with tool results", param)
	}
	c.history, c.message = c.history[:last], c.history[last]
	return c, nil
}

func (c *conversation) add(ctx context.Context, m message) error {
	switch {
	case m.Type == "reasoning": // Some clients send back the reasoning items that another service gave them.
		return nil
	case m.Type == "function_call":
		c.addCall(m.CallID, m.Name, m.Arguments)
		return nil
	case m.Type == "function_call_output":
		return c.addResult(ctx, m.CallID, m.Output)
	case m.Role == "tool":
		return c.addResult(ctx, m.ToolCallID, m.Content)
	case m.Role == "function":
		return errors.New(noFunctions)
	case m.Type != "" && m.Type != "message":
		return fmt.Errorf("chela takes no items of type %s; send messages", quote(m.Type))
	}
	blocks, err := c.blocks(ctx, m.Content, m.Role)
	if err != nil {
		return err
	}
	switch text := llm.JoinText(blocks); m.Role {
	case "system", "developer":
		c.system = append(c.system, text)
	case "user":
		c.history = append(c.history, llm.Message{Role: llm.User, Content: blocks})
	case "assistant":
		if strings.TrimSpace(text) != "" { // Some clients end with an empty assistant message as a placeholder.
			c.history = append(c.history, llm.Message{Role: llm.Assistant, Content: blocks})
		}
		for _, call := range m.ToolCalls {
			c.addCall(call.ID, call.Function.Name, call.Function.Arguments)
		}
	default:
		return fmt.Errorf("the role %s is not one of system, developer, user, assistant and tool", quote(m.Role))
	}
	return nil
}

func (c *conversation) blocks(ctx context.Context, parts content, role string) (blocks []llm.Block, err error) {
	for _, p := range parts {
		block, err := c.block(ctx, p, role)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func (c *conversation) block(ctx context.Context, p part, role string) (llm.Block, error) {
	switch p.Type {
	case "text", "input_text", "output_text", "refusal":
		return llm.Text(cmp.Or(p.Text, p.Refusal)), nil
	case "image_url", "input_image":
		if role != "user" {
			return llm.Block{}, errors.New("only a user's message can hold an image")
		}
		if c.images++; c.images > maxImages {
			return llm.Block{}, fmt.Errorf("a request can hold at most %d images", maxImages)
		}
		return readImage(ctx, p)
	case "file", "input_file":
		if role != "user" {
			return llm.Block{}, errors.New("only a user's message can hold a file")
		}
		if c.files++; c.files > maxFiles {
			return llm.Block{}, fmt.Errorf("a request can hold at most %d files", maxFiles)
		}
		return readFile(ctx, p)
	default:
		return llm.Block{}, fmt.Errorf("chela takes text, images and files, not %s; put the file in the workspace and name it", quote(p.Type))
	}
}

func readImage(ctx context.Context, p part) (llm.Block, error) {
	encoded := p.Source.Data
	if encoded == "" {
		head, rest, _ := strings.Cut(p.ImageURL.URL, ",")
		if head = strings.ToLower(head); !strings.HasPrefix(head, "data:") || !strings.HasSuffix(head, ";base64") {
			return llm.Block{}, errors.New("chela fetches no images; send this one as data:image/png;base64,DATA")
		}
		encoded = rest
	}
	data, err := decodeBase64(encoded)
	if err != nil {
		return llm.Block{}, fmt.Errorf("the image is not valid base64: %w", err)
	}
	return picture.Convert(ctx, data)
}

const maxFiles = 20

func readFile(ctx context.Context, p part) (llm.Block, error) {
	encoded := cmp.Or(p.FileData, p.File.FileData, p.Source.Data)
	if encoded == "" {
		return llm.Block{}, errors.New("chela stores no uploads and fetches no files; send this one in file_data, as base64")
	}
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ",")
	}
	data, err := decodeBase64(encoded)
	if err != nil {
		return llm.Block{}, fmt.Errorf("the file is not valid base64: %w", err)
	}
	return document.AttachAny(ctx, cmp.Or(p.FileName, p.File.FileName, p.Source.Name, "file"), data)
}

// decodeBase64 takes both alphabets, with or without padding.
func decodeBase64(encoded string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "").Replace(encoded))
}
