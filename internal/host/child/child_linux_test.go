package child

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// launcher is a helper that resists being stopped: it ignores TERM and the end of its input, and its worker
// leaves the process group. It prints the worker's id.
const launcher = `trap '' TERM; setsid sh -c 'echo $$; exec sleep 300' & exec sleep 300`

func TestMain(m *testing.M) {
	if os.Getenv("CHILD_TEST_HOST") != "" {
		p, err := Start(Spec{Command: "sh", Args: []string{"-c", launcher}})
		if err != nil {
			panic(err)
		}
		fmt.Fprintln(os.Stdout, p.cmd.Process.Pid)
		_, _ = io.Copy(os.Stdout, p)
	}
	os.Exit(m.Run())
}

func start(t *testing.T, spec Spec) *Process {
	t.Helper()
	p, err := Start(spec)
	check.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func readPid(t *testing.T, from *bufio.Reader) int {
	t.Helper()
	line, _ := from.ReadString('\n')
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	check.Must(t, err)
	return pid
}

func awaitEnd(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		check.Eventually(t, fmt.Sprint("the end of ", pid), func() bool {
			info, ok := readProc(pid)
			return !ok || info.dead
		})
	}
}

func TestTalksAndExplainsItsEnd(t *testing.T) {
	dir := t.TempDir()
	p := start(t, Spec{Command: "sh", Dir: dir, Env: []string{"WORD=hi"},
		Args: []string{"-c", `read name; echo "$WORD $name $HOME$(pwd)"; seq 9000 >&2; echo no token >&2; exit 3`}})
	fmt.Fprintln(p, "you")
	<-p.done
	if out, _ := io.ReadAll(p); string(out) != "hi you "+dir+"\n" {
		t.Errorf("output %q", out)
	}
	if got := p.AddExitInfo(errors.New("lost")).Error(); !strings.Contains(got, "exit status 3") || !strings.HasSuffix(got, "no token") || len(got) > 800 {
		t.Errorf("explained as %q", got)
	}
}

func TestSaysWhyItCannotStart(t *testing.T) {
	for want, spec := range map[string]Spec{
		"not on the PATH": {Command: "sh", Env: []string{"PATH=" + t.TempDir()}},
		"rest in args":    {Command: "npx -y server"},
		"does not exist":  {Command: "sh", Dir: "/no/such"},
		"cannot be run":   {Command: "./server", Dir: t.TempDir()},
	} {
		_, err := Start(spec)
		check.ErrorContains(t, err, want, spec)
	}
}

func TestCloseEndsALaunchersWorkers(t *testing.T) {
	t.Parallel()
	p := start(t, Spec{Command: "sh", Args: []string{"-c", launcher}})
	worker := readPid(t, bufio.NewReader(p))
	_ = p.Close()
	awaitEnd(t, p.cmd.Process.Pid, worker)
}

func TestHelpersEndWithAKilledHost(t *testing.T) {
	t.Parallel()
	// The host is not run with Start, which would itself end any processes that the host leaves behind.
	from, to, _ := os.Pipe()
	defer closeAll(from, to)
	host, err := os.StartProcess(os.Args[0], os.Args[:1], &os.ProcAttr{Env: []string{"CHILD_TEST_HOST=1"}, Files: []*os.File{nil, to, os.Stderr}})
	check.Must(t, err)
	lines := bufio.NewReader(from)
	helper, worker := readPid(t, lines), readPid(t, lines)
	_ = host.Kill()
	_, _ = host.Wait()
	awaitEnd(t, helper, worker)
}
