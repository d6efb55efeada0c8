package fakemodel

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// AWSSecret is the secret access key with which a signed request must be signed.
const AWSSecret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY" //nolint:gosec // It is the example in AWS's documents.

// checkSignature verifies Signature Version 4, and returns the access key's id, the region and the service.
func checkSignature(r *http.Request, body []byte) (string, error) {
	var credential, names, signature string
	_, err := fmt.Sscanf(strings.ReplaceAll(r.Header.Get("Authorization"), ",", " "), "AWS4-HMAC-SHA256 Credential=%s SignedHeaders=%s Signature=%s", &credential, &names, &signature)
	parts, signed := strings.Split(credential, "/"), strings.Split(names, ";")
	if err != nil || len(parts) != 5 || !slices.Contains(signed, "host") || !slices.Contains(signed, "x-amz-date") || r.Header.Get("X-Api-Key") != "" {
		return "", errors.New("the signature is incomplete, or comes with a key")
	}
	canonical := []string{r.Method, strings.ReplaceAll(url.QueryEscape(r.URL.EscapedPath()), "%2F", "/"), r.URL.Query().Encode()}
	for _, name := range signed {
		canonical = append(canonical, name+":"+cmp.Or(r.Header.Get(name), r.Host))
	}
	canonical = append(canonical, "", names, fmt.Sprintf("%x", sha256.Sum256(body)))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), strings.Join(parts[1:], "/"), sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	key := []byte("AWS4" + AWSSecret)
	for _, part := range append(slices.Clone(parts[1:]), text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != signature {
		return "", errors.New("the request signature we calculated does not match the signature you provided")
	}
	return strings.Join([]string{parts[0], parts[2], parts[3]}, " "), nil
}

// converseReader holds what the rules need to know about the blocks read so far.
type converseReader struct {
	req    *Request
	claude bool
	points int
	short  bool // a cache point of five minutes has been seen
}

func readBedrock(req *Request, fields map[string]gjson.Result) error {
	r := converseReader{req: req, claude: strings.Contains(req.Model, "claude")}
	extra := fields["additionalModelRequestFields"]
	_, name, _ := strings.Cut(req.Model, "anthropic.")
	switch err := cmp.Or(checkFields(fields, "messages system toolConfig inferenceConfig additionalModelRequestFields"), checkFields(extra.Map(), "thinking output_config")); {
	case err != nil:
		return err
	case extra.Exists() && !r.claude, refusesThinking(name, extra.Get("thinking.type").Str):
		return errors.New("this model does not take these additional fields")
	case fields["toolConfig"].Exists() && !fields["toolConfig"].Get("tools.0.toolSpec").Exists():
		return errors.New("toolConfig.tools must have a tool")
	}
	var system Message
	if err := cmp.Or(r.readBlocks(&Message{Role: "tools"}, fields["toolConfig"].Get("tools")), r.readBlocks(&system, fields["system"])); err != nil {
		return err
	}
	req.System = system.Text
	turns := fields["messages"].Array()
	for i, turn := range turns {
		role, content := turn.Get("role").Str, turn.Get("content")
		if role != []string{"user", "assistant"}[i%2] || len(turns)%2 == 0 || len(content.Array()) == 0 {
			return errors.New("a conversation must start and end with the user, alternate roles, and have no empty message")
		}
		groups := content.Array()
		if role == "assistant" {
			groups = []gjson.Result{content}
		}
		for _, blocks := range groups {
			m := Message{Role: role}
			if err := r.readBlocks(&m, blocks); err != nil {
				return fmt.Errorf("messages.%d: %w", i, err)
			} else if !blocks.Get("cachePoint").Exists() {
				req.Messages = append(req.Messages, m)
			}
		}
	}
	return nil
}

