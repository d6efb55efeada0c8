package mcp

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"testing"
)

func FuzzNamesAreValidAndDistinct(f *testing.F) {
	f.Add("calc", "a.b", "a-b")
	f.Add("1password", "查询", "删除")
	f.Add("笔记", strings.Repeat("x", 90)+"1", strings.Repeat("x", 90)+"2")
	f.Add(strings.Repeat("9", 40), "a b", "a/b")
	valid := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	f.Fuzz(func(t *testing.T, server, a, b string) {
		tools := withModelNames(server, []remoteTool{{Name: a}, {Name: b}})
		for _, tool := range tools {
			if !valid.MatchString(tool.modelName) {
				t.Errorf("%q is named %q", tool.Name, tool.modelName)
			}
		}
		if a != b && tools[0].modelName == tools[1].modelName {
			t.Errorf("both are named %q", tools[0].modelName)
		}
	})
}

func FuzzOnlyMessagesPass(f *testing.F) {
	f.Add("\uFEFFhello\r\n[INFO] x\n{\"jsonrpc\":\n{}\n")
	f.Fuzz(func(t *testing.T, noise string) {
		const message = `{"jsonrpc":"2.0","id":1,"result":{}}`
		out, err := io.ReadAll(newMessages(strings.NewReader(noise + "\n " + message + " \r")))
		if err != nil || !strings.HasSuffix(string(out), message+"\n") {
			t.Fatalf("got %q, %v", out, err)
		}
		for line := range strings.Lines(string(out)) {
			if !json.Valid([]byte(line)) {
				t.Errorf("passed %q", line)
			}
		}
	})
}

func TestStructuredContentIsNotSaidTwice(t *testing.T) {
	for _, c := range []struct {
		data, text string
		want       bool
	}{
		{`{"a":1,"b":[2]}`, `{"b": [2], "a": 1}`, true},
		{`{"result":"hi"}`, `hi`, true},
		{`{"result":[1]}`, `[1]`, true},
		{`{"rows":[1]}`, `Found one row.`, false},
		{`{"a":1}`, ``, false},
	} {
		var data any
		if err := json.Unmarshal([]byte(c.data), &data); err != nil || repeats(data, c.text) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
