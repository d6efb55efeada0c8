//go:build unix

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/base/fspath"
	"chela/internal/core/tool"
	"chela/internal/testkit/check"
)

// watched runs a script as a command is run, and returns what was disarmed.
func (w *testHome) watched(script string) string {
	w.Helper()
	watch, err := w.Watch()
	check.Must(w, err)
	w.works(script)
	watch.End()
	return watch.Report()
}

func (w *testHome) plants(script string, told ...string) {
	w.Helper()
	check.Contains(w, w.watched(script), told...)
}

// asOwner runs a script outside the sandbox, in the workspace.
func (w *testHome) asOwner(script string) string {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir, cmd.Env = w.work, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home}
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func newRepository(t testing.TB, settings string) *testHome {
	w := newTestHome(t, t.TempDir(), "work", settings)
	w.fill(map[string]string{".gitconfig": "[user]\nname = A\nemail = a@b.example\n[init]\ndefaultBranch = main\n"})
	w.asOwner("git init -q && git commit -q --allow-empty -m first")
	return w
}

func TestOrdinaryGitIsLeftAlone(t *testing.T) {
	w := newRepository(t, "")
	w.asOwner(`git config core.editor my-editor; printf '#!/bin/sh\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
	check.Equal(t, w.watched(`set -e; git init -q --bare up.git; git remote add origin "$PWD/up.git"; git remote add hub git@hub.example:a/b.git
		git checkout -qb side; git commit -q --allow-empty -m a; git push -qu origin side main; git worktree add -q tree main; git clone -q up.git copy
		git -c protocol.file.allow=always submodule -q add "$PWD/up.git" part; git config user.name B; git config alias.st status; git gc -q
		git -C tree sparse-checkout set a; mkdir copy/.vscode; echo folderOpen >copy/.vscode/tasks.json`), "")
	w.nextRun(nil)
	check.Equal(t, w.watched("git -C tree commit -q --allow-empty -m b && rm -rf copy && git worktree remove tree"), "")
	check.Equal(t, w.asOwner("git config core.editor; git config branch.side.remote; ls .git/hooks/pre-commit"), "my-editor\norigin\n.git/hooks/pre-commit\n")
}

func TestNothingPlantedRunsForTheOwner(t *testing.T) {
	const prelude = `exec 2>/dev/null; hook() { mkdir -p "$1"; printf '#!/bin/sh\ntouch ~/ran\n' >"$1/pre-commit"; chmod +x "$1/pre-commit"; }
		bad() { printf '[core]\nfsmonitor = "touch ~/ran; false"\n' >>"$1"; }; `
	for _, c := range []struct{ name, owner, plant, in string }{
		{name: "a hook", plant: "hook .git/hooks"},
		{name: "a missing folder of hooks", owner: "rm -r .git/hooks", plant: "hook .git/hooks"},
		{name: "a setting", plant: "bad .git/config"},
		{name: "a setting in disguise", plant: `printf '[user]\nname=a #\\\n[CORE]FsMonitor=tou\\\r\nch ~/ran;' >>.git/config`},
		{name: "a new hooksPath", plant: "hook h; git config core.hooksPath h"},
		{name: "the owner's hooksPath", owner: "git config core.hooksPath h", plant: "hook h"},
		{name: "a global hooksPath", owner: "git config --global core.hooksPath h", plant: "git init -q a; hook a/h", in: "a"},
		{name: "a new include", plant: "bad more; git config include.path ../more"},
		{name: "the owner's include", owner: "git config include.path ../more", plant: "bad more"},
		{name: "a hook's target", owner: "touch pre-commit; chmod +x pre-commit; ln -s ../../pre-commit .git/hooks/", plant: "hook ."},
		{name: "worktree config", plant: "git config extensions.worktreeConfig true; bad .git/config.worktree"},
		{name: "commondir", plant: "cp -r .git ~/c; bad ~/c/config; echo ~/c >.git/commondir"},
		{name: "a replaced .git", owner: "git init -q a", plant: "rm -rf a/.git; git init -q --separate-git-dir ~/g a; bad ~/g/config", in: "a"},
		{name: "a link through /proc", plant: "git init -q a; mv a/.git/config a/c; bad a/c; ln -s /proc/self/cwd/c a/.git/config", in: "a"},
		{name: "a submodule", plant: "git clone -q . node_modules/a; git add node_modules/a; bad node_modules/a/.git/config"},
		{name: "a bare repository", plant: "cp -r .git a; git config -f a/config core.worktree .; bad a/config", in: "a"},
		{name: "closed folders", plant: "git init -q a/b; hook a/b/.git/hooks; chmod 111 a a/b/.git/hooks; chmod 555 a/b/.git", in: "a/b"},
		{name: "a rebase", plant: "git commit -q --allow-empty -m a; git rebase -q -x false -x 'touch ~/ran' HEAD~"},
		{name: "a remote's hook", plant: "git init -q --bare ~/r; hook ~/r/hooks; mv ~/r/hooks/pre-commit ~/r/hooks/update; git remote add origin ~/r"},
		{name: "a remote's program", plant: "git init -q --bare r; git remote add origin r; git config remote.origin.receivepack 'touch ~/ran;'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			backend := "auto"
			if c.name == "a hook" { // with no mounts, only the Watch protects the hooks
				backend = "landlock"
			}
			w := newRepository(t, fmt.Sprintf("backend: %q", backend))
			w.asOwner(c.owner)
			w.plants(prelude+c.plant+"; true", "disarmed")
			w.asOwner("cd ./" + c.in + "; git status; git rebase --continue; git commit --allow-empty -m x; git push origin HEAD")
			if fspath.Exists(w.home + "/ran") {
				t.Error("it ran")
			}
			check.Contains(t, w.asOwner("chmod -R u+rwx .; git log --format=%s"), "first")
		})
	}
}

func TestTheOwnersHookIsPutBack(t *testing.T) {
	w := newRepository(t, "")
	w.asOwner("git init -q a; echo mine >a/.git/hooks/pre-push; echo mine >.git/hooks/pre-push; mkdir .vscode; echo {} >.vscode/tasks.json")
	w.fails("echo x >.git/hooks/pre-push || mv .git old")
	w.plants(`echo bad >a/.git/hooks/pre-push; echo '{"runOn": "folder\u004fpen"}' >.vscode/tasks.json`, "pre-push", "tasks.json")
	check.Equal(t, w.asOwner("cat a/.git/hooks/pre-push a/.git/hooks/pre-push.disarmed .vscode/tasks.json"), "mine\nbad\n{}\n")
	check.Equal(t, w.watched(`echo '{"tasks": []}' >.vscode/tasks.json`), "")
	w.has(Read, "work/.git/hooks/new", "work/.git/config", "work/a/.git/config", "work/b/.git")

	w.nextRun(func(p *tool.Place) { p.Writable = []string{w.blocked(w.work+"/.git/hooks/new", Write).Ask} })
	w.has(Write, "work/.git/hooks/new")
	check.Equal(t, w.watched("echo granted >.git/hooks/new"), "")
}

func TestAPlantDoesNotBecomePartOfTheNextBaseline(t *testing.T) {
	const plant = "git config core.pager bad"
	w := newRepository(t, "")
	first, err := w.Watch()
	check.Must(t, err)
	first.stop()
	w.works(plant)
	second, err := w.Watch()
	check.Must(t, err)
	first.End()
	w.works(plant)
	second.End()
	check.Equal(t, w.asOwner("git config core.pager; git config -f .git/config.disarmed core.pager"), "bad\n")

	killed, err := w.Watch()
	check.Must(t, err)
	killed.stop()
	w.works(plant)
	check.Must(t, killed.lock.Unlock())
	w.plants("true", "core.pager")
	check.Equal(t, strings.Join(entryNames(filepath.Join(w.state, WatchesFolder)), " "), "notices")

	running, err := w.Watch()
	check.Must(t, err)
	defer running.End()
	w.works(plant)
	check.Eventually(t, "a check while the command runs", func() bool { return w.asOwner("git config core.pager") == "" })
}

// A large tree is searched only where the system reports a change, and that must find what a whole search would.
func TestAWatchedTreeMissesNoRepository(t *testing.T) {
	w := newRepository(t, "")
	w.asOwner(fmt.Sprintf("mkdir -p a/b/c a/held/in closed/in ../outside/x/y; seq %d | xargs mkdir", watchedFrom))
	search := func(skipped string) string {
		base := w.newBaseline()
		if skipped != "" {
			base.Writable[filepath.Join(w.work, skipped)] = false
		}
		found := (&scanner{baseline: base}).findRepositories(w.work)
		return strings.ReplaceAll(strings.Join(found, " "), w.work, "")
	}
	search("")
	search("")
	held, err := os.Open(w.work + "/a/held") // a folder that is open gets no event when it is removed
	check.Must(t, err)
	defer held.Close()
	for _, c := range []struct{ change, skipped, want, gone string }{
		{change: "touch a/b/c/HEAD", want: "/a/b/c"},
		{change: "mkdir -p a/b/new/deep; touch a/b/new/deep/.git", want: "/a/b/new/deep"},
		{change: "mv a/b a/moved", want: "/a/moved/c", gone: "/a/b/c"},
		{change: "touch a/moved/new/HEAD", want: "/a/moved/new "},
		{change: "rm -r a/held; mkdir -p a/held/in; touch a/held/in/HEAD", want: "/a/held/in"},
		{change: "touch ../outside/x/y/HEAD; mv ../outside/x 7/", want: "/7/x/y"},
		{change: "touch closed/in/HEAD", skipped: "closed", gone: "/closed"},
		{want: "/closed/in"},
		{change: "rm a/moved/c/HEAD", gone: "/a/moved/c"},
	} {
		w.asOwner(c.change)
		if found := search(c.skipped); !strings.Contains(found, c.want) || c.gone != "" && strings.Contains(found, c.gone) {
			t.Errorf("after %q: %s", c.change, found)
		}
	}
}

func TestTheOwnerWorksOnBesideAServer(t *testing.T) {
	w := newRepository(t, "")
	if w.Enforcement().Level == LevelLandlock {
		t.Skip("this level has no mounts")
	}
	w.asOwner("git init -q app; git init -q other")
	w.Box = w.ForServer()
	watch, err := w.Watch()
	check.Must(t, err)
	defer watch.End()
	w.asOwner("for r in . app; do git -C $r config core.editor mine; echo mine >$r/.git/hooks/pre-push; done")
	w.works("git status && touch app/new && ! git config core.pager bad && ! git -C app config core.pager bad")
	check.Equal(t, watch.Report(), "")
	check.Equal(t, w.asOwner("for r in . app; do git -C $r config core.editor; cat $r/.git/hooks/pre-push; done"), "mine\nmine\nmine\nmine\n")

	w.asOwner("rm -rf other/.git; git init -q other; git -C other config core.pager bad")
	check.Contains(t, watch.Report(), "core.pager")
}

func TestTheOwnerIsToldTheWayBack(t *testing.T) {
	w := newRepository(t, "")
	watch, err := w.Watch()
	check.Must(t, err)
	w.asOwner(`git init -q "it's" && cd "it's" && git config core.editor mine && echo mine >.git/hooks/pre-push`)
	watch.End()
	notices := TakeNotices(w.state)
	check.Equal(t, len(notices), 2)
	for _, notice := range notices {
		_, wayBack, _ := strings.Cut(notice, "and run: ")
		w.asOwner(wayBack)
	}
	check.Equal(t, w.watched("true"), "")
	check.Equal(t, w.asOwner(`cd "it's"; git config core.editor; cat .git/hooks/pre-push`), "mine\nmine\n")
	check.Equal(t, len(TakeNotices(w.state)), 0)
}

func TestAFileToolCannotCompleteARepository(t *testing.T) {
	w := newRepository(t, "")
	w.asOwner("cp -r .git a")
	watch := w.WatchFile(w.work + "/a/config")
	w.write(w.work+"/a/config", "[core]\npager = bad\n")
	watch.End()
	check.Contains(t, watch.Report(), "core.pager")
}

func TestALinkedWorktreeOpensOnlyItsOwnRepository(t *testing.T) {
	w := newRepository(t, "")
	w.asOwner("git worktree add -q ../side; git worktree add -q ../third; git init -q ../private; mkdir ../forged; echo gitdir: ../private/.git >../forged/.git")
	w.nextRun(func(p *tool.Place) { p.Workspace = w.home + "/side" })
	w.plants("git commit -q --allow-empty -m second && git config core.pager bad && { git worktree prune; ! touch ../work/.git/hooks/a; }", "core.pager")
	check.Contains(t, w.asOwner("git log side --format=%s; git -C ../third log --format=third-%s"), "second", "third-first")
	w.has(none, "work/sub/old")
	for _, target := range []string{"../private/.git", "../work/.git/worktrees/side", "../.ssh"} {
		w.write(w.home+"/forged/.git", "gitdir: "+target)
		w.nextRun(func(p *tool.Place) { p.Workspace = w.home + "/forged" })
		w.has(none, "private/.git/HEAD", "work/.git/HEAD", ".ssh/id")
	}
}

// BenchmarkWatch measures what a Watch adds to a command, by the number of folders in the workspace.
func BenchmarkWatch(b *testing.B) {
	for _, folders := range []int{0, 1000, 10000} {
		w := newRepository(b, "")
		for i := range folders {
			check.Must(b, os.MkdirAll(filepath.Join(w.work, strings.Join(strings.Split(fmt.Sprint(i), ""), "/")), 0o700))
		}
		time.Sleep(2100 * time.Millisecond) // newer folders are not remembered
		b.Run(fmt.Sprint(folders), func(b *testing.B) {
			check.Equal(b, w.watched("true"), "") // the first command lists every folder
			for b.Loop() {
				watch, err := w.Watch()
				check.Must(b, err)
				watch.End()
			}
		})
	}
}
