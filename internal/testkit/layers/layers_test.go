// Package layers holds the tests of rules that span the whole module.
package layers

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// folders reads the folders of internal/ from the table in the manual, from the top.
func folders(t *testing.T) (names []string) {
	t.Helper()
	page := check.ReadFile(t, "../../../docs/architecture.md")
	_, table, _ := strings.Cut(page, "| Folder |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(table, -1) {
		names = append(names, row[1])
	}
	return names
}

// linked lists the packages of the binary, each with its imports.
func linked(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "chela/cmd/chela").Output()
	check.Must(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		packages[fields[0]] = fields[1:]
	}
	return packages
}

func TestAFolderImportsOnlyTheFoldersBelowIt(t *testing.T) {
	order := folders(t)
	rowOf := func(path string) (row int, internal bool) {
		rest, internal := strings.CutPrefix(path, "chela/internal/")
		folder, _, _ := strings.Cut(rest, "/")
		return slices.Index(order, folder), internal
	}
	for path, imports := range linked(t) {
		row, internal := rowOf(path)
		if !internal {
			continue
		} else if row < 0 {
			t.Errorf("the folder of %s is not in the table of docs/architecture.md", path)
		}
		for _, other := range imports {
			if otherRow, internal := rowOf(other); internal && otherRow < row {
				t.Errorf("%s imports %s, which is above it", path, other)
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
		check.Omits(t, path, "alecthomas/chroma", "/glamour", "anthropic-sdk-go", "openai/openai-go", "google.golang.org/genai")
		if strings.HasSuffix(path, "/fakemodel") || strings.HasSuffix(path, "test") && strings.HasPrefix(path, "chela/") {
			t.Errorf("%s is for tests, and is linked", path)
		}
	}
}
