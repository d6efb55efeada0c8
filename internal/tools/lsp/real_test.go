package lsp

import (
	"os"
	"testing"
)

func realRig(t *testing.T, server string) *rig {
	if os.Getenv("CHELA_TEST_LSP") == "" {
		t.Skip("set CHELA_TEST_LSP=1, with gopls, pyright-langserver and typescript-language-server on the PATH")
	}
	return newRig(t, `editWaitMs: 180000, requestTimeoutMs: 180000, servers: {real: {`+server+`}}`)
}

func TestRealGopls(t *testing.T) {
	r := realRig(t, `command: "gopls", extensions: [".go"]`)
	r.put("go.mod", "module demo\n\ngo 1.22\n")
	r.put("lib.go", "package demo\n\n// Add sums.\nfunc Add(a, b int) int { return a + b }\n\nvar _ = old\n")
	r.put("use.go", "package demo\n\nvar face, Sum = \"😀😀\", Add(1, 2)\n")
	r.expect("lsp", `{"action":"definition","path":"use.go","line":3,"symbol":"Add"}`, "lib.go:4: func Add")
	r.expect("lsp", `{"action":"references","path":"lib.go","symbol":"Add"}`, "use.go:3")
	r.expect("lsp", `{"action":"hover","path":"use.go","symbol":"Add"}`, "Add sums")
	r.expect("lsp", `{"action":"symbols","path":"lib.go"}`, "4: function Add")
	r.expect("lsp", `{"action":"symbols","path":"lib.go","symbol":"Sum"}`, "use.go:3")
	r.expect("lsp", `{"action":"diagnostics","path":"lib.go"}`, "lib.go:6: error: undefined: old")
	r.expect("edit", `{"path":"lib.go","edits":[{"oldText":"a + b","newText":"a +\nc"}]}`, "lib.go:5: error: undefined: c", "!old")
	r.expect("edit", `{"path":"lib.go","edits":[{"oldText":"+\nc","newText":"+ b"}]}`, "!error")
	r.expect("edit", `{"path":"lib.go","edits":[{"oldText":"func Add","newText":"func Plus"}]}`, "use.go:3: error: undefined: Add")
	r.put("more.go", "package demo\n\nvar old = 1\n")
	r.expect("lsp", `{"action":"diagnostics","path":"lib.go"}`, "No errors")
}

func TestRealTypeScript(t *testing.T) {
	r := realRig(t, `command: "typescript-language-server", args: ["--stdio"], extensions: [".ts"]`)
	r.put("tsconfig.json", `{"compilerOptions":{"strict":true,"lib":["es5"],"types":[]}}`)
	r.put("lib.ts", "/** Sums. */\nexport function add(a: number, b: number) { return a + b }\nconst x: number = old\n")
	r.put("use.ts", "import { add } from './lib'\nexport const face = '😀😀', sum = add(1, 2)\n")
	r.expect("lsp", `{"action":"definition","path":"use.ts","line":2,"symbol":"add"}`, "lib.ts:2: export function add")
	r.expect("lsp", `{"action":"references","path":"lib.ts","symbol":"add"}`, "use.ts:2")
	r.expect("lsp", `{"action":"hover","path":"use.ts","line":2,"symbol":"add"}`, "Sums.")
	r.expect("lsp", `{"action":"symbols","path":"lib.ts"}`, "2: function add")
	r.expect("lsp", `{"action":"diagnostics","path":"lib.ts"}`, "lib.ts:3: error: Cannot find name 'old'")
	r.expect("edit", `{"path":"lib.ts","edits":[{"oldText":"a + b","newText":"a +\nc"}]}`, "lib.ts:3: error: Cannot find name 'c'", "!old")
	r.expect("edit", `{"path":"use.ts","edits":[{"oldText":"1, 2","newText":"3, 4"}]}`, "!error")
}

func TestRealPyright(t *testing.T) {
	r := realRig(t, `command: "pyright-langserver", args: ["--stdio"], extensions: [".py"]`)
	r.put("lib.py", "def add(a, b):\n    \"Sums.\"\n    return a + b\nx = old\n")
	r.put("use.py", "from lib import add\nface, total = '😀😀', add(1, 2)\n")
	r.expect("lsp", `{"action":"definition","path":"use.py","line":2,"symbol":"add"}`, "lib.py:1: def add")
	r.expect("lsp", `{"action":"hover","path":"use.py","line":2,"symbol":"add"}`, "Sums.")
	r.expect("lsp", `{"action":"symbols","path":"lib.py"}`, "1: function add")
	r.expect("lsp", `{"action":"diagnostics","path":"lib.py"}`, `lib.py:4: error: "old" is not defined`)
	r.expect("lsp", `{"action":"references","path":"lib.py","symbol":"add"}`, "use.py:2")
	r.expect("edit", `{"path":"lib.py","edits":[{"oldText":"a + b","newText":"a + c"}]}`, `lib.py:3: error: "c" is not defined`, "!old")
	r.expect("edit", `{"path":"use.py","edits":[{"oldText":"1, 2","newText":"3, 4"}]}`, "!error")
	r.put("more.py", "y = 1\n")
	r.expect("edit", `{"path":"use.py","edits":[{"oldText":"from lib","newText":"import more\nfrom lib"}]}`, "!error")
}
