package jsonl

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/testkit/check"
)

const header = `{"type":"session","version":3,"id":"s1"}`

// message is a line whose parent is the one before, unless a test says otherwise.
func message(id, fields string) string {
	return fmt.Sprintf(`{"type":"message","id":%q,"parentId":null,"timestamp":"2026-01-02T03:04:05.000Z","message":{%s}}`, id, fields)
}

func user(text string) string { return message(text, `"role":"user","content":"`+text+`"`) }

func calls(id, stop string) string {
	return message("c"+id, `"role":"assistant","stopReason":"`+stop+`","content":[{"type":"toolCall","id":"`+id+`","name":"read","arguments":{"path":"a"}}]`)
}

func result(id string) string {
	return message("r"+id, `"role":"toolResult","toolCallId":"`+id+`","content":[{"type":"text","text":"ok"}]`)
}

func childOf(parent, line string) string {
	return strings.Replace(line, `"parentId":null`, `"parentId":"`+parent+`"`, 1)
}

func file(lines ...string) []byte { return []byte(header + "\n" + strings.Join(lines, "\n") + "\n") }

func read(t testing.TB, data []byte) File {
	t.Helper()
	f, err := Read(context.Background(), bytes.NewReader(data))
	check.Must(t, err)
	return f
}

func write(t testing.TB, entries []transcript.Entry) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, "s1", time.Unix(0, 0))
	for i := 0; err == nil && i < len(entries); i++ {
		err = w.Write(entries[i])
	}
	check.Must(t, err)
	return out.Bytes()
}

