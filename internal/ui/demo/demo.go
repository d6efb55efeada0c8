// Package demo is a scripted model and a small broken program for it to fix, so that someone with
// no key can watch the real loop, tools and store at work.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/core/llm"
)

// settings is the demo's config. Its address is never contacted, because Model replaces every provider.
const settings = `{
  models: { mode: "replace", providers: { demo: {
    baseUrl: "http://demo.invalid", api: "openai-completions", models: [{ id: "scripted", contextWindow: 100000 }],
  } } },
  agents: { defaults: { model: "demo/scripted" } },
}`

// program is a script that should add up its prices, but keeps only the last one.
type program struct{ name, text, run, bug, fix string }

func brokenProgram() program {
	if runtime.GOOS == "windows" {
		return program{"total.ps1", "$total = 0\nforeach ($price in 12, 30, 8) {\n  $total = $price\n}\n\"total: $total\"\n",
			"powershell -ExecutionPolicy Bypass -File total.ps1", "$total = $price", "$total += $price"}
	}
	return program{"total.sh", "total=0\nfor price in 12 30 8; do\n  total=$price\ndone\necho \"total: $total\"\n",
		"sh total.sh", "total=$price", "total=$((total + price))"}
}

// Prepare makes dir a state folder with the program in its workspace, and loads its config.
func Prepare(dir string, env config.Env) (*config.Config, error) {
	workspace, configPath := filepath.Join(dir, "workspace"), filepath.Join(dir, "chela.json")
	err := errors.Join(os.MkdirAll(workspace, 0o700),
		os.WriteFile(filepath.Join(workspace, brokenProgram().name), []byte(brokenProgram().text), 0o600),
		os.WriteFile(configPath, []byte(settings), 0o600))
	if err != nil {
		return nil, err
	}
	env = maps.Clone(env)
	env["CHELA_STATE_DIR"], env["CHELA_CONFIG_PATH"] = dir, configPath
	return config.Load(env, builtin.Registry())
}

// Messages are the user's side of the demo.
func Messages() []string {
	return []string{brokenProgram().name + " prints the wrong total. Please fix it.", "What did you change last time?"}
}

// Model is the scripted model. It quotes tool results from the conversation that it is sent, so they are the real ones.
type Model struct {
	Typing bool // Typing adds a short pause before each word.
}

// Stream implements llm.Provider.
func (m Model) Stream(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	text, call := nextReply(req.Messages)
	text = "[scripted] " + text
	for word := range strings.SplitAfterSeq(text, " ") {
		if m.Typing {
			time.Sleep(30 * time.Millisecond)
		}
		if ctx.Err() != nil {
			return llm.Message{}, ctx.Err()
		}
		onDelta(llm.Delta{Text: word})
	}
	reply := llm.Message{
		Role: llm.Assistant, Content: append([]llm.Block{llm.Text(text)}, call...), StopReason: llm.StopEnd,
		API: req.Model.API, Provider: req.Model.Provider, Model: req.Model.ID,
	}
	if len(call) > 0 {
		reply.StopReason = llm.StopToolUse
	}
	return reply, nil
}

func nextReply(messages []llm.Message) (string, []llm.Block) {
	var results []string
	var edits []llm.Block
	for _, m := range messages {
		if m.IsError {
			return fmt.Sprintf("The script stops here, because %s failed: %s", m.ToolName, m.Text()), nil
		} else if m.Role == llm.ToolResult {
			first, _, _ := strings.Cut(m.Text(), "\n")
			results = append(results, strings.TrimSpace(first))
		}
		if calls := m.Calls(); len(calls) > 0 && calls[0].Name == "edit" {
			edits = calls
		}
	}
	p := brokenProgram()
	call := func(name string, arguments map[string]any) []llm.Block {
		data, _ := json.Marshal(arguments) // The arguments hold only strings, so this cannot fail.
		return []llm.Block{{Type: llm.ToolCallBlock, ID: fmt.Sprint("call", len(results)), Name: name, Arguments: data}}
	}
	switch len(results) {
	case 0:
		return "I will run it first.", call("exec", map[string]any{"command": p.run})
	case 1:
		return "That looks too low. Let me read it.", call("read", map[string]any{"path": p.name})
	case 2:
		return "The loop keeps the last price instead of adding it.",
			call("edit", map[string]any{"path": p.name, "edits": []map[string]string{{"oldText": p.bug, "newText": p.fix}}})
	case 3:
		return "Now I will check.", call("exec", map[string]any{"command": p.run})
	}
	if messages[len(messages)-1].Role == llm.ToolResult {
		return fmt.Sprintf("Fixed. It printed %q before, and prints %q now.", results[0], results[3]), nil
	}
	return fmt.Sprintf("The stored conversation has %d messages, and this edit among them: %s", len(messages)-1, edits[0].Arguments), nil
}
