package wire

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

// JSON writes a request body by appending. Unlike encoding/json it fixes the order of fields and
// makes one pass over a history that is sent again at every turn.
type JSON struct{ buf []byte }

// NewJSON returns a writer with room for req.
func NewJSON(req llm.Request) *JSON {
	size := 512 + req.FixedTokens()*llm.BytesPerToken + 100*len(req.Tools)
	for i := range req.Messages {
		for j := range req.Messages[i].Content {
			b := &req.Messages[i].Content[j]
			size += 128 + len(b.Text) + len(b.Thinking) + len(b.ThinkingSignature) + len(b.Data) + len(b.Arguments)
		}
	}
	return &JSON{make([]byte, 0, size+size/8)}
}

// Bytes returns what was written.
func (j *JSON) Bytes() []byte { return j.buf }

// Raw writes text that is JSON already.
func (j *JSON) Raw(text string) *JSON {
	j.buf = append(j.buf, text...)
	return j
}

// Item starts an element of an array with text, after a comma if one is needed.
func (j *JSON) Item(text string) *JSON {
	if j.buf[len(j.buf)-1] != '[' {
		j.Raw(",")
	}
	return j.Raw(text)
}

// Int writes a number.
func (j *JSON) Int(n int) *JSON { return j.Raw(strconv.Itoa(n)) }

// Bool writes true or false.
func (j *JSON) Bool(b bool) *JSON { return j.Raw(strconv.FormatBool(b)) }

// FunctionTools writes the tools field in the shape of Chat Completions, if there are any.
func (j *JSON) FunctionTools(tools []llm.ToolSpec) *JSON {
	if len(tools) == 0 {
		return j
	}
	j.Raw(`,"tools":[`)
	for _, t := range tools {
		j.Item(`{"type":"function","function":{"name":`).String(t.Name).Raw(`,"description":`).String(t.Description)
		j.Raw(`,"parameters":`).Value(string(t.Schema)).Raw("}}")
	}
	return j.Raw("]")
}

// DataURL writes an image as a data: address.
func (j *JSON) DataURL(image *llm.Block) *JSON {
	return j.String("data:" + image.MimeType + ";base64," + image.Data)
}

// CacheFields writes prompt_cache_key and prompt_cache_retention if the model takes them. The key is a digest, since a
// session's key can be too long for the field, and can hold a phone number.
func (j *JSON) CacheFields(req llm.Request) {
	compat := req.Model.Compat
	if req.Cache == llm.CacheLong && llm.On(compat.SupportsLongCacheRetention) && compat.CacheControlFormat != "anthropic" {
		j.Raw(`,"prompt_cache_retention":"24h"`)
	}
	if llm.On(compat.SupportsPromptCacheKey) && req.CacheKey != "" {
		j.Raw(`,"prompt_cache_key":`).String(fmt.Sprintf("%x", sha256.Sum256([]byte(req.CacheKey))))
	}
}

// String writes a string, with U+FFFD for each byte that is not UTF-8.
func (j *JSON) String(s string) *JSON {
	const hex = "0123456789abcdef"
	buf := append(j.buf, '"') //nolint:gocritic // a local slice stays in registers
	start := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c-' ' < utf8.RuneSelf-' ' && c != '"' && c != '\\' {
			continue
		}
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
				i += size - 1
				continue
			}
		}
		buf = append(buf, s[start:i]...)
		start = i + 1
		switch {
		case c == '"' || c == '\\':
			buf = append(buf, '\\', c)
		case c == '\n':
			buf = append(buf, '\\', 'n')
		case c == '\t':
			buf = append(buf, '\\', 't')
		case c < ' ':
			buf = append(buf, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			buf = utf8.AppendRune(buf, utf8.RuneError)
		}
	}
	j.buf = append(append(buf, s[start:]...), '"')
	return j
}

// Value writes valid JSON in a canonical form, with no white space and no unnecessary \u escapes. Storing a value
// can change both, and a request must be identical after a restart. An unpaired surrogate, which Anthropic
// refuses, becomes U+FFFD.
func (j *JSON) Value(raw string) *JSON {
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; c {
		case ' ', '\t', '\r', '\n':
		case '"':
			end, escaped := i+1, false
			for ; raw[end] != '"'; end++ {
				if raw[end] == '\\' {
					end++
					escaped = escaped || raw[end] == 'u'
				}
			}
			j.literal(raw[i:end+1], escaped)
			i = end
		default:
			j.buf = append(j.buf, c)
		}
	}
	return j
}

func (j *JSON) literal(quoted string, escaped bool) {
	if !escaped && utf8.ValidString(quoted) {
		j.Raw(quoted)
		return
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // Value is given valid JSON
	j.String(text)
}

// Arguments returns a call's arguments as Value writes them, or {} if they are not an object.
func Arguments(raw json.RawMessage) string {
	text := string(raw)
	if !IsObject(text) {
		return "{}"
	}
	j := JSON{make([]byte, 0, len(text))}
	return string(j.Value(text).buf)
}

// IsObject reports whether text is one complete JSON object.
func IsObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && validJSON(text)
}

// validJSON reports whether text is valid JSON. It uses encoding/json for text that could be nested very deeply,
// because that limits the depth, whereas gjson would overflow the stack.
func validJSON(text string) bool {
	const safeDepth = 5000
	if len(text) > safeDepth && strings.Count(text, "[")+strings.Count(text, "{") > safeDepth {
		return json.Valid([]byte(text))
	}
	return gjson.Valid(text)
}