// outline is what a model would be sent: each message's first word, or its call's id.
func outline(f File) string {
	var words []string
	for _, m := range transcript.Messages(f.Entries) {
		word, _, _ := strings.Cut(m.Text(), " ")
		for _, c := range m.Calls() {
			word += "call:" + c.ID
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestAFileInAnotherEncodingIsRefused(t *testing.T) {
	for want, data := range map[string][]byte{
		"line 2: the text is not in UTF-8": file(message("x", "\"role\":\"user\",\"content\":\"caf\xe9\"")),
		"UTF-16 with no byte-order mark":   []byte("{\x00}\x00\n\x00"),
	} {
		_, err := Read(context.Background(), bytes.NewReader(data))
		check.ErrorContains(t, err, want)
	}
}

func TestEachRepairIsReported(t *testing.T) {
	a, b := user("a"), user("b")
	for name, c := range map[string]struct {
		data   []byte
		want   string
		line   int
		repair string
	}{
		"whole":             {file(a, calls("1", "toolUse"), result("1")), "a call:1 ok", 0, ""},
		"cut line":          {file(a, b[:50]), "a", 3, "cut off"},
		"cut character":     {file(user("é"), "{\"text\":\"\xe4\xbd", b), "é b", 3, "cut off"},
		"stuck to a stump":  {file(a[:50] + b), "b", 2, "cut off"},
		"lost line end":     {file(a + b), "a b", 0, ""},
		"lost parent":       {file(a, "junk", childOf("gone", b)), "a b", 3, "not a JSON object"},
		"repeat":            {file(a, a, b), "a b", 3, "repeat of line 2"},
		"orphan result":     {file(a, result("9")), "a", 3, "orphan"},
		"second result":     {file(a, calls("1", "toolUse"), result("1"), childOf("r1", result("1"))), "a call:1 ok", 5, "orphan"},
		"missing result":    {file(a, calls("1", "toolUse"), b), "a call:1 This b", 3, "interrupted"},
		"late result":       {file(a, calls("1", "toolUse"), b, result("1")), "a call:1 ok b", 0, ""},
		"aborted call":      {file(a, calls("1", "aborted"), b), "a b", 3, "never completed"},
		"failed call":       {file(a, calls("1", "error"), b), "a b", 3, "never completed"},
		"branch":            {file(a, user("x"), user("y"), childOf("a", b)), "a b", 3, "branch"},
		"reset":             {file(a, `{"type":"reset","id":"z"}`, b), "b", 0, ""},
		"compaction":        {file(a, b, `{"type":"compaction","id":"z","summary":"s","firstKeptEntryId":"b"}`), "The b", 0, ""},
		"keeps only itself": {file(a, `{"type":"compaction","id":"z","summary":"s","firstKeptEntryId":"z"}`, b), "The b", 0, ""},
		"lost first kept":   {file(a, `{"type":"compaction","summary":"s","firstKeptEntryId":"gone"}`), "The", 3, "is missing"},
		"no summary":        {file(a, `{"type":"compaction"}`), "a", 3, "no summary"},
		"bad trim":          {file(a, `{"type":"custom","customType":"chela:trim","data":3}`), "a", 3, "cannot be read"},
		"bookkeeping":       {file(a, `{"type":"model_change"}`), "a", 0, ""},
		"unknown role":      {file(a, message("x", `"role":"narrator","content":"hi"`)), "a", 3, `unknown role "narrator"`},
		"misspelt type":     {file(a, strings.Replace(b, "message", "mesage", 1)), "a", 3, `type "mesage"`},
		"no type":           {file(a, `{"role":"user","content":"hi"}`), "a", 3, "no type"},
		"other text":        {file(a, `{"type":"branch_summary","summary":"hi"}`), "a", 3, "will not see"},
		"no content":        {file(a, message("x", `"role":"user","text":"hi"`)), "a", 3, "no content"},
		"unknown content":   {file(message("x", `"role":"User","content":["a",{"type":"video"}]`)), "a", 2, `"video"`},
		"bad image":         {file(message("x", `"role":"user","content":[{"type":"image","data":"AAAA"}]`)), "[An", 2, "image"},
		"bad arguments":     {file(a, strings.Replace(calls("1", "toolUse"), `{"path":"a"}`, `"{\"pa"`, 1), result("1")), "a call:1 ok", 3, "arguments"},
		"deep nesting":      {file(a, strings.Repeat(`{"a":`, 100_000)), "a", 3, "cut off"},
	} {
		f := read(t, c.data)
		if got := outline(f); got != c.want {
			t.Errorf("%s: the model gets %q, want %q", name, got, c.want)
		}
		if len(f.Repairs) != min(c.line, 1) || c.line > 0 && (f.Repairs[0].Line != c.line || !strings.Contains(f.Repairs[0].What, c.repair)) {
			t.Errorf("%s: repairs %+v, want %q at line %d", name, f.Repairs, c.repair, c.line)
		}
	}
}

func TestFileWithNoConversationIsRefused(t *testing.T) {
	for _, data := range []string{
		"", "hello\n", "\x89PNG\x00\x01", `[` + user("a") + `]`, `{"role":"user","content":"hi"}`, `{"type":"custom"}`,
		string(file("{cut")), string(file(message("x", `"role":"narrator"`))), string(file(`{"role":"user"}`)),
	} {
		if f, err := Read(context.Background(), strings.NewReader(data)); err == nil {
			t.Errorf("%q gave %+v", data, f)
		}
	}
}

func TestFileOfBrokenLinesIsRefusedEarly(t *testing.T) {
	if _, err := Read(context.Background(), bytes.NewReader(file(user("a"), strings.Repeat("{\n", maxBrokenLines+9)))); err == nil || strings.Count(err.Error(), "broken lines") != 1 {
		t.Error(err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	plain := string(file(user("你好"), user("café")))
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for _, data := range []string{
		"\uFEFF" + plain, wide, strings.TrimSpace(plain), plain + "\x00\x00", plain[len(header):],
		strings.ReplaceAll(plain, "\n", "\r\n\r\n"), strings.ReplaceAll(plain, "\n", "\r"),
	} {
		if f := read(t, []byte(data)); outline(f) != "你好 café" || len(f.Repairs) > 0 {
			t.Errorf("%q gave %q and %+v", data, outline(f), f.Repairs)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	entries := []transcript.Entry{
		transcript.Of(llm.Message{Role: llm.User, Preamble: "[Mon]", Content: []llm.Block{llm.Text("<你好>\r\n\u2028")}}),
		transcript.Of(llm.Message{
			Role: llm.Assistant, API: "a", Provider: "p", Model: "m", StopReason: llm.StopToolUse, Usage: llm.Usage{Input: 3, Cost: llm.Cost{Total: 0.5}},
			Content: []llm.Block{
				{Type: llm.ThinkingBlock, Thinking: "hm", ThinkingSignature: "sig"},
				{Type: llm.ToolCallBlock, ID: "1", Name: "read", Arguments: json.RawMessage(`{"z":12345678901234567890,"a":1}`)},
			},
		}),
		transcript.Of(llm.Message{
			Role: llm.ToolResult, ToolCallID: "1", ToolName: "read", IsError: true, Details: json.RawMessage(`{"n":1}`),
			Content: []llm.Block{llm.Text("no")},
		}),
		transcript.New(), transcript.New(), transcript.New(),
	}
	entries[3].Trim = &transcript.Trim{From: 2, To: 4, ResultBytes: 9}
	entries[4].Compaction = &transcript.Compaction{Summary: "s", Request: []llm.Block{llm.Text("q")}, FirstKept: 2, TokensBefore: 9, TokensAfter: 2}
	entries[5].Compaction = &transcript.Compaction{FirstKept: 6}
	for i := range entries {
		entries[i].Seq = int64(i + 1)
	}
	f := read(t, write(t, entries))
	got, _ := json.Marshal(f.Entries)
	if want, _ := json.Marshal(entries); !bytes.Equal(got, want) || f.ID != "s1" || len(f.Repairs) > 0 {
		t.Errorf("got  %s\nwant %s\nrepairs %+v", got, want, f.Repairs)
	}
}

func TestUnknownEntriesSurviveExport(t *testing.T) {
	f := read(t, file(user("a"), `{"type":"label","id":"x","text":"keep me"}`))
	check.Contains(t, string(write(t, f.Entries)), `"parentId":"a","text":"keep me"`)
}

func TestFiveMegabyteLineIsReadWhole(t *testing.T) {
	text := strings.Repeat("x", 5<<20)
	f := read(t, write(t, []transcript.Entry{transcript.Of(llm.UserText(text))}))
	if got := f.Entries[0].Message.Text(); got != text {
		t.Errorf("read %d bytes", len(got))
	}
}

// FuzzRead checks that one import makes a file whole: a second changes nothing that a model sees.
// readSizeRecorder is a reader that records the size of the largest read.
type readSizeRecorder struct {
	*bytes.Reader
	most int
}

func (g *readSizeRecorder) Read(p []byte) (int, error) {
	g.most = max(g.most, len(p))
	return g.Reader.Read(p)
}

func TestAFileOfUTF8IsNotHeldWhole(t *testing.T) {
	from := &readSizeRecorder{Reader: bytes.NewReader(file(user("a"), strings.Repeat(strings.Repeat(" ", 1023)+"\n", 1024)))}
	if f, err := Read(context.Background(), from); err != nil || f.Messages() != 1 || from.most > 64<<10 {
		t.Errorf("%d messages, %v, %d bytes at once", f.Messages(), err, from.most)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(file(user("a"), calls("1", "toolUse"), result("1"), result("2"), calls("3", "aborted"), childOf("c1", user("b"))))
	f.Add(file(user("a"), `{"type":"compaction","summary":"s","firstKeptEntryId":"a"}`, `{"type":"reset"}`, `{"type":"x"}`, user("b")[:30]+user("c")))
	f.Add(file(user("a"), `{"type":"custom","id":"t","customType":"chela:trim","data":{"toId":"t","refused":true}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Read(context.Background(), bytes.NewReader(data))
		if err != nil || first.Messages() == 0 {
			return
		}
		if second := read(t, write(t, first.Entries)); outline(second) != outline(first) || second.Messages() != first.Messages() {
			t.Errorf("%q became %q, with %+v", outline(first), outline(second), second.Repairs)
		}
	})
}

// BenchmarkHostileFiles should report the same MB/s at both sizes.
func BenchmarkHostileFiles(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		var blocks, results, branches []string
		for i := range n {
			blocks = append(blocks, fmt.Sprintf(`{"type":"toolCall","id":"%d","name":"read"}`, i))
			results = append(results, result(fmt.Sprint(n-1-i)))
			branches = append(branches, childOf("0", user(fmt.Sprint(i))))
		}
		for name, data := range map[string][]byte{
			"calls":    file(message("c", `"role":"assistant","content":[`+strings.Join(blocks, ",")+`]`), strings.Join(results, "\n")),
			"branches": file(branches...),
			"stumps":   file(user("a"), strings.Repeat(`{"id":"{"type":"message"`, n)),
			"junk":     file(user("a"), strings.Repeat("{\n", n)),
		} {
			b.Run(fmt.Sprint(name, n), func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					read(b, data)
				}
			})
		}
	}
}
