package responses

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

func newDecoder(reply *wire.Reply) wire.Decoder {
	return &decoder{reply: reply, byKey: map[string]*item{}}
}

type decoder struct {
	reply      *wire.Reply
	byKey      map[string]*item // by id, and by output index
	last       *item
	text       *item // the message that the reply's open text belongs to
	commentary []*wire.Part
	hasAnswer  bool
	hasCalls   bool
	refusal    strings.Builder
}

// item is one element of the response's output.
type item struct {
	kind      string
	part      *wire.Part // nil for the answer's text
	signature string
	written   bool
}

// Event ignores the events and items that it does not know.
func (d *decoder) Event(data string) {
	event := gjson.Parse(data)
	switch kind, _ := strings.CutPrefix(event.Get("type").Str, "response."); kind {
	case "output_text.delta":
		d.write(d.findOrStart(event, "message"), event.Get("delta").Str)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		d.write(d.findOrStart(event, "reasoning"), event.Get("delta").Str)
	case "function_call_arguments.delta":
		d.write(d.findOrStart(event, "function_call"), event.Get("delta").Str)
	case "reasoning_summary_part.added":
		if it := d.findOrStart(event, "reasoning"); it.written {
			d.write(it, "\n\n")
		}
	case "output_item.added":
		d.start(event.Get("item"), event.Get("output_index").Raw)
	case "output_item.done":
		d.complete(event.Get("item"), event.Get("output_index").Raw)
	case "completed", "incomplete", "failed":
		d.finish(event.Get("response"), kind)
	}
}

func (d *decoder) Body(body string) {
	if response := gjson.Parse(body); response.Get("output").IsArray() {
		d.finish(response, response.Get("status").Str)
	}
}

// lookup finds an item by its index or else its id: some proxies change ids, some servers send no index.
func (d *decoder) lookup(kind, index, id string) *item {
	for _, key := range []string{index, id} {
		if it := d.byKey[key]; key != "" && it != nil && it.kind == kind {
			return it
		}
	}
	if index == "" && d.last != nil && d.last.kind == kind {
		return d.last
	}
	return nil
}

func (d *decoder) findOrStart(event gjson.Result, kind string) *item {
	index := event.Get("output_index").Raw
	if it := d.lookup(kind, index, event.Get("item_id").Str); it != nil {
		return it
	}
	return d.start(gjson.Parse(`{"type":"`+kind+`"}`), index)
}

func (d *decoder) start(fields gjson.Result, index string) *item {
	id := fields.Get("id").Str
	it := &item{kind: fields.Get("type").Str}
	d.byKey[index], d.byKey[id], d.last = it, it, it
	d.reply.AddSize(len(fields.Raw))
	d.endText()
	d.reply.SetReasoning(it.kind == "reasoning")
	switch {
	case it.kind == "reasoning":
		it.part = d.reply.Thinking()
	case it.kind == "function_call":
		it.part, d.hasCalls = d.reply.Call("", ""), true
	case it.kind == "message" && fields.Get("phase").Str == "commentary":
		it.part = d.reply.Thinking()
		d.commentary = append(d.commentary, it.part)
	}
	it.update(fields)
	return it
}

func (it *item) update(fields gjson.Result) {
	id := fields.Get("id").Str
	switch it.kind {
	case "function_call":
		p := it.part
		p.ID, p.Name, p.ThoughtSignature = cmp.Or(fields.Get("call_id").Str, p.ID), cmp.Or(fields.Get("name").Str, p.Name), id
	case "message":
		var j wire.JSON
		phase := cmp.Or(fields.Get("phase").Str, gjson.Get(it.signature, "phase").Str)
		it.signature = string(j.Raw(`{"phase":`).String(phase).Raw(`,"id":`).String(id).Raw("}").Bytes())
		if it.part != nil {
			it.part.ThinkingSignature = it.signature
		}
	}
}

func (d *decoder) write(it *item, piece string) {
	it.written = it.written || piece != ""
	if it.part != nil {
		d.reply.Write(it.part, piece)
	} else if piece != "" {
		d.text, d.hasAnswer = it, true
		d.reply.Text(piece)
	}
}

func (d *decoder) endText() {
	if d.text != nil {
		d.reply.SignText(d.text.signature)
		d.reply.EndText()
		d.text = nil
	}
}

// complete reads a finished item. It takes the fields that only the finished item has, and the content
// if none was streamed.
func (d *decoder) complete(fields gjson.Result, index string) {
	it := d.lookup(fields.Get("type").Str, index, fields.Get("id").Str)
	if it == nil {
		it = d.start(fields, index)
	}
	d.last = nil
	d.reply.SetReasoning(false)
	it.update(fields)
	var texts []string
	for _, part := range append(fields.Get("summary").Array(), fields.Get("content").Array()...) {
		texts = append(texts, part.Get("text").Str)
		d.refusal.WriteString(part.Get("refusal").Str)
	}
	d.reply.AddSize(len(fields.Raw))
	switch it.kind {
	case "reasoning":
		if encrypted := fields.Get("encrypted_content").Str; encrypted != "" {
			var j wire.JSON
			j.Raw(`{"type":"reasoning","id":`).String(fields.Get("id").Str).Raw(`,"summary":`).Value(cmp.Or(fields.Get("summary").Raw, "[]"))
			it.part.ThinkingSignature = string(j.Raw(`,"encrypted_content":`).String(encrypted).Raw("}").Bytes())
		}
	case "function_call":
		texts = []string{fields.Get("arguments").String()}
		if streamed := it.part.Body(); wire.IsObject(texts[0]) && (streamed == "{}" || !wire.IsObject(streamed)) {
			it.written = false // the pieces were padding, or only the start
		}
	case "message":
	default:
		return
	}
	if !it.written {
		d.write(it, strings.Join(texts, "\n\n"))
	}
}

func (d *decoder) finish(response gjson.Result, status string) {
	if len(d.byKey) == 0 {
		for _, fields := range response.Get("output").Array() {
			d.complete(fields, "")
		}
	}
	count := func(path string) int { return wire.Tokens(response.Get("usage." + path)) }
	d.reply.Usage = wire.SplitPrompt(count("input_tokens"), count("input_tokens_details.cached_tokens"), count("input_tokens_details.cache_write_tokens"))
	d.reply.Usage.Output = count("output_tokens")
	d.reply.ReadCost(response.Get("usage"))
	limit := outputLimit(d.reply.Request())
	switch reason := response.Get("incomplete_details.reason").Str; {
	case status == "failed":
		d.reply.Fail(wire.Classify(0, nil, cmp.Or(response.Get("error").String(), "the server failed and gave no reason")))
	case reason == "content_filter":
		d.reply.Fail(&llm.Error{Kind: llm.Refused, Message: "the provider's content filter stopped the reply"})
	case status == "incomplete", reason != "", limit > 0 && d.reply.Usage.Output == limit: // llama.cpp reports a reply that hit the limit as completed
		d.reply.Finish(wire.CutOff)
	}
	d.reply.Done()
}

// End turns commentary into reply text if the model only made calls, which matches what the other APIs return.
func (d *decoder) End() {
	d.endText()
	if d.refusal.Len() > 0 {
		d.reply.Fail(&llm.Error{Kind: llm.Refused, Message: d.refusal.String()})
	}
	if d.hasCalls && !d.hasAnswer {
		for _, part := range d.commentary {
			d.reply.ConvertToText(part)
		}
	}
}
