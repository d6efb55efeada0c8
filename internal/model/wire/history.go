package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/picture"
)

// Placeholders for content that cannot be sent to a model.
const (
	noVision   = "[An image is left out here, because this model cannot see images.]"
	badImage   = "[An image is left out here, because this provider does not take its format or size.]"
	noOutput   = "(no output)"
	emptyInput = "(empty message)"
)

// Rules holds an API's requirements for the message history.
type Rules struct {
	// ValidID reports whether a call id can be sent as it is. It must accept nine letters or digits.
	ValidID func(id string) bool
	// KeepThinking reports whether a thinking block that this model made is sent back to it.
	KeepThinking func(block llm.Block, stale bool) bool
	// MaxImage is the longest base64 text of an image.
	MaxImage int
	NoGIF    bool
}

// Turn is a message that is fit to send. Its content is never empty and holds no blank text.
type Turn struct {
	Role    llm.Role
	Content []llm.Block

	CallID, ToolName string // of a result
	IsError          bool
}

// History converts req's messages into turns that its model accepts. Neighbouring turns are merged as in Append,
// call ids are made valid and unique, and other models' reasoning and signatures are removed. Each message's
// conversion depends only on the messages before it, which keeps the request's prefix stable for caching.
func History(req llm.Request, rules Rules) []Turn {
	h := history{Rules: rules, model: req.Model, used: map[string]bool{}}
	count := 0
	for i := range req.Messages {
		count += len(req.Messages[i].Content)
	}
	h.blocks = make([]llm.Block, 0, count)
	turns := make([]Turn, 0, len(req.Messages))
	for i := range req.Messages {
		m := &req.Messages[i]
		turn := Turn{Role: m.Role, Content: h.content(m)}
		if m.Role == llm.ToolResult {
			turn.CallID, turn.ToolName = h.matchCall(m)
			turn.IsError = m.IsError
		}
		turns = Append(turns, turn, req.Model.Compat)
	}
	return turns
}

// Append adds a turn, merging it into the last one if both are the assistant's. Two user turns are
// merged only if the server requires it, because the first may already have been sent, and merging
// would change the cached prefix.
func Append(turns []Turn, turn Turn, compat llm.Compat) []Turn {
	merges := turn.Role == llm.Assistant || turn.Role == llm.User && llm.On(compat.RequiresAlternatingRoles)
	last := len(turns) - 1
	switch {
	case len(turn.Content) == 0:
	case last >= 0 && turns[last].Role == turn.Role && merges:
		turns[last].Content = append(turns[last].Content, turn.Content...)
	default:
		turns = append(turns, turn)
	}
	return turns
}

// MoveResultImages moves the images in a batch of tool results into a user turn after the batch. It is for APIs
// that allow only text in results and no other message between them.
func MoveResultImages(turns []Turn) []Turn { return liftImages(turns, false) }

// MoveErrorImages is MoveResultImages for an API that takes only text in the results that are errors.
func MoveErrorImages(turns []Turn) []Turn { return liftImages(turns, true) }

func liftImages(turns []Turn, onlyErrors bool) []Turn {
	var images []llm.Block
	for i := 0; i < len(turns); i++ {
		turn := &turns[i]
		for j := range turn.Content {
			if turn.Role == llm.ToolResult && (turn.IsError || !onlyErrors) && turn.Content[j].Type == llm.ImageBlock {
				images = append(images, llm.Text(fmt.Sprintf("[An image from the result of %s, call %s:]", turn.ToolName, turn.CallID)), turn.Content[j])
				turn.Content[j] = llm.Text("[An image, shown after the results.]")
			}
		}
		if len(images) > 0 && (i == len(turns)-1 || turns[i+1].Role != llm.ToolResult) {
			turns = slices.Insert(turns, i+1, Turn{Role: llm.User, Content: images})
			images = nil
		}
	}
	return turns
}

// SkipSignature is the placeholder that Google accepts as the signature of a call made by another model.
const SkipSignature = "skip_thought_signature_validator"

type history struct {
	Rules
	model  llm.Model
	blocks []llm.Block // backs the content of all turns
	used   map[string]bool
	open   []openCall
}

// openCall is a call that awaits its result.
type openCall struct{ stored, sent, name string }

