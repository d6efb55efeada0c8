package sandbox

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"chela/internal/base/fspath"
	"chela/internal/testkit/check"
)

func TestAContainerReachesOnlyTheProxy(t *testing.T) {
	for settings, relayed := range map[string]bool{
		``: false, `network: true`: true, `docker: {network: "bridge"}`: true, `docker: {network: "db"}`: false, `network: false, docker: {network: "bridge"}`: false,
	} {
		w := newTestHome(t, t.TempDir(), "work", `backend: "docker", `+settings)
		w.write(w.home+"/../bin/docker", fakeEngine)
		r, err := w.NewRelay(Program{}, "127.0.0.1:3128")
		if check.Must(t, err); (r != nil) != relayed {
			t.Fatalf("%s: the relay is %v", settings, r)
		}
		if r == nil {
			continue
		}
		launch, err := w.Prepare(Program{Relay: r})
		check.Must(t, err, r.Close())
		check.Contains(t, strings.Join(launch.Args, " "), "--network none", "source="+r.path+",target="+relaySocket, relayProgram+",readonly", relayFlag)
		if !launch.Proxied || launch.Offline || fspath.Exists(r.path) {
			t.Errorf("%s: %+v", settings, launch)
		}
	}
}

func TestTheRelayCarriesARequest(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err, free.Close())
	w := newTestHome(t, t.TempDir(), "work", `backend: "docker", network: true`)
	r, err := w.NewRelay(Program{}, free.Addr().String())
	check.Must(t, err)
	defer r.Close()
	go func() {
		_ = http.Serve(r, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "relayed") }))
	}()
	self, err := os.Executable()
	check.Must(t, err)
	start := exec.Command(self, relayFlag, strings.TrimPrefix(r.path, w.ownDir()+"/"), r.address)
	start.Dir, start.SysProcAttr = w.ownDir(), &syscall.SysProcAttr{Setpgid: true}
	check.Must(t, start.Run())
	defer func() { _ = syscall.Kill(-start.Process.Pid, syscall.SIGKILL) }()
	response, err := http.Get("http://" + r.address)
	check.Must(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	check.Equal(t, string(body), "relayed")
}
