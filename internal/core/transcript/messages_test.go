package transcript

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/model/provider"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

func user(text string) Entry { return Of(llm.UserText(text)) }

func call(id string) llm.Block {
	return llm.Block{Type: llm.ToolCallBlock, ID: id, Name: "read", Arguments: json.RawMessage(`{"path":"a"}`)}
}

func assistant(stop llm.StopReason, content ...llm.Block) Entry {
	return Of(llm.Message{Role: llm.Assistant, StopReason: stop, Content: content})
}

func result(id string, content ...llm.Block) Entry {
	return Of(llm.Message{Role: llm.ToolResult, ToolCallID: id, Content: content})
}

func numbered(log ...Entry) []Entry {
	for i := range log {
		log[i].Seq = int64(i + 1)
	}
	return log
}

// outline writes each message as its role's first letter, its text's first word and its call ids.
func outline(messages []llm.Message) string {
	var parts []string
	for _, m := range messages {
		word, _, _ := strings.Cut(m.Text(), " ")
		part := fmt.Sprintf("%c%s:%s", m.Role[0], m.ToolCallID, word)
		for _, c := range m.Calls() {
			part += "+" + c.ID
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func TestMessages(t *testing.T) {
	ok, uses := llm.Text("ok"), llm.StopToolUse
	for name, c := range map[string]struct {
		log  []Entry
		want string
	}{
		"missing result":   {numbered(user("q"), assistant(uses, call("1")), user("r")), "u:q a:+1 t1:This u:r"},
		"orphan result":    {numbered(user("q"), result("1", ok), user("r")), "u:q u:r"},
		"aborted mid-call": {numbered(user("q"), assistant(llm.StopAborted, ok, call("1")), result("1", ok)), "u:q a:ok"},
		"failed mid-call":  {numbered(user("q"), assistant(llm.StopError, ok, call("1"))), "u:q"},
		"results out of order": {numbered(user("q"), assistant(uses, call("1"), call("2")), result("2"), user("r"), result("1", ok), result("1")),
			"u:q a:+1+2 t1:ok t2:(no u:r"},
		"id used again": {numbered(user("q"), assistant(uses, call("1")), assistant(uses, call("1")), result("1", ok)), "u:q a:+1 t1:This a:+1 t1:ok"},
		"lost start":    {numbered(assistant(llm.StopEnd, ok)), "u:(The a:ok"},
		"compaction":    {numbered(user("old"), user("kept"), Entry{Compaction: &Compaction{Summary: "s", FirstKept: 2}}, user("new")), "u:The u:kept u:new"},
		"reset":         {numbered(user("old"), Entry{Compaction: &Compaction{FirstKept: 2}}, user("new")), "u:new"},
		"trim":          {numbered(user("a"), user("b"), Entry{Trim: &Trim{From: 2, To: 9, Refused: true}}, user("c")), "u:a u:[Left u:c"},
	} {
		check.Equal(t, outline(Messages(c.log)), c.want, name)
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomBlocks(r *rand.Rand) (blocks []llm.Block) {
	for range r.IntN(4) {
		blocks = append(blocks, pick(r, llm.Text("word"), llm.Text(strings.Repeat("你好", 30)), llm.Text(""), llm.Text(" \n"),
			llm.Block{Type: llm.ImageBlock, MimeType: "image/png", Data: pixel}, llm.Block{Type: llm.ImageBlock},
			llm.Block{Type: llm.ThinkingBlock, Thinking: "hm", ThinkingSignature: "another model's"}, llm.Block{Type: "video"}))
	}
	return blocks
}

// randomStep is a user's message, or a model's with the results of its calls.
func randomStep(r *rand.Rand) []Entry {
	if r.IntN(3) == 0 {
		return []Entry{Of(llm.Message{Role: llm.User, Content: randomBlocks(r), Preamble: pick(r, "", "[Mon]")})}
	}
	step := []Entry{assistant(pick(r, llm.StopEnd, llm.StopToolUse, llm.StopLength, llm.StopAborted, llm.StopError), randomBlocks(r)...)}
	step[0].Message.Provider = pick(r, "a", "b", "c", NoticeProvider)
	for range r.IntN(4) {
		c := call(pick(r, "1", "2", "3", "", "a|b c", "a_b_c", strings.Repeat("long", 30)))
		c.Name = pick(r, "read", "read", "read", "gone", "", "odd name!")
		c.Arguments = json.RawMessage(pick(r, `{}`, `{"a":1}`, ``, `null`, `[1]`))
		step[0].Message.Content = append(step[0].Message.Content, c)
		if step[0].Message.Provider != NoticeProvider {
			step = append(step, result(c.ID, randomBlocks(r)...))
		}
	}
	return step
}

func randomTrim(r *rand.Rand, size int) Entry {
	return Entry{Trim: &Trim{
		From: r.Int64N(int64(size+2)) - 1, To: r.Int64N(int64(size + 3)),
		Images: r.IntN(2) == 0, Thinking: r.IntN(2) == 0, Refused: r.IntN(4) == 0, ResultBytes: pick(r, 0, 1, 20),
	}}
}

// damagedLog is a conversation with entries moved, lost and repeated, and rewrites that point anywhere.
func damagedLog(r *rand.Rand) (log []Entry) {
	for range 1 + r.IntN(10) {
		log = append(log, randomStep(r)...)
	}
	for n := r.IntN(8); n > 0 && len(log) > 0; n-- {
		switch i, j := r.IntN(len(log)), r.IntN(len(log)); r.IntN(7) {
		case 0:
			log[i], log[j] = log[j], log[i]
		case 1:
			log = slices.Delete(log, i, i+1)
		case 2:
			log = slices.Insert(log, i, log[j])
		case 3:
			log = slices.Insert(log, i, Entry{Compaction: &Compaction{Summary: pick(r, "", "done"), Request: randomBlocks(r), FirstKept: int64(j)}})
		case 4:
			log = slices.Insert(log, i, Entry{Foreign: json.RawMessage(`{}`)})
		case 5:
			r.Shuffle(len(log), func(i, j int) { log[i], log[j] = log[j], log[i] })
		default:
			log = slices.Insert(log, i, randomTrim(r, len(log)))
		}
	}
	return numbered(log...)
}

func TestAnyLogMakesARequestThatIsAccepted(t *testing.T) {
	server, client := fakemodel.New(t, fakemodel.NoRecord), provider.New(func(string) string { return "" })
	defer client.Close()
	for seed := range uint64(300) {
		log := numbered(append(damagedLog(rand.New(rand.NewPCG(seed, 1))), user("Go on."))...)
		before, _ := json.Marshal(log)
		for _, api := range []string{fakemodel.OpenAI, fakemodel.Anthropic} {
			req := llm.Request{Model: server.Model(api), Messages: Messages(log), Tools: []llm.ToolSpec{{Name: "read", Description: "Reads."}}}
			req.Model.Images = true
			if _, err := client.Stream(t.Context(), req, nil); err != nil {
				t.Fatalf("seed %d over %s: %v\n%s", seed, api, err, outline(req.Messages))
			}
		}
		if after, _ := json.Marshal(log); string(after) != string(before) {
			t.Fatalf("seed %d: building a request changed the log", seed)
		}
	}
}

func TestAppendingAStepOnlyAppends(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 2))
		log := damagedLog(r)
		for range 4 {
			before := Messages(log)
			log = numbered(append(log, randomStep(r)...)...)
			if after := Messages(log); len(after) < len(before) || !reflect.DeepEqual(after[:len(before)], before) {
				t.Fatalf("seed %d:\n%s\nbecame\n%s", seed, outline(before), outline(after))
			}
		}
	}
}

func TestTrimIndexAgreesWithAPlainSearch(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 3))
		log := make([]Entry, 1+r.IntN(40))
		for range 5 {
			log[r.IntN(len(log))] = randomTrim(r, len(log))
		}
		index := indexTrims(numbered(log...))
		for i, e := range log {
			var want Trim
			for _, later := range log[i+1:] {
				if trim := later.Trim; trim != nil && trim.From <= e.Seq && e.Seq < trim.To {
					want.add(*trim)
				}
			}
			if got := index.at(i); got != want {
				t.Fatalf("seed %d, entry %d: got %+v, want %+v", seed, i, got, want)
			}
		}
	}
}

func TestTwoTrimsCutAResultOnce(t *testing.T) {
	log := numbered(user("q"), assistant(llm.StopToolUse, call("1")), result("1", llm.Text(strings.Repeat("x", 1000))),
		Entry{Trim: &Trim{To: 4, ResultBytes: 30}}, Entry{Trim: &Trim{To: 4, ResultBytes: 300}})
	if got := Messages(log)[2]; !strings.Contains(got.Text(), "970 bytes left out") || !got.Stale {
		t.Errorf("got %+v", got)
	}
}

func BenchmarkMessagesWithManyTrims(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		var log []Entry
		for i := range int64(n) {
			log = append(log, user("q"), Entry{Trim: &Trim{To: 2 * i, Images: true}})
		}
		numbered(log...)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				Messages(log)
			}
		})
	}
}
