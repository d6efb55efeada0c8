package modeltext

import (
	"strings"
	"testing"

	"chela/internal/core/llm"
)

const (
	readJSON   = `{"name": "read", "arguments": {"path": "a.txt", "limit": 5}}`
	taggedRead = "<tool_call>\n" + readJSON + "\n</tool_call>"
	theRead    = `read {"path":"a.txt","limit":5}`
)

func shapesOfOneCall() []string {
	const args = `{"path": "a.txt", "limit": 5}`
	const invoke = "<invoke name=\"read\">\n<parameter name=\"path\">a.txt</parameter>\n<parameter name=\"limit\">5</parameter>\n</invoke>"
	const qwen = "<function=read>\n<parameter=path>\na.txt\n</parameter>\n<parameter=limit>\n5\n</parameter>\n</function>"
	return []string{
		taggedRead, taggedRead + "<|im_end|>", "<tool_call>" + readJSON, "<tool_call>[" + readJSON + "]</tool_call>",
		taggedRead + "\n<tool_response>made up</tool_response>\nIt says so.",
		"<tool_call>\n```json\n" + readJSON + "\n```\n</tool_call>",
		"<tool_call>{'arguments': {'path': 'a.txt', 'limit': 5,}, 'name': 'read'}</tool_call>",
		`<tool_call>{"name":"read","arguments":"{\"path\":\"a.txt\",\"limit\":5}"}</tool_call>`,
		"<tool_call>\n" + qwen + "\n</tool_call>", qwen + "\n</tool_call>", strings.ReplaceAll(qwen, "\n", "\r\n"),
		"<seed:tool_call>" + qwen + "</seed:tool_call>", "<TOOLCALL>[" + readJSON + "]</TOOLCALL>", "<tools>\n" + readJSON + "\n</tools>",
		"[TOOL_CALLS][" + readJSON + "]</s>", "[TOOL_CALLS]read[ARGS]" + args, "[TOOL_CALLS]read[CALL_ID]a1b2c3d4e[ARGS]" + args, "[TOOL_CALLS]read" + args,
		"[TOOL_REQUEST]" + readJSON + "[END_TOOL_REQUEST]",
		`<|python_tag|>{"name": "read", "parameters": ` + args + "}<|eom_id|>", "<function=read>" + args + "</function>",
		`{"type": "function", "name": "read", "parameters": ` + args + "}", "\n " + readJSON, "[" + readJSON + "]", "functools[" + readJSON + "]",
		`{"tool_calls":[{"id":"call_1","type":"function","function":` + readJSON + "}]}",
		"```json\n" + readJSON + "\n```", "```\n" + readJSON + "\n```\n",
		`<|tool_call>call:read{path:<|"|>a.txt<|"|>,limit:5}<tool_call|><|tool_response>`,
		"<start_function_call>call:read{path:<escape>a.txt<escape>,limit:5}<end_function_call>",
		"```tool_code\nprint(default_api.read(path=\"a.txt\", limit=5))\n```",
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\n" + args + "\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>" + args + "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
		"<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"read\">\n<｜DSML｜parameter name=\"path\" string=\"true\">a.txt</｜DSML｜parameter>\n" +
			"<｜DSML｜parameter name=\"limit\" string=\"false\">5</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
		"<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>" + args + "<|tool_call_end|><|tool_calls_section_end|>",
		"<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a.txt</arg_value>\n<arg_key>limit</arg_key><arg_value>5</arg_value>\n</tool_call>",
		"<minimax:tool_call>\n" + invoke + "\n</minimax:tool_call>", "<function_calls>" + invoke + "</function_calls>", invoke,
		"<|start|>assistant<|channel|>commentary to=functions.read <|constrain|>json<|message|>" + args + "<|call|>",
		"<|start|>assistant to=functions.read<|channel|>commentary json<|message|>" + args, "commentary to=functions.read json" + args,
		`[read(path="a.txt", limit=5)]`, `read(path='a.txt', limit=5)`, `<|tool_call_start|>[read(path="a.txt", limit=5)]<|tool_call_end|>`,
		"Action: read\nAction Input: " + args, `{"action": "read", "action_input": ` + args + "}", `{"read": ` + args + "}",
		`{"tool_name": "Read", "tool_input": ` + args + "}", "<tool>" + readJSON + "</tool>", "<tool_code>\n" + readJSON + "\n</tool_code>",
		"[read]\n" + args + "\n[END_TOOL_REQUEST]", "[tool:read] " + args, "[Tool Call: read (ID: call_1)]\nArguments: " + args,
		`<tool_call name="read">` + args + "</tool_call>", "<function=read " + args + "</function>", "<read>" + args + "</read>",
		"read " + args, "functions.read(" + args + ")", `call:read{path:"a.txt",limit:5}`, `<|python_tag|>read.call(path="a.txt", limit=5)`,
		`<|START_ACTION|>[{"tool_call_id":"0","tool_name":"read","parameters":` + args + "}]<|END_ACTION|>",
	}
}

