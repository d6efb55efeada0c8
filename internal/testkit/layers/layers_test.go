// Package layers holds the tests of rules that span the whole module.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// rows is the table in docs/architecture.md, from the top. A package may import its own family
// (provider/openai and provider/wire, say) and the rows below its own, and nothing else.
func rows() [][]string {
	return [][]string{
		{"cli"},
		{"tui", "doctor", "migrate"},
		{"gateway", "channel/hub", "schedule", "acp/server", "demo", "backup"},
		{"setup", "service", "webapp"},
		{"outbox", "channel/telegram", "channel/discord", "channel/slack", "channel/access"},
		{"channel"},
		{"app"},
		{"runner", "plugin"},
		{"acp"},
		{"attempt"},
		{"lsp"},
		{"explain", "tools", "mcp", "memory"},
		{"approval", "failover", "compact", "cron", "skill", "prompt"},
		{"toolpool", "store", "provider", "speech", "sandbox", "child", "trust", "workspace"},
		{"agent", "tools/toolkit"},
		{"event", "transcript", "config"},
		{"channel/reply"},
		{"work", "picture"},
		{"tool"},
		{"llm", "texts", "secret", "atomicfile", "clock", "oslock", "fspath", "proxy", "rank", "isolate"},
	}
}

// place returns the row of a package, and the entry that puts it there: the longest that fits.
func place(pkg string) (row int, family string) {
	row = -1
	for i, names := range rows() {
		for _, name := range names {
			if (pkg == name || strings.HasPrefix(pkg, name+"/")) && len(name) > len(family) {
				row, family = i, name
			}
		}
	}
	return row, family
}

// linked lists the packages of the binary, each with its imports.
func linked(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "chela/cmd/chela").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		packages[fields[0]] = fields[1:]
	}
	return packages
}

func TestPackagesImportOnlyWhatIsBelowThem(t *testing.T) {
	const prefix = "chela/internal/"
	for path, imports := range linked(t) {
		pkg, ours := strings.CutPrefix(path, prefix)
		row, family := place(pkg)
		if ours && row < 0 {
			t.Errorf("%s is in no row", pkg)
		}
		for _, path := range imports {
			other, alsoOurs := strings.CutPrefix(path, prefix)
			if otherRow, otherFamily := place(other); ours && alsoOurs && otherRow >= 0 && otherRow <= row && otherFamily != family {
				t.Errorf("%s imports %s, which is not below it", pkg, other)
			}
		}
	}
}

func TestTheLoopKnowsNoSQLConfigOrHTTP(t *testing.T) {
	for _, path := range linked(t)["chela/internal/engine/agent"] {
		if slices.Contains([]string{"database/sql", "net/http", "chela/internal/config"}, path) {
			t.Errorf("the loop imports %s", path)
		}
	}
}

// Every command pays for every package's start-up, and these cost tens of milliseconds.
func TestNothingSlowToStartIsLinked(t *testing.T) {
	for path := range linked(t) {
		for _, slow := range []string{"alecthomas/chroma", "/glamour", "anthropic-sdk-go", "openai/openai-go", "google.golang.org/genai"} {
			if strings.Contains(path, slow) {
				t.Errorf("%s is linked", path)
			}
		}
		if strings.HasSuffix(path, "/fakemodel") || strings.HasSuffix(path, "test") && strings.HasPrefix(path, "chela/") {
			t.Errorf("%s is for tests, and is linked", path)
		}
	}
}
