package wire

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"chela/internal/core/llm"
	"chela/internal/model/modeltext"
)

// Reply assembles an assistant message from what a decoder finds, and passes the deltas on.
type Reply struct {
	// Usage is what the server has reported so far.
	Usage llm.Usage

	req      llm.Request
	onDelta  func(llm.Delta)
	parts    []*Part
	splitter modeltext.Splitter
	text     *Part // receives the answer's text
	tagged   *Part // receives reasoning from think tags
	thinking *Part // receives reasoning from WriteThinking

	reasoning bool // an item of reasoning is open, during which a server may be silent for long
	progress  int  // grows with any output
	size      int
	written   int // bytes that the model wrote, shown or not
	finish    Finish
	done      bool
	failure   *llm.Error
	cost      *float64 // in dollars, if the server has reported it
}

// Part is a block under construction. Its decoder sets the fields of Block other than the text,
// the reasoning and the arguments, which it writes with Reply.Write.
type Part struct {
	llm.Block
	body      strings.Builder
	fragments fragments // of a call's arguments
	asText    bool      // the call was written as text
}

// Body returns what has been written to the part.
func (p *Part) Body() string { return p.body.String() }

// Finish is why the server says that the model stopped.
type Finish string

// The finish reasons that affect how a reply is handled.
const (
	Ended      Finish = "ended"
	CutOff     Finish = "cut off"
	WindowFull Finish = "window full"
)

// NewReply starts the reply to req. onDelta may be nil.
func NewReply(req llm.Request, onDelta func(llm.Delta)) *Reply {
	if onDelta == nil {
		onDelta = func(llm.Delta) {}
	}
	r := &Reply{req: req, onDelta: onDelta}
	r.startText()
	if req.Model.Compat.ThinkTags == "open" && req.Thinking != "off" {
		r.splitter.StartInReasoning()
	}
	return r
}

func (r *Reply) startText() {
	r.text, r.tagged = nil, nil
	r.splitter = modeltext.Splitter{
		Tools: r.req.Tools, History: r.req.Messages,
		KeepThinkTags: r.req.Model.Compat.ThinkTags == "off", Harmony: strings.Contains(strings.ToLower(r.req.Model.ID), "gpt-oss"),
		Call:     r.addTextCall,
		Text:     func(piece string) { r.writeTo(&r.text, llm.TextBlock, piece) },
		Thinking: func(piece string) { r.writeTo(&r.tagged, llm.ThinkingBlock, piece) },
		WasReasoning: func() {
			r.text.Type, r.tagged, r.text = llm.ThinkingBlock, r.text, nil
			r.onDelta(llm.Delta{Reset: true})
			r.onDelta(llm.Delta{Thinking: r.tagged.Body()})
		},
	}
}

func (r *Reply) addTextCall(call modeltext.Call) {
	part := r.Call("", call.Name)
	part.Malformed, part.asText = call.Problem, true
	r.write(part, call.Arguments)
}

func (r *Reply) writeTo(part **Part, kind llm.BlockType, piece string) {
	if *part == nil {
		*part = r.add(kind)
	}
	r.write(*part, piece)
}

func (r *Reply) add(kind llm.BlockType) *Part {
	const overhead = 256 // so that a flood of empty parts meets the size limit too
	part := &Part{Block: llm.Block{Type: kind}}
	r.parts = append(r.parts, part)
	r.AddSize(overhead)
	return part
}

// AddSize records output of this size that the decoder keeps itself, such as a signature.
func (r *Reply) AddSize(size int) {
	r.progress++
	r.size += size
}

// Text adds to the answer.
func (r *Reply) Text(piece string) {
	if piece != "" {
		r.written += len(piece)
		r.progress++
		r.splitter.Write(piece)
	}
}

// EndText makes any further text a new block.
func (r *Reply) EndText() {
	if r.splitter.Flush(); r.text != nil || r.tagged != nil {
		r.startText()
		r.splitter.MarkReasoningSeparate(false)
	}
}

// SignText sets the signature of the current text block, which must be complete.
func (r *Reply) SignText(signature string) {
	if r.splitter.Flush(); r.text != nil {
		r.text.TextSignature = signature
	}
}

// ConvertToText turns a complete block of reasoning into text.
func (r *Reply) ConvertToText(part *Part) {
	part.Block = llm.Block{Type: llm.TextBlock, TextSignature: part.ThinkingSignature}
	r.onDelta(llm.Delta{Text: part.Body()})
}

// Request returns what is being answered.
func (r *Reply) Request() llm.Request { return r.req }

// Thinking starts a block of reasoning.
func (r *Reply) Thinking() *Part {
	r.splitter.MarkReasoningSeparate(len(r.parts) == 0)
	return r.add(llm.ThinkingBlock)
}

