package memory

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/testkit/check"
	"chela/internal/tools/files"
)

func TestAppendKeepsTheFilesFormAndRepeatsNothing(t *testing.T) {
	for before, after := range map[string]string{
		"":                    "b\n",
		"a":                   "a\nb\n",
		"ab\n":                "ab\nb\n",
		"a\nb":                "a\nb",
		"\ufeffa\r\n":         "\ufeffa\r\nb\r\n",
		"\xff\xfea\x00\n\x00": "\xff\xfea\x00\n\x00b\x00\n\x00",
	} {
		r := newRig(t, "")
		r.put("Memory.md", before)
		check.Must(r, Append(r.scope.Workspace, "MEMORY.md", "b"))
		check.Must(r, Append(r.scope.Workspace, "MEMORY.md", "b\n"))
		check.Equal(t, r.read("Memory.md"), after, before)
	}
}

func TestAppendReachesOnlyNotes(t *testing.T) {
	r := newRig(t, "")
	r.put("AGENTS.md", "rules")
	r.put("memory/fixed.md", "")
	check.Must(r, os.Chmod(r.path("memory/fixed.md"), 0o400))
	check.Must(r, os.Symlink("AGENTS.md", r.path("MEMORY.md")))
	check.Must(r, os.Symlink("..", r.path("memory/up")))
	for _, path := range []string{"", "AGENTS.md", "MEMORY.md", "memory/up/AGENTS.md", "memory/../AGENTS.md", "../memory/a.md", "/memory/a.md", "memory/a.sh", "memory/fixed.md"} {
		if Append(r.scope.Workspace, path, "x") == nil || r.read("AGENTS.md") != "rules" {
			t.Errorf("%q was not refused", path)
		}
	}
}

func TestAppendsBesideTheWriteToolAllSurvive(t *testing.T) {
	r := newRig(t, "")
	tools := files.Tools(tool.Place{Workspace: r.scope.Workspace}, config.FS{}, nil)
	write := tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == "write" })]
	var group sync.WaitGroup
	for i := range 10 {
		group.Go(func() { check.Must(r, Append(r.scope.Workspace, "memory/new/day.md", fmt.Sprint("saved ", i/2))) })
		group.Go(func() {
			_, err := write.Run(t.Context(), tool.Call{Arguments: fmt.Appendf(nil, `{"path":"memory/new/day.md","content":"written %d\n","append":true}`, i)})
			check.Must(r, err)
		})
	}
	group.Wait()
	if got := r.read("memory/new/day.md"); strings.Count(got, "saved") != 5 || strings.Count(got, "written") != 10 {
		t.Errorf("the file holds:\n%s", got)
	}
}
