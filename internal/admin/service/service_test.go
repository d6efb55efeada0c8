//go:build unix

package service

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

// user is a home folder whose PATH has only the stand-ins that a test writes.
type user struct {
	*testing.T
	home string
	env  config.Env
}

func newUser(t *testing.T) *user {
	home := fspath.Resolved(t.TempDir())
	return &user{t, home, config.Env{"HOME": home, "PATH": filepath.Join(home, "bin")}}
}

func (u *user) write(name, text string) string {
	u.Helper()
	path := filepath.Join(u.home, name)
	check.Must(u, os.MkdirAll(filepath.Dir(path), 0o700))
	check.Must(u, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// fake writes a program that notes its calls in ~/calls.
func (u *user) fake(name, script string) {
	u.write("bin/"+name, "#!/bin/sh\necho \"$*\" >>\"$HOME/calls\"\n"+script)
}

func (u *user) service(system string) *Service {
	u.Helper()
	s, err := forSystem(system, u.env)
	check.Must(u, err)
	return s
}

func (u *user) install(s *Service, program string) (changed bool) {
	u.Helper()
	changed, err := s.Install(u.Context(), program, apptest.LoadConfig(u, u.env))
	check.Must(u, err)
	return changed
}

func awkwardNames() []string {
	return []string{"plain", "my tools 100% %h 工具", `o'brien "x" \n $HOME ${A} $$ <&>`}
}

func TestTheUnit(t *testing.T) {
	for _, name := range awkwardNames() {
		u := newUser(t)
		u.fake("systemctl", "")
		u.env["CHELA_STATE_DIR"], u.env["OPENAI_API_KEY"] = filepath.Join(u.home, `a b%c$d"`), "sk-0123456789abcdef"
		u.env["CHELA_CONFIG_PATH"] = u.write("chela.json", "{gateway: {drainSeconds: 100}}")
		program, s := u.write(name+"/chela", "#!/bin/sh\n"), u.service("linux")
		if !u.install(s, program) || u.install(s, program) {
			t.Error("only the first install should change something")
		}
		status := s.Status(t.Context())
		unit := check.ReadIfAny(status.File)
		check.Contains(u, unit, "RestartPreventExitStatus=2\n", "TimeoutStopSec=120\n", `/a b%%c$d\""`+"\n", `"PATH=`+u.env["PATH"]+":/usr/local/bin:")
		if status.Program != program || strings.Contains(unit, "sk-0") {
			t.Errorf("got %+v from\n%s", status, unit)
		}
		if _, err := exec.LookPath("systemd-analyze"); err == nil {
			verify := exec.Command("systemd-analyze", "verify", "--man=no", status.File)
			if out, err := verify.CombinedOutput(); strings.Contains(string(out), status.Name) {
				t.Errorf("systemd says (%v): %s\nof\n%s", err, out, unit)
			}
		}
	}
}

func TestThePropertyList(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("Python has the reference parser")
	}
	u, name := newUser(t), awkwardNames()[2]
	u.fake("launchctl", "")
	u.env["CHELA_STATE_DIR"] = filepath.Join(u.home, name)
	program, s := u.write(name+"/chela", ""), u.service("darwin")
	u.install(s, program)
	status := s.Status(t.Context())
	out, err := exec.Command(python, "-c", "import json,plistlib,sys; print(json.dumps(plistlib.load(open(sys.argv[1],'rb'))))", status.File).Output()
	check.Must(u, err)
	for path, want := range map[string]string{
		"Label": status.Name, "ProgramArguments.0": program, "ProgramArguments.3": "--launchd", "ExitTimeOut": "45",
		"EnvironmentVariables.CHELA_STATE_DIR": u.env["CHELA_STATE_DIR"], "KeepAlive.SuccessfulExit": "false",
	} {
		check.Equal(t, gjson.GetBytes(out, path).String(), want, path)
	}
	check.Equal(t, status.Program, program, "the program is read back as")
}

func TestLaunchdLoadsAndUnloadsTheAgent(t *testing.T) {
	u := newUser(t)
	u.fake("launchctl", `case "$1 $2" in
"print gui/"*/*) read -r loaded <"$HOME/loaded"; [ "$loaded" = yes ] || exit 113
  printf '\tstate = running\n\tpid = 42\n\tlast exit code = (never exited)\n';;
bootstrap*) echo yes >"$HOME/loaded";;
bootout*) echo no >"$HOME/loaded"; echo "Boot-out failed: 36: Operation now in progress" >&2; exit 36;;
esac`)
	s, ctx := u.service("darwin"), t.Context()
	u.install(s, u.write("chela", ""))
	check.Must(u, s.Start(ctx), s.Start(ctx), s.Restart(ctx))
	if calls := check.ReadIfAny(filepath.Join(u.home, "calls")); strings.Count(calls, "kickstart -k gui/") != 1 || strings.Contains(calls, "bootout") {
		t.Errorf("a restart with the same file unloaded the agent:\n%s", calls)
	}
	u.install(s, u.write("newer-chela", ""))
	check.Must(u, s.Restart(ctx), s.Restart(ctx))
	check.Contains(u, check.ReadIfAny(s.Status(ctx).File), "<key>ProcessType</key><string>Interactive</string>")
	if status := s.Status(ctx); status.State != Running || status.PID != 42 {
		t.Errorf("got %+v", status)
	}
	u.write(".chela/logs/launchd.log", "chela: no\n")
	check.Contains(u, s.Output(ctx, time.Now()), "chela: no")
	removed, err := s.Uninstall(ctx)
	calls := check.ReadIfAny(filepath.Join(u.home, "calls"))
	if !removed || err != nil || strings.Count(calls, "bootstrap") != 2 || strings.Count(calls, "bootout") != 2 || s.Status(ctx).Installed {
		t.Errorf("got %v, %v after\n%s", removed, err, calls)
	}
}

func TestSystemdsStates(t *testing.T) {
	u := newUser(t)
	u.fake("systemctl", `printf "$UNIT"`)
	u.fake("loginctl", `echo Linger=$LINGER`)
	s, program := u.service("linux"), u.write("chela", "")
	u.install(s, program)
	for unit, want := range map[string]string{
		`ActiveState=active\nSubState=running\nMainPID=7`:                 "running 7 0",
		`ActiveState=activating\nSubState=auto-restart\nExecMainStatus=1`: "retrying 0 1",
		`ActiveState=failed\nExecMainStatus=2`:                            "failed 0 2",
		`ActiveState=failed\nExecMainCode=2\nExecMainStatus=9`:            "failed 0 137",
		`ActiveState=inactive`:                                            "stopped 0 0",
	} {
		u.env["UNIT"] = `UnitFileState=enabled\n` + unit
		status := s.Status(t.Context())
		check.Contains(u, fmt.Sprint(status.State, " ", status.PID, status.ExitStatus), want)
		check.Contains(u, status.Hint, "enable-linger")
	}
	u.env["LINGER"] = "yes"
	check.Must(u, os.Remove(program))
	if status := s.Status(t.Context()); status.Hint != "" || !strings.Contains(status.Problem, "is gone") {
		t.Errorf("got %+v", status)
	}
}

func TestEachStateFolderHasOneName(t *testing.T) {
	u := newUser(t)
	check.Must(u, os.Symlink(u.home, filepath.Join(u.home, "link")))
	name := func(state string) string {
		u.env["CHELA_STATE_DIR"] = state
		return u.service("linux").Status(t.Context()).Name
	}
	if name("") != "chela-gateway.service" || name("~/link/.chela/") != name("") || name("~/a/Work") == name("~/b/Work") || name("~/link/工作") != name("~/工作") {
		t.Error(name(""), name("~/link/.chela/"), name("~/a/Work"), name("~/b/Work"), name("~/link/工作"), name("~/工作"))
	}
	check.Contains(u, name("~/.chela-work"), "chela-gateway-work-")
}

func TestRefusalsLeaveNothingBehind(t *testing.T) {
	u, ctx := newUser(t), t.Context()
	for _, system := range []string{"linux", "darwin", "windows"} {
		_, err := u.service(system).Install(ctx, "/bin/sh", apptest.LoadConfig(u, u.env))
		check.ErrorIs(t, err, ErrNoManager, system)
	}
	u.fake("systemctl", `[ "$2" != enable ] || { echo "Access denied" >&2; exit 1; }`)
	s := u.service("linux")
	for program, want := range map[string]string{"/a\nExecStartPre=/b": "control character", "/\xff": "UTF-8", "/bin/sh": "Access denied"} {
		_, err := s.Install(ctx, program, apptest.LoadConfig(u, u.env))
		check.Contains(u, fmt.Sprint(err), want)
	}
	check.ErrorIs(t, s.Start(ctx), ErrNotInstalled)
	theirs := u.write(".config/systemd/user/chela-gateway.service", "[Service]\n")
	_, installErr := s.Install(ctx, "/bin/sh", apptest.LoadConfig(u, u.env))
	_, uninstallErr := s.Uninstall(ctx)
	if installErr == nil || uninstallErr == nil || check.ReadIfAny(theirs) != "[Service]\n" {
		t.Errorf("a person's unit: %v, %v, %q", installErr, uninstallErr, check.ReadIfAny(theirs))
	}
}

func TestShellOnly(t *testing.T) {
	u := newUser(t)
	u.write(".chela/chela.json", `{gateway: {auth: {token: "${MY_TOKEN}"}}, agents: {defaults: {workspace: "${HOME}/${PROJECT}"}}}`)
	u.write(".chela/.env", "GEMINI_API_KEY=saved-0123456789\nOPENAI_API_KEY=\n")
	want := []string{"MY_TOKEN", "OLLAMA_HOST", "OPENAI_API_KEY", "OPENAI_API_KEY_2", "PROJECT", "TELEGRAM_BOT_TOKEN", "https_proxy"}
	for _, name := range append([]string{"GEMINI_API_KEY", "AWS_SECRET_ACCESS_KEY", "EDITOR"}, want...) {
		u.env[name] = "value-of-" + name
	}
	if got := slices.Sorted(maps.Keys(u.service("linux").MissingEnv(apptest.LoadConfig(u, u.env)))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProgram(t *testing.T) {
	u := newUser(t)
	for _, temporary := range []string{"go-build123/b001/exe/chela", "cache/ab/" + strings.Repeat("ab", 32) + "-d/chela"} {
		_, err := Program(u.env, u.write(temporary, ""))
		check.Contains(u, fmt.Sprint(err), "go install")
	}
	versioned, other := u.write("1.0/chela", ""), u.write("2.0/chela", "")
	link := filepath.Join(filepath.Dir(u.write("bin/x", "")), "chela")
	check.Must(u, os.Symlink(versioned, link))
	for executable, want := range map[string]string{versioned: link, other: other} {
		if got, err := Program(u.env, executable); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
