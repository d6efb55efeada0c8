package files

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func sorted(text string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(strings.TrimSpace(text), "\n")), "\n")
}

// program runs a reference program in the workspace.
func (r *rig) program(name string, arguments ...string) string {
	if _, err := exec.LookPath(name); err != nil {
		r.Skip(err)
	}
	cmd := exec.Command(name, arguments...)
	cmd.Dir, cmd.Env = r.place.Workspace, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.place.Home, "LC_ALL=C", "GOTOOLCHAIN=local"}
	out, err := cmd.Output()
	check.Must(r, err)
	return string(out)
}

func netHTTP(t testing.TB) *rig {
	r := newRig(t)
	root, err := exec.Command("go", "env", "GOROOT").Output()
	check.Must(r, err)
	check.Must(r, os.CopyFS(r.place.Workspace, os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src", "net", "http"))))
	r.place.MaxBytes, r.place.MaxLines = 10<<20, 100_000
	return r
}

func TestGrepAgreesWithGrepOnNetHTTP(t *testing.T) {
	r := netHTTP(t)
	for _, c := range []struct {
		args  args
		flags string
	}{
		{args{"pattern": `^func \(.*\) Close\(`}, "-E"},
		{args{"pattern": `ErrAbort|Hijack(ed|er)?\b`}, "-E"},
		{args{"pattern": `keep-?alive`, "ignoreCase": true}, "-Ei"},
		{args{"pattern": `[]byte("a`, "literal": true}, "-F"},
		{args{"pattern": `StatusTeapot`, "context": 3}, "-C3"},
		{args{"pattern": `sync\.Once`, "filesOnly": true}, "-l"},
	} {
		c.args["limit"], c.args["glob"] = 100_000, "*.go"
		want := r.program("grep", "-rn", c.flags, "--include=*.go", "-e", c.args["pattern"].(string), ".")
		check.Equal(r, sorted(r.ok("grep", c.args)), sorted(strings.ReplaceAll("\n"+want, "\n./", "\n")))
	}
}

func TestAChangeToNetHTTP(t *testing.T) {
	r := netHTTP(t)
	check.Equal(r, r.ok("glob", args{"pattern": "**/reverse{proxy,other}.go"}), "httputil/reverseproxy.go")
	hit := strings.SplitN(r.ok("grep", args{"pattern": `^func StatusText\(`}), ":", 3)
	before := r.get(hit[0])
	check.Equal(r, r.ok("read", args{"path": hit[0]}), before)
	if page := r.ok("read", args{"path": hit[0], "offset": hit[1], "limit": 1}); !strings.HasPrefix(page, hit[2]) {
		t.Error(page)
	}
	r.fails("edit", args{"path": hit[0], "oldText": "  case StatusTeapot:\n    return", "newText": "x"}, "\tcase StatusTeapot:\n\t\treturn")
	r.ok("edit", args{"path": hit[0], "oldText": "I'm a teapot", "newText": "我是茶壶"})
	check.Equal(r, r.get(hit[0]), strings.Replace(before, "I'm a teapot", "我是茶壶", 1))
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	r := newRig(t)
	r.program("git", "init", "-q")
	r.put(".gitignore", "\ufeff*.log\r\n!keep.log\n/top\nbuild/\ndoc/**\n!doc/a.md\n{a,b}\n\\#x\n**/gen/*.go\nsub/deep/no  \n[!k]y\n")
	r.put("sub/.gitignore", "!x.log\n/local\n")
	r.put(".git/info/exclude", "mine\n")
	for name := range strings.FieldsSeq("x.log keep.log top sub/top build/keep.log sub/build doc/a.md doc/b.md a {a,b} #x sub/gen/x.go " +
		"sub/gen/y/x.go sub/x.log sub/y.log sub/local sub/deep/local sub/deep/no sub/mine ky zy .hidden") {
		r.put(name, "text")
	}
	check.Equal(r, sorted(r.ok("glob", args{"pattern": "*"})), sorted(r.program("git", "ls-files", "-o", "--exclude-standard")))
	check.Equal(r, sorted(r.ok("glob", args{"pattern": "sub/**"})), sorted(r.program("git", "ls-files", "-o", "--exclude-standard", "sub")))
	check.Equal(r, r.ok("glob", args{"pattern": "y.log", "includeIgnored": true}), "sub/y.log")
	check.Equal(r, r.ok("grep", args{"pattern": "text", "path": "build"}), "build/keep.log:1:text")
}

func TestSearchesAreBounded(t *testing.T) {
	r := newRig(t)
	r.put("a", "hit\nhit\nhit\n")
	r.put("long", strings.Repeat("汉", 100_000)+"needle"+strings.Repeat(testKey, 100)+"\n")
	check.Equal(r, r.ok("grep", args{"pattern": "hit", "limit": 2}), "a:1:hit\na:2:hit\n[Stopped at 2; there are more. Narrow the search or raise limit.]")
	check.Equal(r, r.ok("grep", args{"pattern": "hit", "limit": 3}), "a:1:hit\na:2:hit\na:3:hit")
	check.Equal(r, r.ok("grep", args{"pattern": "hit", "glob": "!a"}), "No matches.")
	if got := r.ok("grep", args{"pattern": "needle"}); len(got) > 500 || !strings.Contains(got, "汉needle") || strings.Contains(got, "Q") {
		t.Error(got)
	}
	r.fails("grep", args{"pattern": "f("}, "set literal")
	r.fails("glob", args{"pattern": "[a"}, "not a valid glob")
}

func FuzzMatcher(f *testing.F) {
	f.Add("(?i)ask|b+c", "A\u017f\u212a")
	f.Add("a(b|)c*É", "aÉ")
	f.Fuzz(func(t *testing.T, pattern, line string) {
		if m, err := newMatcher(grepArgs{Pattern: pattern}); err == nil && m.match([]byte(line)) != m.re.MatchString(line) {
			t.Errorf("the words %q hide a match", m.words)
		}
		if rules := parseRules("/", pattern); len(rules) == 1 && rules[0].negated && ignored(rules, "/"+line, false) {
			t.Errorf("%q ignores a file", pattern)
		}
	})
}

func BenchmarkGrepNetHTTP(b *testing.B) {
	r := netHTTP(b)
	for b.Loop() {
		r.ok("grep", args{"pattern": `func \(.*\) RoundTrip\(`})
	}
}
