package provider

import (
	"strings"
	"testing"
	"time"

	"chela/internal/core/llm"
	"chela/internal/model/responses"
	"chela/internal/model/wire"
	"chela/internal/testkit/fakemodel"
)

func TestOnlyTheFinalAnswerIsTheReply(t *testing.T) {
	r := newRig(t, fakemodel.Responses)
	m := r.step(fakemodel.Reply{Thinking: "hm", Commentary: "Looking.", Calls: reads("{}")})
	r.equal("narration", []string{m.Text(), r.shown}, []string{"Looking.", "Looking."})
	m = r.step(fakemodel.Reply{Thinking: "hm", Commentary: "Nearly there.", Text: "Four."})
	r.equal("answer", []string{m.Text(), r.shown}, []string{"Four.", "Four."})
	r.equal("commentary alone", r.step(fakemodel.Reply{Commentary: "Hm."}).Text(), "")
	sent := r.sent()
	r.equal("phases", sent.Get("input.#.phase").Raw, `["commentary","commentary","final_answer"]`)
	r.equal("said", sent.Messages[3].Text, "Nearly there.\nFour.")
}

func TestEncryptedReasoningKeepsItsPair(t *testing.T) {
	r := newRig(t, fakemodel.Responses)
	ids := func() string { return r.sent().Get("input.#.id").Raw }
	m := r.step(fakemodel.Reply{Thinking: "plan", Calls: reads("{}")})
	r.equal("replayed", []any{ids(), r.LastRequest().Get("store").Raw}, []any{`["rs_1_0","fc_1_1"]`, "false"})
	r.req.Messages[1].Content = append(m.Content, m.Content[0]) //nolint:gocritic // m is not used again
	r.equal("reasoning that nothing followed", ids(), `["rs_1_0","fc_1_1"]`)
	r.req.Messages[1].Stale = true
	r.equal("after a rewrite", ids(), `[]`)
	r.req.Model.Reasoning = false
	r.step(fakemodel.Reply{Thinking: "not encrypted", Calls: reads("{}")})
	r.equal("with no content", ids(), `[]`)
	r.req.MaxTokens = 1
	r.equal("least output", r.sent().Get("max_output_tokens").Int(), 16)
}

func TestResponsesFailuresUnderStatus200(t *testing.T) {
	r := newRig(t, fakemodel.Responses)
	failed := func(code string) fakemodel.Reply {
		return events(`{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"why"}}}`)
	}
	r.fails(failed("context_length_exceeded"), llm.Overflow, "why")
	r.fails(failed("insufficient_quota"), llm.Billing, "why")
	r.fails(failed("invalid_prompt"), llm.Invalid, "why")
	r.fails(events(`{"type":"response.failed","response":{"error":null}}`), llm.Transient, "no reason")
	r.fails(events(`{"type":"error","code":"rate_limit_exceeded","message":"slow"}`), llm.RateLimit, "slow")
	r.fails(events(`{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"refusal","refusal":"No."}]}}`,
		`{"type":"response.completed"}`), llm.Refused, "No.")
	e := r.fails(fakemodel.Reply{Status: 400, Error: "The encrypted content gAAA could not be verified."}, llm.Invalid, "")
	r.equal("culprit", e.RejectedPart, llm.BadSignature)
}

func TestAResponseThatUsedAllItsOutputWasCutOff(t *testing.T) {
	r := newRig(t, fakemodel.Responses)
	r.req.MaxTokens = 24
	r.equal("stop", r.ask(fakemodel.Reply{Text: "x", Usage: &llm.Usage{Output: 24}}).StopReason, llm.StopLength)
}

func TestAzureHasItsOwnAddressAndHeader(t *testing.T) {
	r := newRig(t, responses.AzureName)
	r.req.Key = key("secret")
	header := r.sent().Header
	r.equal("headers", []string{header.Get("Api-Key"), header.Get("Authorization")}, []string{"secret", ""})
}

func TestGeminiSignaturesStayOnTheirParts(t *testing.T) {
	r := newRig(t, fakemodel.Gemini)
	r.req.Messages = []llm.Message{assistant(call("a", "{}"), call("b", "{}")), result("a"), result("b")}
	calls := r.step(fakemodel.Reply{Thinking: "hm", Text: "Reading.", Calls: reads("{}", "{}")}).Calls()
	text := r.step(fakemodel.Reply{Text: "Done, at some length."}).Content[0]
	r.add(llm.Message{Role: llm.User, Content: []llm.Block{picture("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=")}})
	r.equal("signatures", r.sent().Get(`contents.#(role=="model")#.parts.#.thoughtSignature`).Raw,
		show([][]string{{wire.SkipSignature}, {calls[0].ThoughtSignature}, {text.TextSignature}}))
}

