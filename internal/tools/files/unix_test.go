//go:build unix

package files

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestChangesKeepLinksAndModes(t *testing.T) {
	r := newRig(t)
	r.put("script", "one")
	r.must(os.Chmod(r.path("script"), 0o751))
	r.must(os.Symlink("script", r.path("f")))
	r.ok("edit", edits("one", "two"))
	if info, _ := os.Stat(r.path("script")); info.Mode() != 0o751 || r.get("script") != "two" {
		t.Errorf("%v %q", info.Mode(), r.get("script"))
	}
	r.must(os.Link(r.path("script"), r.path("twin")))
	for _, text := range []string{"much longer", "s"} {
		r.ok("write", args{"path": "f", "content": text})
		r.equal(r.get("twin"), text)
	}
	r.must(os.Chmod(r.path("script"), 0o444))
	r.fails("edit", edits("s", "t"), "read-only")
	r.fails("write", args{"path": "f", "content": "t", "append": true}, "read-only")
	r.equal(r.ok("glob", args{"pattern": "*"}), "f\nscript\ntwin")
}

func TestSpecialFilesDoNotHang(t *testing.T) {
	r := newRig(t)
	r.must(syscall.Mkfifo(r.path("f"), 0o600))
	r.must(syscall.Mkfifo(r.path(".gitignore"), 0o600))
	r.must(os.Symlink("loop", r.path("loop")))
	r.fails("read", args{"path": "f"}, "not a file")
	r.fails("write", args{"path": "f", "content": "x"}, "not a file")
	r.fails("edit", edits("a", "b"), "not a file")
	r.fails("read", args{"path": "loop"}, "form a loop")
	r.equal(r.ok("grep", args{"pattern": "x"}), "No matches.")
}

func TestWorkspaceOnly(t *testing.T) {
	r := newRig(t)
	r.cfg.WorkspaceOnly = true
	outside, spill := filepath.Join(r.place.Home, "private"), filepath.Join(r.place.SpillDir, "out")
	r.must(os.WriteFile(outside, []byte("hidden"), 0o600))
	r.must(os.WriteFile(spill, []byte("kept"), 0o600))
	r.must(os.Symlink(outside, r.path("file")))
	r.must(os.Symlink(r.place.Home, r.path("dir")))
	r.must(os.Symlink(outside+"-new", r.path("dangling")))
	for _, path := range []string{outside, "~/private", "../x", "file", "dir/private", "dir/new/deep", "dangling", r.place.Workspace + "-2/x"} {
		r.fails("read", args{"path": path}, "outside the workspace")
		r.fails("write", args{"path": path, "content": "x"}, "outside the workspace")
		r.fails("edit", args{"path": path, "oldText": "hidden", "newText": "x"}, "outside the workspace")
		r.fails("grep", args{"path": path, "pattern": "x"}, "outside the workspace")
		r.fails("glob", args{"pattern": path + "/*"}, "outside the workspace")
	}
	r.equal(r.ok("grep", args{"pattern": "hidden"}), "No matches.")
	r.equal(r.ok("glob", args{"pattern": "*/private"}), "No files match.")
	r.equal(r.ok("read", args{"path": spill}), "kept")
	r.fails("write", args{"path": spill, "content": "x"}, "outside the workspace")
	r.ok("write", args{"path": "a/../..dots", "content": "x"})
}