func (h *history) content(m *llm.Message) []llm.Block {
	start, hasContent := len(h.blocks), false
	assistant, own := m.Role == llm.Assistant, m.MadeBy(h.model)
	for _, b := range m.Content {
		switch {
		case b.Type == llm.TextBlock && strings.TrimSpace(b.Text) != "":
		case b.Type == llm.ImageBlock && !assistant:
			b = h.image(b)
		case b.Type == llm.ToolCallBlock && assistant:
			b.Name = sanitizeName(b.Name)
			b.ID = h.callID(b.ID, b.Name)
		case b.Type == llm.ThinkingBlock && own && h.KeepThinking(b, m.Stale):
		default:
			continue
		}
		if !own {
			b.TextSignature, b.ThoughtSignature = "", ""
		}
		hasContent = hasContent || b.Type != llm.ThinkingBlock
		h.blocks = append(h.blocks, b)
	}
	switch {
	case hasContent:
		return slices.Clip(h.blocks[start:])
	case m.Role == llm.ToolResult:
		return []llm.Block{llm.Text(noOutput)}
	case m.Role == llm.User:
		return []llm.Block{llm.Text(emptyInput)}
	}
	return nil // providers refuse a message that holds only reasoning
}

func (h *history) image(b llm.Block) llm.Block {
	if !h.model.Images {
		return llm.Text(noVision)
	}
	// Providers check the declared type against the bytes, and a type taken from a file name may be wrong.
	head, _ := base64.StdEncoding.DecodeString(b.Data[:min(len(b.Data), 24)])
	b.MimeType = picture.MediaType(head)
	if len(b.Data) > h.MaxImage || b.MimeType == "" || h.NoGIF && b.MimeType == "image/gif" {
		return llm.Text(badImage)
	}
	return b
}

// callID returns the id to send for a call. An invalid or repeated id is replaced by a hash, since truncating it
// or replacing characters could make two ids equal.
func (h *history) callID(stored, name string) string {
	id := stored
	for try := 0; !h.ValidID(id) || h.used[id]; try++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", stored, len(h.used), try))
		id = fmt.Sprintf("c%x", sum[:4])
	}
	h.used[id] = true
	h.open = append(h.open, openCall{stored, id, name})
	return id
}

// matchCall returns the id and the name that were sent for the call that a result answers.
func (h *history) matchCall(result *llm.Message) (id, name string) {
	for i, call := range h.open {
		if call.stored == result.ToolCallID {
			h.open = slices.Delete(h.open, i, i+1)
			return call.sent, call.name
		}
	}
	return result.ToolCallID, sanitizeName(result.ToolName)
}

const maxName = 64

// IsName reports whether s matches [a-zA-Z0-9_-]{1,64}.
func IsName(s string) bool { return s != "" && sanitizeName(s) == s }

// sanitizeName makes the tool name in a past call valid, since a model may have invented it.
func sanitizeName(name string) string {
	if name == "" {
		return "unknown"
	}
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, texts.Head(name, maxName))
}

// CachePoints returns the indexes of the two turns that should end in a cache marker, or -1: the last turn of the
// previous request, and the last turn of this one. A cache lookup reaches back only 20 blocks from a marker, so
// without the first a large batch of calls would miss the previous request's cache entry.
func CachePoints(turns []Turn, retention llm.CacheRetention) (previous, last int) {
	if retention == llm.CachePrompt {
		return -1, -1
	}
	last = len(turns) - 1
	previous = last
	for previous >= 0 && turns[previous].Role != llm.Assistant {
		previous--
	}
	return max(previous-1, -1), last
}

// MessageCacheMarker is the CacheMarker of a request's messages.
func MessageCacheMarker(req llm.Request) string {
	if req.Cache == llm.CacheMixed {
		req.Cache = llm.CacheShort
	}
	return CacheMarker(req)
}

// CacheMarker returns the field that ends a cached prefix, as it follows a block's other fields. It is empty for a
// request that is not to be cached.
func CacheMarker(req llm.Request) string {
	switch compat := req.Model.Compat; {
	case req.Cache == llm.CacheNone || compat.CacheControlFormat == "none":
		return ""
	case (req.Cache.Long() || req.Cache == llm.CacheMixed) && !llm.Off(compat.SupportsLongCacheRetention):
		return `,"cache_control":{"type":"ephemeral","ttl":"1h"}`
	}
	return `,"cache_control":{"type":"ephemeral"}`
}
