//go:build unix

package fspath

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"chela/internal/testkit/check"
)

func TestInsideAFolder(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a", "/a/b"}: true, {"/", "/a"}: true, {"/a", "/a/..b"}: true,
		{"/a", "/ab"}: false, {"/a/b", "/a"}: false, {"", "/a"}: false, {"/a", "a"}: false,
	} {
		if within, covers := Within(pair[0], pair[1]), WithinFold(pair[0], pair[1]); within != want || covers != want {
			t.Errorf("%q: within %v, covers %v", pair, within, covers)
		}
	}
	if Within("/a", "/a/../b") || Within("/a", "/A/b") || WithinFold("/a", "/A/b") == (runtime.GOOS == "linux") {
		t.Error("another spelling was judged wrongly")
	}
}

func TestLinks(t *testing.T) {
	dir := Resolved(t.TempDir())
	check.Must(t, os.Symlink(".", dir+"/here"), os.Symlink("gone", dir+"/dangling"), os.Symlink("loop", dir+"/loop"))
	if got, err := Real(dir + "/here/dangling/new"); got != dir+"/gone/new" {
		t.Errorf("real: %q, %v", got, err)
	}
	check.Equal(t, Resolved(dir+"/here/dangling/new"), dir+"/dangling/new", "resolved")
	if _, err := Real(dir + "/loop"); err == nil {
		t.Error("a loop was followed")
	}
	if !WithinResolved(dir+"/here", dir+"/new") || WithinResolved(dir+"/gone", dir+"/gone/new") || WithinResolved("", "new") {
		t.Error("the wrong folder holds it")
	}
}

func TestAProgramIsNeverTakenFromWhereTheProcessIs(t *testing.T) {
	near, plain, bin := t.TempDir(), t.TempDir(), t.TempDir()
	check.Must(t, os.WriteFile(near+"/x", nil, 0o700), os.WriteFile(plain+"/x", nil, 0o600), os.WriteFile(bin+"/x", nil, 0o700))
	t.Chdir(near)
	check.Equal(t, FindProgram([]string{"", ".", "../" + filepath.Base(near), plain, bin}, "x"), bin+"/x", "found")
}