func TestEveryShapeOfCallIsRead(t *testing.T) {
	for _, in := range shapesOfOneCall() {
		expect(t, in, parts{calls: []string{theRead}})
		expect(t, "<think>hm</think>\n"+in, parts{thinking: "hm", calls: []string{theRead}})
	}
}

func TestACallThatIsCutOffNeverRunsInPart(t *testing.T) {
	for _, whole := range shapesOfOneCall() {
		for n := range len(whole) {
			for _, call := range split(whole[:n], n+1).calls {
				if call != theRead && !strings.HasSuffix(call, "?") {
					t.Errorf("%q runs %s", whole[:n], call)
				}
			}
		}
	}
}

func TestCallsAmongOtherText(t *testing.T) {
	again := []string{"read?"}
	for in, want := range map[string]parts{
		taggedRead + "\n" + taggedRead:                                                          {calls: []string{theRead, theRead}},
		readJSON + "; " + readJSON:                                                              {calls: []string{theRead, theRead}},
		`[read(all=True), exec(edits=[{"a": None}, -1.5])]`:                                     {calls: []string{`read {"all":true}`, `exec {"edits":[{"a":null},-1.5]}`}},
		`<tool_call>{"name":"nope"}</tool_call>`:                                                {calls: []string{"nope {}"}},
		"Checking.\n" + taggedRead:                                                              {text: "Checking.\n", calls: []string{theRead}},
		"Let me read the file:\n\n" + taggedRead:                                                {text: "Let me read the file:\n\n", calls: []string{theRead}},
		"Hier ist es:\n" + taggedRead:                                                           {text: "Hier ist es:\n", calls: again},
		"I'll read it.\n" + readJSON:                                                            {text: "I'll read it.\n", calls: again},
		"I'll read it: " + readJSON:                                                             {text: "I'll read it: ", calls: again},
		"<read>\n<path>a.txt</path>\n</read>":                                                   {calls: again},
		`<read path="a.txt"/>`:                                                                  {calls: again},
		`{"tool": "read", "path": "a.txt"}`:                                                     {calls: again},
		"Action: read\nAction Input: a.txt":                                                     {calls: again},
		taggedRead + "\nThe file has five lines.":                                               {calls: again},
		taggedRead + `<tool_call>{"name": "read", "argu`:                                        {calls: again},
		`{"name": "read", "arguments": {"path": "a`:                                             {calls: again},
		`<tool_call>{"name":"read","arguments":{"path":"C:\users"}}`:                            {calls: again},
		"<function=read>\n<parameter=path>\na\n<parameter=limit>\n5\n</parameter>\n</function>": {calls: again},
		"Maybe\n" + taggedRead + "\nNo.</think>Four.":                                           {text: "Four.", thinking: "Maybe\n" + taggedRead + "\nNo."},
		"<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>commentary to=functions.read<|message|>{}": {thinking: "hm", calls: []string{"read {}"}},
	} {
		expect(t, in, want)
	}
}

