//go:build unix

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// fakeEngine takes only the documented options of `docker run` and `docker rm`, and prints them.
const fakeEngine = `#!/bin/sh
[ -z "$CHOSEN" ] || exit 124
[ "$1" = --version ] && { echo "Docker version 28"; exit; }
[ "$1 $2 $3" = "rm --force --volumes" ] && { echo "$4" >"$0.removed"; exit; }
[ "$*" = "info --format {{.SecurityOptions}}" ] && { echo "[name=seccomp,profile=builtin name=cgroupns]"; exit; }
[ "$1" = run ] || exit 125
shift
while :; do
	case $1 in
	--rm|--interactive|--init|--read-only) echo "$1"; shift ;;
	--name|--entrypoint|--cap-drop|--security-opt|--network|--tmpfs|--workdir|--user|--userns|--memory|--cpus|--pids-limit|--mount|--env) echo "$1 $2"; shift 2 ;;
	--) echo "image $2 runs $3"; exit ;;
	*) exit 125 ;;
	esac
done`

// fakeSeatbelt checks that each parameter of the profile is defined, and prints the profile with them filled in.
const fakeSeatbelt = `#!/bin/sh
[ -z "$CHOSEN" ] || exit 124
fill=
while [ "$1" = -D ]; do fill="$fill s|(param \"${2%%=*}\")|${2#*=}|;"; shift 2; done
[ "$1" = -p ] || exit 64
echo "$2" | sed "$fill" | grep param && exit 65
echo "$2" | sed "$fill"`

func (w *testHome) prints(fake, script string, wants ...string) string {
	w.Helper()
	w.write(filepath.Join(w.home, "..", "bin", fake), script)
	out, err := w.run("true", "CHOSEN=1")
	check.Must(w, err)
	rest := out
	for _, want := range wants {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			w.Fatalf("%q is missing or out of order in:\n%s", want, out)
		}
	}
	return out
}

func TestContainers(t *testing.T) {
	w := newTestHome(t, t.TempDir(), "work", `mode: "all", scope: "session"`)
	out := w.prints("docker", fakeEngine, "--cap-drop ALL", "--security-opt label=disable", "--network none", "--entrypoint \n", "--workdir "+w.state+"/sandboxes/session-", "--read-only",
		"source="+w.PrivateTemp()+",target=/tmp\n", "--env HOME="+w.homeDir(), "--env CHOSEN=1", "image openclaw-sandbox:bookworm-slim runs sh")
	if strings.Contains(out, w.work) || strings.Contains(out, ".ssh") || w.Check(w.work+"/sub/old", Read) == nil || w.Check("/etc/passwd", Read) == nil {
		t.Errorf("more than the scratch folder is in reach:\n%s", out)
	}
	launch, _ := w.Prepare(Program{})
	launch.Cleanup()
	if name, _ := os.ReadFile(w.home + "/../bin/docker.removed"); !strings.HasPrefix(string(name), "chela-") {
		t.Errorf("removed %q", name)
	}

	w = newTestHome(t, t.TempDir(), "a,b", `mode: "non-main", workspaceAccess: "ro"`)
	w.prints("docker", fakeEngine, `type=bind,"source=`+w.work+`","target=`+w.work+`",readonly`)
	agent, _ := w.cfg.Agent("")
	if w.place.SessionKey = "agent:main:main"; For(w.cfg, agent, w.place).InContainer() {
		t.Error("non-main put the main session in a container")
	}

	w = newTestHome(t, t.TempDir(), ".", `backend: "podman", workspaceAccess: "rw", docker: {image: "img", network: "bridge", memory: "1g"}`)
	w.prints("podman", fakeEngine, "--network bridge", "--memory 1g", "source="+w.work+",target="+w.work+"\n", "type=tmpfs,target="+w.home+"/.ssh",
		"type=tmpfs,target="+w.state, "image img")
}

func TestPodmanCopiesNothingIntoACoverUnderAnyName(t *testing.T) {
	for _, c := range []struct{ name, version, option string }{
		{"podman", "podman", ",notmpcopyup"}, {"docker", "podman", ",notmpcopyup"}, {"docker", "Docker", ""},
	} {
		w := newTestHome(t, t.TempDir(), ".", `backend: "`+c.name+`", workspaceAccess: "rw"`)
		w.prints(c.name, strings.Replace(fakeEngine, "Docker", c.version, 1), "type=tmpfs,target="+w.home+"/.ssh"+c.option+"\n")
	}
}

func TestRootlessDockerRunsAsItsRoot(t *testing.T) {
	for security, want := range map[string]containerEngine{"name=cgroupns": {}, "name=rootless name=cgroupns": {rootlessDocker: true}} {
		w := newTestHome(t, t.TempDir(), "work", `backend: "docker"`)
		user := map[bool]string{true: "0:0", false: fmt.Sprint(os.Getuid(), ":", os.Getgid())}[want.rootlessDocker]
		w.prints("docker", strings.Replace(fakeEngine, "name=cgroupns", security, 1), "--user "+user+"\n")
		if got := w.engineProgram(); got.rootlessDocker != want.rootlessDocker { // the ids are the same when the tests run as root
			t.Errorf("%s: %+v", security, got)
		}
	}
}

func TestSeatbeltProfile(t *testing.T) {
	w := newTestHome(t, outsideTemp(t), "deep/state/workspace", `backend: "sandbox-exec", network: false`)
	w.prints("sandbox-exec", fakeSeatbelt, "(deny file-write*)", "(deny network*)", "(deny file-read-data file-read-xattr file-write* process-exec (subpath ",
		"(allow file-read-data file-read-xattr file-write* process-exec (subpath "+w.work+"))")
}

func TestABrokenBackendIsNotTrusted(t *testing.T) {
	w := newTestHome(t, t.TempDir(), "work", `backend: "bubblewrap"`)
	w.write(w.home+"/../bin/bwrap", "#!/bin/sh\necho no namespaces; exit 1")
	if _, err := w.Prepare(Program{}); !errors.Is(err, ErrUnavailable) || w.Report().Backend != "none" || !strings.Contains(err.Error(), "no namespaces") {
		t.Errorf("got %v", err)
	}
}

func TestTheDescriptionIsShort(t *testing.T) {
	for _, mode := range []string{"native", "all"} {
		if text := newTestHome(t, t.TempDir(), "work", `network: false, workspaceAccess: "ro", mode: "`+mode+`"`).Describe(); len(text) >= 400 {
			t.Errorf("%d bytes: %s", len(text), text)
		}
	}
}
