package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"chela/internal/base/fspath"
	"chela/internal/host/jail"
	"chela/internal/testkit/check"
)

// python returns a script that runs Python code, which must hold no single quote.
func python(t testing.TB, code string) string {
	if !fspath.Exists("/usr/bin/python3") {
		t.Skip("this test needs /usr/bin/python3")
	}
	return "/usr/bin/python3 -ISc 'from socket import *; import os\n" + code + "'"
}

func listen(t *testing.T, network, address string) net.Listener {
	listener, err := net.Listen(network, address)
	check.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestTheUsersSocketsAreOutOfReach(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func(root, workspace, settings string) *testHome) {
		w := open(outsideTemp(t), "work", `readable: ["~/seen"]`)
		w.write(w.home+"/seen/file", "")
		temp, err := os.MkdirTemp("/tmp", "chela-test-")
		check.Must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(temp) })
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		check.Must(t, err)
		defer udp.Close()
		targets := fmt.Sprintf(`(AF_INET, ("127.0.0.1", %d))`, listen(t, "tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port)
		for _, path := range []string{w.home + "/seen/s", w.work + "/s", temp + "/s", "@" + temp} {
			listen(t, "unix", path)
			targets += `, (AF_UNIX, "` + strings.Replace(path, "@", `\0`, 1) + `")`
		}
		w.works(python(t, fmt.Sprintf(`
try: socket(AF_INET, SOCK_DGRAM).sendto(b"x", ("127.0.0.1", %d))
except OSError: pass
for family, address in [%s]:
	try: socket(family).connect(address)
	except OSError: continue
	raise SystemExit("reached " + str(address))
socketpair()`, udp.LocalAddr().(*net.UDPAddr).Port, targets)))
		check.Must(t, udp.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
		_, _, err = udp.ReadFrom(make([]byte, 1))
		check.ErrorIs(t, err, os.ErrDeadlineExceeded, "a datagram")
		if w.remaps() {
			w.works(python(t, `assert [name for _, name in if_nameindex()][0] == "lo" and len(open("/proc/net/route").readlines()) <= 1
s = socket(AF_UNIX); s.bind("own"); s.listen(); socket(AF_UNIX).connect("own")`))
		}
	})
}

func TestCallsThatNoNamespaceConfinesAreDenied(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func(root, workspace, settings string) *testHome) {
		// Each call is malformed, so that it would fail with another error if it reached the kernel.
		open(outsideTemp(t), "work", "").works(python(t, fmt.Sprintf(`import ctypes, errno, termios
libc, keyctl, ring = ctypes.CDLL(None, use_errno=True), %d, %d
def fails(result, why): assert result == -1 and ctypes.get_errno() == why, (result, ctypes.get_errno())
fails(libc.syscall(keyctl, 9999), errno.ENOSYS)
fails(libc.syscall(ring, 0, 0), errno.ENOSYS)
fails(libc.socket(AF_VSOCK, 15, 0), errno.EACCES)
fails(libc.ioctl(-1, termios.TIOCSTI, 0), errno.EACCES)
fails(libc.ioctl(-1, ctypes.c_ulong(termios.TIOCSTI + 2**32), 0), errno.EACCES)`, unix.SYS_KEYCTL, unix.SYS_IO_URING_SETUP)))
	})
}

func TestMountsCannotBeUndone(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func(root, workspace, settings string) *testHome) {
		w := open(outsideTemp(t), "work", `hidden: ["~/work/sub"]`)
		w.write(w.work+"/sub/old", "SECRET")
		for _, prefix := range []string{"", "unshare -Urm", "unshare -Um --keep-caps --propagation unchanged"} {
			w.fails(prefix + " sh -c 'umount -l sub; mkdir copy; mount --bind . copy; cat sub/old || cat copy/sub/old'")
		}
		if w.remaps() {
			w.fails("cat /proc/1/root" + w.work + "/sub/old || cat /proc/1/cwd/sub/old")
			w.works("test -z \"$(ls sub)\" && ! test -w /proc/sys/kernel/core_pattern && ! test -w /etc")
			processes, _ := w.run("cat /proc/[0-9]*/cmdline")
			check.Omits(t, processes, os.Args[0])
		}
	})
}