func TestGeminiFailures(t *testing.T) {
	r := newRig(t, fakemodel.Gemini)
	r.fails(events(`{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}`), llm.Refused, "PROHIBITED_CONTENT")
	r.fails(fakemodel.Reply{Finish: "MALFORMED_FUNCTION_CALL"}, llm.Transient, "MALFORMED_FUNCTION_CALL")
	r.fails(fakemodel.Reply{Status: 400, Raw: `{"error":{"status":"INVALID_ARGUMENT","message":"no","details":[{"reason":"API_KEY_INVALID"}]}}`}, llm.Auth, "no")
	e := r.fails(fakemodel.Reply{Status: 429, Raw: `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED",
		"message":"You exceeded your current quota, please check your plan and billing details.","details":[{"retryDelay": "7s"}]}}]`}, llm.RateLimit, "quota")
	r.equal("wait", e.RetryAfter, 7*time.Second)
	e = r.fails(fakemodel.Reply{Status: 400, Error: "The input token count (9) exceeds the maximum number of tokens allowed (5)."}, llm.Overflow, "")
	r.equal("sizes", []int{e.PromptTokens, e.Window}, []int{9, 5})
	r.equal("culprit", r.fails(fakemodel.Reply{Status: 400, Error: "Corrupted thought signature."}, llm.Invalid, "").RejectedPart, llm.BadSignature)
}

func TestOllamaNeverCutsAPromptUnnoticed(t *testing.T) {
	r := newRig(t, fakemodel.Ollama)
	r.req.Model.ContextWindow = 4096
	r.equal("window", r.sent().Get("options.num_ctx").Int(), 4096)
	r.fails(fakemodel.Reply{Status: 400, Error: "the input length exceeds the context length"}, llm.Overflow, "")
	r.fails(fakemodel.Reply{Raw: "{\"message\":{}}\n{\"message\":{\"cont\n{\"done\":true}\n"}, llm.Transient, "not JSON")
	r.fails(fakemodel.Reply{Text: "x", Usage: &llm.Usage{Input: 4096, Output: 1}}, llm.Overflow, "cut the prompt")
	r.add(llm.UserText(strings.Repeat("word", 8000)), assistant(llm.Text("ok")), llm.UserText("and?"))
	r.fails(fakemodel.Reply{Text: "x", Usage: &llm.Usage{Input: 30, Output: 1}}, llm.Overflow, "cut the prompt")
}

func TestThinkingLevelsOfTheNativeAPIs(t *testing.T) {
	fields := map[string]string{fakemodel.Responses: "reasoning", fakemodel.Gemini: "generationConfig.thinkingConfig", fakemodel.Ollama: "think"}
	for _, c := range [][4]string{
		{fakemodel.Responses, "m", "", ``},
		{fakemodel.Responses, "m", "max", `{"effort":"high","summary":"auto"}`},
		{fakemodel.Responses, "m", "off", `{"effort":"low"}`},
		{fakemodel.Gemini, "models/gemini-3", "medium", `{"includeThoughts":true,"thinkingLevel":"MEDIUM"}`},
		{fakemodel.Gemini, "gemini-3", "adaptive", `{"includeThoughts":true}`},
		{fakemodel.Gemini, "gemini-2.5-flash", "low", `{"includeThoughts":true,"thinkingBudget":2048}`},
		{fakemodel.Gemini, "gemini-2.5-flash", "off", `{"includeThoughts":false,"thinkingBudget":0}`},
		{fakemodel.Gemini, "gemini-2.5-pro", "off", `{"includeThoughts":false,"thinkingBudget":128}`},
		{fakemodel.Ollama, "qwen3", "off", `false`},
		{fakemodel.Ollama, "qwen3", "high", `true`},
		{fakemodel.Ollama, "gpt-oss:20b", "high", `"high"`},
	} {
		r := newRig(t, c[0])
		r.req.Model.ID, r.req.Thinking = c[1], llm.ThinkingLevel(c[2])
		r.equal(show(c), r.sent().Get(fields[c[0]]).Raw, c[3])
		r.req.Model.Reasoning = false
		r.equal("a model that does not reason", r.sent().Get(fields[c[0]]).Raw, "")
	}
}