func TestValuesArriveAsTheyWereWritten(t *testing.T) {
	for in, content := range map[string]string{
		"<function=write><parameter=content>\n[ {\"b\": 1.50} ]\n\n</parameter></function>":      `"[ {\"b\": 1.50} ]\n"`,
		"<function=write><parameter=content>  007 </parameter></function>":                       `"  007 "`,
		"<function=write><parameter=content>a</parameter>b</parameter></function>":               `"a\u003c/parameter\u003eb"`,
		`<tool_call>{"name":"write","arguments":{"content":"</tool_call>\ud83d\ude00` + "\n\"}}": `"\u003c/tool_call\u003e😀\n"`,
		`write(content="""a "b" \'c\'\n""")`:                                                     `"a \"b\" 'c'\n"`,
	} {
		expect(t, in, parts{calls: []string{`write {"content":` + content + "}"}})
	}
}

func TestTextAboutCallsRunsNothing(t *testing.T) {
	texts := []string{
		"Qwen wraps calls in <tool_call> and </tool_call> tags.",
		"Mistral starts with [TOOL_CALLS] and Llama with <|python_tag|>.",
		"Qwen writes <tool_call>" + readJSON + "</tool_call>",
		"<tool_call>" + readJSON + "</tool_call> is how Qwen calls a tool.",
		"Use `<tool_call>" + readJSON + "</tool_call>`.",
		"> <tool_call>" + readJSON + "</tool_call>",
		"For example:\n<tool_call>\n<function=NAME>...</function>\n</tool_call>",
		"```xml\n" + taggedRead + "\n```",
		"The JSON is:\n```json\n" + readJSON + "\n```",
		"```json\n" + readJSON + "\n```\nThat reads a file.",
		`{"name": "Ada", "arguments": {}}`, `{"name": "read", "description": "Reads", "parameters": {}}`, `{"type": "function"}`,
		`exec("print(1)")`, "read(path=x) returns the text.", "```python\nread(path=\"a.txt\")\n```", "[read](https://example.com)",
		"Action: read the manual", "[read] marks what you have seen", `{"action": "read", "user": "ada"}`, `{"read": true}`, `{"read": {"users": 1}}`,
		"<read>yes</read>", "exec {fd}>log", "Read {name} aloud.", "<tool>hammer</tool>",
	}
	for _, call := range shapesOfOneCall() {
		if !strings.Contains(call, "```") {
			texts = append(texts, "It looks like this:\n```\n"+call+"\n```\nThat is all.")
		}
	}
	for _, text := range append(texts, "A call looks like this:\n\n"+taggedRead, "Qwen sends:\n"+taggedRead+"\nThe server parses it.") {
		expect(t, text, parts{text: text})
	}
}

func TestTheQuestionSettlesWhetherACallInDoubtIsMeant(t *testing.T) {
	for _, in := range []string{"Sure.\n```json\n" + readJSON + "\n```", "Here is the call:\n" + readJSON, "Sure! " + readJSON, "```xml\n" + taggedRead + "\n```"} {
		for question, meant := range map[string]bool{"What is in package.json?": true, "Give me an example of a call.": false} {
			got := splitInPieces(&Splitter{Tools: testTools(), History: []llm.Message{llm.UserText(question)}}, in, 3)
			if askedAgain := len(got.calls) == 1 && got.calls[0] == "read?"; askedAgain != meant || (got.text == in) == meant {
				t.Errorf("%q after %q gave %q", in, question, got)
			}
		}
	}
}

func TestACallThatIsCopiedFromAFileIsText(t *testing.T) {
	file := llm.Message{Role: llm.ToolResult, Content: []llm.Block{llm.Text("notes\n" + strings.ReplaceAll(taggedRead, "\n", " "))}}
	if got := splitInPieces(&Splitter{Tools: testTools(), History: []llm.Message{file}}, taggedRead, 5); got.text != taggedRead || got.calls != nil {
		t.Errorf("got %q", got)
	}
}

func TestAModelWithoutToolsCallsNothing(t *testing.T) {
	if got := splitInPieces(&Splitter{}, "Checking.\n"+taggedRead, 5); got.text != "Checking.\n" || got.calls != nil {
		t.Errorf("got %q", got)
	}
}

func TestOrdinaryJSONIsNotHeldBack(t *testing.T) {
	const start = "```json\n{\"name\": \"Ada\", \"age\": 36,"
	shown := ""
	s := Splitter{Tools: testTools(), Text: func(piece string) { shown += piece }}
	if s.Write(start); shown != start {
		t.Errorf("shown: %q", shown)
	}
}
