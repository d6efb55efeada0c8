//go:build unix

package fspath

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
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
	if err := errors.Join(os.Symlink(".", dir+"/here"), os.Symlink("gone", dir+"/dangling"), os.Symlink("loop", dir+"/loop")); err != nil {
		t.Fatal(err)
	}
	if got, err := Real(dir + "/here/dangling/new"); got != dir+"/gone/new" {
		t.Errorf("real: %q, %v", got, err)
	}
	if got := Resolved(dir + "/here/dangling/new"); got != dir+"/dangling/new" {
		t.Errorf("resolved: %q", got)
	}
	if _, err := Real(dir + "/loop"); err == nil {
		t.Error("a loop was followed")
	}
	if !WithinResolved(dir+"/here", dir+"/new") || WithinResolved(dir+"/gone", dir+"/gone/new") || WithinResolved("", "new") {
		t.Error("the wrong folder holds it")
	}
}

func TestAProgramIsNeverTakenFromWhereTheProcessIs(t *testing.T) {
	near, plain, bin := t.TempDir(), t.TempDir(), t.TempDir()
	if err := errors.Join(os.WriteFile(near+"/x", nil, 0o700), os.WriteFile(plain+"/x", nil, 0o600), os.WriteFile(bin+"/x", nil, 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(near)
	if got := FindProgram([]string{"", ".", "../" + filepath.Base(near), plain, bin}, "x"); got != bin+"/x" {
		t.Errorf("found %q", got)
	}
}
