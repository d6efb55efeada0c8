package platforms

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

const costVariable = "CHELA_TEST_COST_OF"

// TestMain lets the test binary load an empty config once, with only the platform that costVariable names, and print what that took.
func TestMain(m *testing.M) {
	id := os.Getenv(costVariable)
	if id == "" {
		os.Exit(m.Run())
	}
	var before, after runtime.MemStats
	var registry config.Registry
	runtime.ReadMemStats(&before)
	began := time.Now()
	if id != "none" {
		registry.Platforms = slices.DeleteFunc(ForConfig(), func(p config.Platform) bool { return p.ID != id })
	}
	cfg, err := config.Load(config.EnvFrom(os.Environ()), registry)
	if err != nil || len(cfg.ChannelAccounts()) > 0 {
		os.Exit(1)
	}
	took := time.Since(began)
	runtime.ReadMemStats(&after)
	fmt.Fprintln(os.Stdout, took.Microseconds(), after.TotalAlloc-before.TotalAlloc)
}

// BenchmarkAChannelThatIsNotConfigured reports what each platform adds to the start of a process. It starts new processes,
// because reflection is slow only the first time. GODEBUG=inittrace=1 shows the other part, the packages' initialisation.
func BenchmarkAChannelThatIsNotConfigured(b *testing.B) {
	self, err := os.Executable()
	check.Must(b, err)
	home := b.TempDir()
	measure := func(b *testing.B, id string) (micros, bytes float64) {
		cmd := exec.Command(self)
		cmd.Env = []string{costVariable + "=" + id, "HOME=" + home}
		out, err := cmd.Output()
		_, unread := fmt.Sscan(string(out), &micros, &bytes)
		check.Must(b, err, unread)
		return micros, bytes
	}
	for _, id := range ForConfig().IDs() {
		b.Run(id, func(b *testing.B) {
			var times, sizes []float64
			for b.Loop() {
				baseTime, baseSize := measure(b, "none")
				took, size := measure(b, id)
				times, sizes = append(times, took-baseTime), append(sizes, size-baseSize)
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2], "µs-added")
			b.ReportMetric(slices.Max(sizes)/1024, "KiB-added")
			b.ReportMetric(0, "ns/op")
		})
	}
}