func (r *converseReader) readBlocks(m *Message, blocks gjson.Result) error {
	for _, block := range blocks.Array() {
		if len(block.Map()) != 1 {
			return errors.New("a block must have exactly one member")
		}
		for kind, value := range block.Map() {
			if err := r.readBlock(m, kind, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *converseReader) readBlock(m *Message, kind string, value gjson.Result) error {
	assistant, hasTools := m.Role == "assistant", len(r.req.Tools) > 0
	switch id := value.Get("toolUseId").Str; {
	case kind == "cachePoint" && m.Role != "tool":
		long := value.Get("ttl").Str == "1h"
		if r.points++; !r.claude || r.points > 4 || value.Get("type").Str != "default" || long && r.short {
			return errors.New("only a model with a cache takes cache points: four at most, the longer-lived first")
		}
		r.short = !long
	case kind == "toolSpec" && m.Role == "tools" && value.Get("description").Raw != `""`:
		r.req.Tools = append(r.req.Tools, Tool{Name: value.Get("name").Str, Description: value.Get("description").Str, Schema: value.Get("inputSchema.json").Raw})
	case kind == "text" && strings.TrimSpace(value.Str) != "":
		m.addText(value.Str)
	case kind == "image" && (m.Role == "user" || m.Role == "tool" && r.claude && !m.IsError):
		m.Images++
		_, err := checkImage("image/"+value.Get("format").Str, value.Get("source.bytes").Str)
		return err
	case kind == "toolUse" && assistant && hasTools && isName(id) && value.Get("input").IsObject():
		m.Calls = append(m.Calls, Call{ID: id, Name: value.Get("name").Str, Args: value.Get("input").Raw})
	case kind == "toolResult" && m.Role == "user" && hasTools && (r.claude || !value.Get("status").Exists()):
		m.Role, m.CallID, m.IsError = "tool", id, value.Get("status").Str == "error"
		return r.readBlocks(m, value.Get("content"))
	case kind == "reasoningContent" && assistant:
		text := value.Get("reasoningText.text").Str
		if !value.Get("redactedContent").Exists() && value.Get("reasoningText.signature").Str != sign(*r.req, text) {
			return errors.New("invalid `signature` in `thinking` block")
		}
		m.Thinking += text
	default:
		return fmt.Errorf("this %s block is not allowed here, or needs a toolConfig", kind)
	}
	return nil
}

func bedrockEvents(req Request, reply Reply) [][]byte {
	var events [][]byte
	index := 0
	send := func(kind string, body object) {
		body["p"] = "abcdefgh" // Bedrock pads its events.
		events = append(events, frame("event", kind, body))
	}
	block := func(text string, delta func(piece string) object, last ...object) {
		var deltas []object
		for _, piece := range pieces(text) {
			deltas = append(deltas, delta(piece))
		}
		for _, one := range append(deltas, last...) {
			send("contentBlockDelta", object{"contentBlockIndex": index, "delta": one})
		}
		send("contentBlockStop", object{"contentBlockIndex": index})
		index++
	}

	send("messageStart", object{"role": "assistant"})
	if reply.Thinking != "" {
		block(reply.Thinking, func(piece string) object { return object{"reasoningContent": object{"text": piece}} },
			object{"reasoningContent": object{"signature": sign(req, reply.Thinking)}})
	}
	if reply.Text != "" {
		block(reply.Text, func(piece string) object { return object{"text": piece} })
	}
	for _, call := range reply.Calls {
		send("contentBlockStart", object{"contentBlockIndex": index, "start": object{"toolUse": object{"toolUseId": call.ID, "name": call.Name}}})
		block(call.Args, func(piece string) object { return object{"toolUse": object{"input": piece}} })
	}
	reasons := map[Finish]Finish{Stop: "end_turn", ToolUse: "tool_use", Length: "max_tokens", Refusal: "content_filtered"}
	send("messageStop", object{"stopReason": cmp.Or(reasons[reply.Finish], reply.Finish)})
	u := reply.Usage
	send("metadata", object{"usage": object{
		"inputTokens": u.Input, "outputTokens": u.Output, "totalTokens": u.Prompt() + u.Output, "cacheReadInputTokens": u.CacheRead, "cacheWriteInputTokens": u.CacheWrite,
	}})
	return events
}

// frame encodes one message of an AWS event stream, whose messageType is event or exception.
func frame(messageType, kind string, body object) []byte {
	const stringValue, overhead = 7, 16
	var headers []byte
	for _, pair := range [][2]string{{":" + messageType + "-type", kind}, {":content-type", "application/json"}, {":message-type", messageType}} {
		headers = append(append(append(headers, byte(len(pair[0]))), pair[0]...), stringValue)     //nolint:gosec // The names are short.
		headers = append(binary.BigEndian.AppendUint16(headers, uint16(len(pair[1]))), pair[1]...) //nolint:gosec // So are the values.
	}
	payload, put := marshal(body), binary.BigEndian.AppendUint32
	out := put(put(nil, uint32(overhead+len(headers)+len(payload))), uint32(len(headers))) //nolint:gosec // A script's reply is far below 4 GB.
	out = slices.Concat(put(out, crc32.ChecksumIEEE(out)), headers, payload)
	return put(out, crc32.ChecksumIEEE(out))
}
