package sandbox

import (
	"fmt"
	"os/exec"
	"testing"

	"chela/internal/host/jail"
	"chela/internal/testkit/check"
)

// BenchmarkCommand times a command that does nothing. The difference from "off" is what the sandbox adds. A new
// run computes its zones and carries the owner's settings over, and a new session makes its namespaces too.
func BenchmarkCommand(b *testing.B) {
	b.Run("off", func(b *testing.B) {
		for b.Loop() {
			check.Must(b, exec.Command("/bin/sh", "-c", "true").Run())
		}
	})
	for _, c := range []struct {
		name, backend      string
		newRun, newSession bool
	}{
		{name: "full", backend: "auto"}, {"first of a run", "auto", true, false}, {"first of a session", "auto", true, true},
		{name: "bubblewrap", backend: "bubblewrap"}, {name: "landlock", backend: "landlock"},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newTestHome(b, outsideTemp(b), "work", fmt.Sprintf("backend: %q", c.backend))
			agent, _ := w.cfg.Agent("")
			w.works("true")
			for b.Loop() {
				if c.newSession {
					b.StopTimer()
					w.network.Close()
					b.StartTimer()
				}
				if c.newRun {
					w.Box = For(w.cfg, agent, w.place)
				}
				w.works("true")
				w.network.Publish()
			}
		})
	}
	b.Run("probe of a new process", func(b *testing.B) {
		for b.Loop() {
			check.Must(b, jail.Probe())
		}
	})
}
