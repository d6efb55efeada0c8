//go:build unix

package skill

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"chela/internal/testkit/check"
)

func (h *home) install(in Installation, wantErr string) {
	h.Helper()
	cfg, _ := h.config("")
	in.Into = h.path("work/skills")
	if _, err := h.library.Install(h.Context(), cfg, in); (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) {
		h.Fatalf("%+v: got %v, want %q", in, err, wantErr)
	}
}

func (h *home) names(dir string) []string {
	entries, _ := os.ReadDir(h.path(dir))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestInstallFromAFolder(t *testing.T) {
	h := newHome(t)
	h.write("src/SKILL.md", "---\nname: ../../tide\ndescription: first\n---\n")
	h.write("src/.git/config", "")
	h.program("src/scripts/run", "echo ran")
	h.link("src/alias", "src/scripts/run")
	in := Installation{From: h.path("src")}
	h.install(in, "")
	check.EqualText(t, h.names("work/skills/tide"), "[SKILL.md alias scripts]")

	check.Must(h, os.RemoveAll(h.path("src")))
	out, err := exec.CommandContext(t.Context(), h.path("work/skills/tide/alias")).Output()
	check.Must(h, err)
	check.EqualText(t, string(out), "ran\n")

	h.write("src/SKILL.md", "---\nname: tide\ndescription: second\n---\n")
	h.install(in, "--force")
	in.Force = true
	for want, spoil := range map[string]func(){
		"leads out":            func() { h.link("src/bad", "work") },
		"not an ordinary file": func() { check.Must(h, syscall.Mkfifo(h.path("src/bad"), 0o600)) },
		"100 MiB":              func() { h.write("src/bad", ""); check.Must(h, os.Truncate(h.path("src/bad"), 1<<30)) },
	} {
		spoil()
		h.install(in, want)
		check.EqualText(t, h.names("work/skills"), "[tide]")
		check.EqualText(t, find(t, h.load(), "../../tide").Description, "first")
		check.Must(h, os.Remove(h.path("src/bad")))
	}
	h.install(in, "")
	check.EqualText(t, h.names("work/skills"), "[tide]")
	check.EqualText(t, h.names("work/skills/tide"), "[SKILL.md]")
	check.EqualText(t, find(t, h.load(), "tide").Description, "second")
}

func TestInstallRefusals(t *testing.T) {
	h := newHome(t)
	h.write("broken/SKILL.md", "---\nname: x\n---\n")
	h.write("empty/a.zip", "")
	h.skill("work", "")
	h.link("linked/out", "work")
	for from, want := range map[string]string{
		"absent": "a folder or a git URL", "broken": "no description", "empty": "no SKILL.md", "empty/a.zip": "unpack",
		"work": "into itself", "linked": "link",
	} {
		h.install(Installation{From: h.path(from)}, want)
	}
	h.install(Installation{From: "file://" + h.path("work")}, "git is not on PATH")
	check.EqualText(t, h.names("work/skills"), "[]")
}

func TestTooManyFilesAreRefusedBeforeAnyIsCopied(t *testing.T) {
	h := newHome(t)
	h.write("src/SKILL.md", "")
	for i := range maxInstallFiles {
		check.Must(h, os.Link(h.path("src/SKILL.md"), h.path("src/"+strconv.Itoa(i))))
	}
	check.ErrorContains(t, copyTree(t.Context(), h.path("src"), h.path("copy")), "10000 files")
	check.EqualText(t, len(h.names("copy")), "0")
}

func TestInstallFromGitRunsNothing(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	h := newHome(t)
	h.env["PATH"], h.env["GIT_CONFIG_NOSYSTEM"] = os.Getenv("PATH"), "1"
	git := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
		cmd.Dir, cmd.Env = h.path("tide.git"), h.env.List()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
	}
	h.skill("tide.git", "")
	h.write("tide.git/.gitattributes", "* filter=mark\n")
	git("init")
	git("add", ".")
	git("commit", "-m", "one")
	git("tag", "v1")
	git("rm", "SKILL.md")
	h.skill("tide.git/skills/ebb", "")
	h.skill("tide.git/.claude/skills/flood", "")
	git("add", ".")
	git("commit", "-m", "two")
	h.program("hooks/post-index-change", "touch "+h.path("ran"))
	h.write(".gitconfig", "[core]\nhooksPath="+h.path("hooks")+"\n[filter \"mark\"]\nsmudge="+h.path("hooks/post-index-change")+"\n")

	url := "file://" + h.path("tide.git")
	h.install(Installation{From: url}, "--name: ebb, flood")
	h.install(Installation{From: url, Name: "flood"}, "")
	h.install(Installation{From: url, Ref: "v1"}, "")
	h.install(Installation{From: url, Ref: "v2"}, "could not fetch")
	h.install(Installation{From: url, Ref: "--bare"}, "cannot begin with -")
	h.install(Installation{From: "--upload-pack=a@b:c"}, "cannot begin with -")
	h.install(Installation{From: "helper://x"}, "not allowed")
	check.EqualText(t, usable(h.load()), "[flood tide]")
	check.EqualText(t, h.names("work/skills/tide"), "[.gitattributes SKILL.md]")
	if _, err := os.Stat(h.path("ran")); err == nil {
		t.Error("a hook or filter ran")
	}
}

func TestIsGitURL(t *testing.T) {
	for from, want := range map[string]bool{
		"https://a.example/b.git": true, "git@a.example:b/c": true, "file:///a": true,
		"./a@b:c": false, "/a://b": false, `C:\a`: false, "ext::sh": false, "tide": false,
	} {
		check.Equal(t, IsGitURL(from), want, from)
	}
}
