//go:build unix

package files

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"chela/internal/testkit/check"
)

func TestChangesKeepLinksAndModes(t *testing.T) {
	r := newRig(t)
	r.put("script", "one")
	check.Must(r, os.Chmod(r.path("script"), 0o751))
	check.Must(r, os.Symlink("script", r.path("f")))
	r.ok("edit", edits("one", "two"))
	if info, _ := os.Stat(r.path("script")); info.Mode() != 0o751 || r.get("script") != "two" {
		t.Errorf("%v %q", info.Mode(), r.get("script"))
	}
	check.Must(r, os.Link(r.path("script"), r.path("twin")))
	for _, text := range []string{"much longer", "s"} {
		r.ok("write", args{"path": "f", "content": text})
		check.Equal(r, r.get("twin"), text)
	}
	check.Must(r, os.Chmod(r.path("script"), 0o444))
	r.fails("edit", edits("s", "t"), "read-only")
	r.fails("write", args{"path": "f", "content": "t", "append": true}, "read-only")
	check.Equal(r, r.ok("glob", args{"pattern": "*"}), "f\nscript\ntwin")
}

func TestSpecialFilesDoNotHang(t *testing.T) {
	r := newRig(t)
	check.Must(r, syscall.Mkfifo(r.path("f"), 0o600))
	check.Must(r, syscall.Mkfifo(r.path(".gitignore"), 0o600))
	check.Must(r, os.Symlink("loop", r.path("loop")))
	r.fails("read", args{"path": "f"}, "not a file")
	r.fails("write", args{"path": "f", "content": "x"}, "not a file")
	r.fails("edit", edits("a", "b"), "not a file")
	r.fails("read", args{"path": "loop"}, "form a loop")
	check.Equal(r, r.ok("grep", args{"pattern": "x"}), "No matches.")
}

func TestWorkspaceOnly(t *testing.T) {
	r := newRig(t)
	r.cfg.WorkspaceOnly = true
	outside, spill := filepath.Join(r.place.Home, "private"), filepath.Join(r.place.SpillDir, "out")
	check.WriteFile(r, outside, "hidden")
	check.WriteFile(r, spill, "kept")
	check.Must(r, os.Symlink(outside, r.path("file")))
	check.Must(r, os.Symlink(r.place.Home, r.path("dir")))
	check.Must(r, os.Symlink(outside+"-new", r.path("dangling")))
	for _, path := range []string{outside, "~/private", "../x", "file", "dir/private", "dir/new/deep", "dangling", r.place.Workspace + "-2/x"} {
		r.fails("read", args{"path": path}, "outside the workspace")
		r.fails("write", args{"path": path, "content": "x"}, "outside the workspace")
		r.fails("edit", args{"path": path, "oldText": "hidden", "newText": "x"}, "outside the workspace")
		r.fails("grep", args{"path": path, "pattern": "x"}, "outside the workspace")
		r.fails("glob", args{"pattern": path + "/*"}, "outside the workspace")
	}
	check.Equal(r, r.ok("grep", args{"pattern": "hidden"}), "No matches.")
	check.Equal(r, r.ok("glob", args{"pattern": "*/private"}), "No files match.")
	check.Equal(r, r.ok("read", args{"path": spill}), "kept")
	r.fails("write", args{"path": spill, "content": "x"}, "outside the workspace")
	r.ok("write", args{"path": "a/../..dots", "content": "x"})
}
