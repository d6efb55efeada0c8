//go:build !windows

package permission

import (
	"fmt"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

func TestAPatternThatCouldNeverMatchIsRefused(t *testing.T) {
	dir := t.TempDir()
	check.WriteFile(t, filepath.Join(dir, "git"), "")
	check.WriteFile(t, filepath.Join(dir, "my tool"), "")
	for _, pattern := range []string{"git", dir + "/git", dir + "/my tool", "/opt/My Tools/*", "/opt/a - b/run", "~/bin/*", "/opt/my?tool", "**/rg"} {
		check.Must(t, CheckPattern(pattern))
	}
	for pattern, want := range map[string]string{
		"git status": "arguments", "git add src/a": "arguments", "/usr/bin/git status": "arguments", "/usr/bin/git *": "arguments",
		dir + "/git add src/a": "arguments", "/nowhere/cat /etc/hosts": "arguments", "~/bin/x\t-v": "arguments", "/usr/bin/git ": "arguments",
		dir: "folder", "/opt/tools/": "folder", "/opt//x": "write /opt/x", "/opt/../x": "write /x", "~bob/x": "not expanded", "bin/x": "relative",
	} {
		check.Contains(t, fmt.Sprint(CheckPattern(pattern)), want)
	}
}