func TestAServerIsReachedFromEverySide(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func(root, workspace, settings string) *testHome) {
		w := open(outsideTemp(t), "work", "")
		if launch, _ := w.Prepare(Program{}); !launch.Proxied {
			check.Equal(t, launch.Offline, true)
			w.fails(python(t, "socket()"))
			return
		}
		w.network.Close()
		w.network = jail.NewNetwork(func(ns *jail.Namespace) error {
			return ns.Serve("127.0.0.1:3128", func(l net.Listener) {
				for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
					_, _ = conn.Write([]byte("proxy"))
					_ = conn.Close()
				}
			})
		})
		w.works(python(t, `os.openpty(); assert create_connection(("127.0.0.1", 3128)).recv(9) == b"proxy"
assert "127.0.0.53" in open("/etc/resolv.conf").read()`))
		check.Equal(t, len(w.network.Publish()), 0, "servers, before there is one")

		wait := w.start(python(t, `s = create_server(("127.0.0.1", 3000)); s.settimeout(60)
for _ in range(3):
	c = s.accept()[0]; c.sendall(b"hello " + c.makefile("rb").read()); c.close()`))
		check.Eventually(t, "the server listens", func() bool { return len(w.network.Ports()) > 0 })
		greet := func(conn net.Conn, err error) {
			check.Must(t, err)
			defer conn.Close()
			_, _ = io.WriteString(conn, "you")
			check.Must(t, conn.(*net.TCPConn).CloseWrite())
			answer, _ := io.ReadAll(conn)
			check.Equal(t, string(answer), "hello you")
		}
		w.works(python(t, `c = create_connection(("localhost", 3000)); c.shutdown(SHUT_WR); assert c.recv(9) == b"hello "`))
		greet(w.network.Dial(t.Context(), 3000))
		first, second := w.network.Publish(), w.network.Publish()
		if len(first) != 1 || first[0].Port != 3000 || !first[0].New || second[0].New || second[0].Address != first[0].Address {
			t.Fatalf("published %v, then %v", first, second)
		}
		for _, port := range []int{3128, 3001, 0, 70000} {
			_, err := w.network.Dial(t.Context(), port)
			check.ErrorIs(t, err, jail.ErrNotListening, port)
		}
		open(outsideTemp(t), "work", "").fails(python(t, `create_connection(("127.0.0.1", 3000))`)) // another session
		greet(net.Dial("tcp", first[0].Address))
		if out, err := wait(); err != nil {
			t.Error(err, out)
		}
	})
}

func TestACommandHasNoChildThatItDidNotStart(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func(root, workspace, settings string) *testHome) {
		out, _ := open(outsideTemp(t), "work", "").run("exec " + python(t, "os.waitpid(-1, os.WNOHANG)"))
		check.Contains(t, out, "ChildProcessError")
	})
}

func TestCtrlCReachesOnlyTheProgram(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func(root, workspace, settings string) *testHome) {
		w := open(outsideTemp(t), "work", "")
		launch, err := w.Prepare(Program{Args: []string{"/bin/sh", "-c", `trap 'exit 7' INT; echo ready >/dev/tty; read -r line`}, Dir: w.dir, Network: w.network})
		check.Must(t, err)
		if launch.OpenTerminal == nil {
			launch.OpenTerminal = pty.Open
		}
		master, slave, err := launch.OpenTerminal()
		check.Must(t, err)
		defer master.Close()
		cmd := exec.Command(launch.Args[0], launch.Args[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		check.Must(t, launch.Start(cmd), slave.Close())
		line, _ := bufio.NewReader(master).ReadString('\n')
		check.Equal(t, line, "ready\r\n")
		_, _ = master.WriteString("\x03\n")
		check.EqualText(t, cmd.Wait(), "exit status 7")
	})
}

func TestTheAdviceFitsTheCause(t *testing.T) {
	for setting, want := range map[string]string{
		"user/max_user_namespaces=0": "user.max_user_namespaces=", "kernel/unprivileged_userns_clone=0": "unprivileged_userns_clone=1",
		"kernel/apparmor_restrict_unprivileged_userns=1": "profile chela /usr/local/bin/chela",
	} {
		name, value, _ := strings.Cut(setting, "=")
		advice := howToAllowNamespaces(func(asked string) string { return map[string]string{name: value}[asked] }, errors.ErrUnsupported)
		check.Contains(t, advice, want)
		check.Omits(t, advice, "apparmor_restrict")
	}
}

func TestBoundSockets(t *testing.T) {
	const line = "0000000000000000: 00000002 00000000 00010000 0001 01  1234"
	check.Equal(t, boundSockets(line+" /a b /c\n"+line+" @x /y\n"+line+"\n"+line+" @/z\n"+line+" /a b /c\n"+line+" /u@1\n"), []string{"/a b /c", "/u@1"})
}

func TestAsAnOrdinaryUser(t *testing.T) {
	pattern := "(Sockets|Undone|EverySide|ThisProcess)/auto"
	if os.Getenv("CHELA_TEST_WHOLE_SUITE") != "" {
		pattern = "."
	}
	check.AsOrdinaryUser(t, pattern)
}
