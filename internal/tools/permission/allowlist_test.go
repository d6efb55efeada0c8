//go:build unix

package permission

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// machine has programs that do nothing, of which rm and curl are not allowed.
func machine(t testing.TB) Allowlist {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	allowed := strings.Fields("ls git echo printf test env xargs sh bash timeout nice find sudo")
	for dir, names := range map[string][]string{"bin": append(strings.Fields("rm curl head wc tr"), allowed...), "work": {"ls", "make"}, "opt": {"tool"}} {
		_ = os.Mkdir(filepath.Join(root, dir), 0o700)
		for _, name := range names {
			check.Must(t, os.WriteFile(filepath.Join(root, dir, name), nil, 0o700))
		}
	}
	work := filepath.Join(root, "work")
	return Allowlist{
		Patterns: append(allowed, "make", "~/opt/*"), SafeBins: []string{"head", "wc", "tr"}, Home: root, Dir: work,
		Path: []string{filepath.Join(root, "bin"), work}, Writable: func(path string) bool { return strings.HasPrefix(path, work) },
	}
}

func TestAllowlistTakesWhatIsListed(t *testing.T) {
	l := machine(t)
	for _, script := range []string{
		"ls -l *.go", `"l"'s' $HOME ${PWD}`, "git log | head -n 5 | tr a b | wc -l", "ls && (git status; echo ok) || { ls; }", "echo $(ls) <(git diff)",
		"ls >/dev/null 2>&1", "LANG=C ls", "env TZ=UTC ls", "timeout -k 1 5 nice -n 3 git gc", "ls | xargs -0 -n1 git add", "sh -c 'ls | wc -c'",
		"cd sub && git status", "find . -name '*.go'", l.Home + "/opt/tool x", l.Home + "/bin/ls", "echo 'rm; $(rm)' # ; rm", "git apply <<'E'\n$(rm)\nE",
		`printf '%s\n' $X`, "if test -f x; then ls; else git init; fi",
	} {
		if err := l.Check(script); err != nil {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestAllowlistSeesEveryPart(t *testing.T) {
	l := machine(t)
	for _, script := range []string{
		"rm x", "ls; rm x", "ls | rm x", "ls && rm x", "ls & rm x", "ls\nrm x", "(rm x)", "if ls; then ls; else rm x; fi", "ls $(rm x)", "ls `rm x`",
		`ls "a$(rm x)"`, "ls <(rm x)", "ls <<E\n$(rm x)\nE", "ls <<<$(rm x)", "ls ${X:-$(rm x)}", "ls ${X@P}", "ls ${!X}", "ls $((X))", "ls $X[$(rm x)]",
		"ls >x", "ls >>x", "ls >&x", "ls &>x", "head <x", "ls {PATH}>/dev/null", ">x", "ls >$X",
		"$X", "l? x", "{rm,x}", `r\m`, "$(echo rm) x", "ls() { rm x; }; ls", "for x in a; do ls; done", "[[ -v x ]]", "eval ls", "source x", "command rm",
		"PATH=. ls", "PATH=.; ls", "export PATH=.", "LD_PRELOAD=x ls", "printf -v PATH .; ls", "printf %n PATH", "test -v 'a[$(rm x)]'", "hash -p /bin/rm ls",
		"env rm x", "env PATH=. ls", "env -S 'rm x'", "env $X", "timeout 5 rm x", "timeout $X ls", "nice -n1 rm", "xargs rm", "xargs env", "xargs -I ls ls",
		"xargs sh -c", "xargs head", "xargs timeout", "sh", "sh x.sh", "sh -c 'rm x'", `sh -c "$X"`, "bash -c -x 'rm x'", "sudo ls", `find . -exec rm {} +`, "find $X",
		"./ls", "make", "cd x; ../opt/tool", l.Home + "/opt/../bin/rm", "head x", "head -n1 x", "head *", "wc --files0-from=x", "head -- x", "ls 'open",
		strings.Repeat("(", 8000) + "ls", strings.Repeat("ls;", 10000),
	} {
		if l.Check(script) == nil {
			t.Errorf("allowed: %.80s", script)
		}
	}
	if l.Path = append([]string{"."}, l.Path...); l.Check("ls") == nil {
		t.Error("a relative PATH entry was trusted")
	}
}

func FuzzAllowlist(f *testing.F) {
	l := machine(f)
	for _, seed := range []string{"ls $(git a) <<E\n${X}\nE", "env A=b timeout 1 xargs -n1 sh -c 'ls'", "printf %s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if l.Check("rm x\n"+script) == nil {
			t.Errorf("%q hid the command before it", script)
		}
		_ = l.Check(script) // it must not panic
	})
}
