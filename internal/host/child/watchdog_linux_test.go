package child

import (
	"os/exec"
	"testing"

	"chela/internal/testkit/check"
)

func TestWatchdogIsReplaced(t *testing.T) {
	t.Parallel()
	k := NewWatchdog()
	cmd := exec.Command("/bin/sh", "-c", RegisterScript, "sh", "sh", "-c", "echo; exec sleep 300")
	out, _ := cmd.StdoutPipe()
	_, err := k.Start(cmd, k.EnvMarker("one"), (*exec.Cmd).Start)
	check.Must(t, err)
	_, _ = out.Read(make([]byte, 1))
	k.mu.Lock()
	first := k.process
	err = first.Kill()
	k.mu.Unlock()
	check.Must(t, err)
	check.Eventually(t, "another watchdog", func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		return k.process != first
	})
	k.Close() // to the watchdog, this looks the same as the host dying
	awaitEnd(t, cmd.Process.Pid)
	_ = cmd.Wait()
}