// WriteThinking adds reasoning for an API that has only one block of it in a reply. The first call starts the
// block and sets its signature.
func (r *Reply) WriteThinking(signature, piece string) *Part {
	if r.thinking == nil {
		r.thinking = r.Thinking()
		r.thinking.ThinkingSignature = signature
	}
	r.Write(r.thinking, piece)
	return r.thinking
}

// Call starts a tool call. The decoder may fill in an empty id or name later.
func (r *Reply) Call(id, name string) *Part {
	part := r.add(llm.ToolCallBlock)
	part.ID, part.Name = id, name
	r.AddSize(len(id) + len(name))
	return part
}

// Write adds to a part's reasoning or arguments.
func (r *Reply) Write(part *Part, piece string) {
	r.written += len(piece)
	r.write(part, piece)
}

func (r *Reply) write(part *Part, piece string) {
	if piece == "" {
		return
	}
	r.AddSize(len(piece))
	part.body.WriteString(piece)
	switch part.Type {
	case llm.TextBlock:
		r.onDelta(llm.Delta{Text: piece})
	case llm.ThinkingBlock:
		r.onDelta(llm.Delta{Thinking: piece})
	case llm.ToolCallBlock:
		part.fragments.add(piece)
	}
}

// SetReasoning records whether the server has begun an item of reasoning and not ended it.
func (r *Reply) SetReasoning(open bool) {
	if r.reasoning != open {
		r.reasoning = open
		r.progress++
	}
}

// Finish records the finish reason. Reading continues afterwards, because the usage may follow.
func (r *Reply) Finish(why Finish) {
	if r.finish == "" || r.finish == Ended && why != Ended {
		r.finish = why
		r.progress++
	}
}

// Done records the event that ends the stream.
func (r *Reply) Done() { r.done = true }

// Fail ends the reply with an error.
func (r *Reply) Fail(err *llm.Error) { r.failure = cmp.Or(r.failure, err) }

// Message returns the finished reply, or an overflow error if the reply shows that the prompt did not fit.
func (r *Reply) Message() (llm.Message, error) {
	r.splitter.Flush()
	model := r.req.Model
	m := llm.Message{
		Role: llm.Assistant, Content: r.blocks(), Timestamp: time.Now().UnixMilli(),
		API: model.API, Provider: model.Provider, Model: model.ID, StopReason: llm.StopEnd,
	}
	if err := r.silentOverflow(len(m.Content) == 0); err != nil {
		return r.usageOnFailure(true), err
	}
	switch {
	case len(m.Calls()) > 0:
		m.StopReason = llm.StopToolUse
	case r.wasCut():
		m.StopReason = llm.StopLength
	}
	usage := r.Usage
	if usage.Prompt() == 0 {
		usage.Input, usage.Estimated = r.req.EstimateTokens(), true
	}
	if usage.Output == 0 && len(m.Content) > 0 {
		usage.Output, usage.Estimated = llm.EstimateTokens(m), true
	}
	m.Usage = r.priced(usage)
	return m, nil
}

func (r *Reply) wasCut() bool { return r.finish == CutOff || r.finish == WindowFull }

func (r *Reply) blocks() []llm.Block {
	blocks := make([]llm.Block, 0, len(r.parts))
	ids, seen := map[string]bool{"": true}, map[[3]string]bool{}
	// A server that has parsed the calls may leave their text in the reply too.
	parsed := slices.ContainsFunc(r.parts, func(p *Part) bool { return p.Type == llm.ToolCallBlock && !p.asText && p.Name != "" })
	for i, part := range r.parts {
		b, body := part.Block, strings.ToValidUTF8(part.Body(), "\uFFFD")
		blank := strings.TrimSpace(body) == ""
		switch {
		case b.Type == llm.TextBlock && !blank:
			b.Text = body
		case b.Type == llm.ThinkingBlock && (!blank || b.ThinkingSignature != ""):
			b.Thinking = body
		case b.Type == llm.ToolCallBlock && (part.asText && !parsed || !part.asText && (!blank || b.Name != "")):
			r.completeCall(&b, part, r.wasCut() && i == len(r.parts)-1)
			same := [3]string{b.ID, b.Name, string(b.Arguments)}
			if b.ID != "" && b.Malformed == "" && seen[same] {
				continue // the server has sent one call twice
			}
			seen[same] = b.Malformed == ""
			if ids[b.ID] {
				b.ID = "call_" + rand.Text()
			}
			ids[b.ID] = true
		default:
			continue
		}
		blocks = append(blocks, b)
	}
	return blocks
}
