//go:build linux

package crashtest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"chela/internal/gateway/logfile"
	"chela/internal/host/undo"
	"chela/internal/store"
)

const (
	megabyte  = 1 << 20
	undoBytes = 16 * megabyte
)

// gauge is something that must not grow while the load stays the same.
type gauge struct {
	name   string
	metric string // its name among the gateway's metrics, if it has one
	// slack is how far it may rise by chance. It does not depend on the soak's length, so a longer soak finds a slower leak.
	slack   float64
	samples []float64
}

const (
	childProcesses = "child processes"
	otherBytes     = "bytes of other state"
	otherFiles     = "files of other state"
)

func newGauges() []*gauge {
	return []*gauge{
		{name: "bytes of heap", metric: "go_memstats_heap_alloc_bytes", slack: 4 * megabyte},
		{name: "bytes of resident memory", metric: "process_resident_memory_bytes", slack: 12 * megabyte},
		{name: "goroutines", metric: "go_goroutines", slack: 80},
		{name: "open files", metric: "process_open_fds", slack: 100},
		{name: childProcesses, slack: 30},
		{name: otherBytes, slack: 4 * megabyte},
		{name: otherFiles, slack: 30},
	}
}

// levels returns a gauge's level in the middle third of its samples and in the last. The first third is for caches to
// fill. The level is the lower quartile, since work in progress raises single samples, and a leak raises all.
func (g *gauge) levels() (middle, last float64) {
	third := len(g.samples) / 3
	return level(g.samples[third : 2*third]), level(g.samples[2*third:])
}

func level(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/4] }

// course returns the level in each tenth of the samples, which shows whether a rise goes on or levels off.
func (g *gauge) course() (levels []int64) {
	for part := range slices.Chunk(g.samples, (len(g.samples)+9)/10) {
		levels = append(levels, int64(level(part)))
	}
	return levels
}

func (g *gauge) flat() bool {
	middle, last := g.levels()
	return last <= middle+g.slack
}

// watchResources leaves one gateway alive until the faults end, since a restart would hide a leak, and judges what it uses.
func (s *soak) watchResources(p *process, length time.Duration) {
	gauges := newGauges()
	var database []float64
	for ticker := time.NewTicker(max(length/600, 500*time.Millisecond)); s.faultCtx.Err() == nil && !s.Failed(); <-ticker.C {
		values, err := s.readMetrics()
		if err != nil {
			s.Fatalf("the gateway's metrics: %v", err)
		}
		values[childProcesses] = float64(len(descendants(p.Process.Pid)))
		database = append(database, s.measureDisk(values))
		for _, g := range gauges {
			value, ok := values[cmp.Or(g.metric, g.name)]
			if g.samples = append(g.samples, value); !ok {
				s.Fatalf("there is no figure for the %s", g.name)
			}
		}
	}
	const fewest = 30
	if len(database) < fewest {
		s.Errorf("%d samples are too few to judge what is flat; let the soak run for two minutes or more", len(database))
		return
	}
	// The database keeps every conversation, so it is its growth that must not grow.
	third := len(database) / 3
	middle, last := database[2*third-1]-database[third-1], database[3*third-1]-database[2*third-1]
	s.judge("bytes added to the database", middle, last, last <= 1.5*middle+4*megabyte)
	for _, g := range gauges {
		middle, last := g.levels()
		s.judge(fmt.Sprint(g.name, ", by way of ", g.course()), middle, last, g.flat())
	}
}

func (s *soak) judge(what string, middle, last float64, flat bool) {
	if flat {
		s.Logf("flat: %.0f and then %.0f %s", middle, last, what)
	} else {
		s.Errorf("not flat: %.0f and then %.0f %s", middle, last, what)
	}
}

func (s *soak) readMetrics() (map[string]float64, error) {
	resp, err := s.request(http.MethodGet, "/metrics", "", "")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	values := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(number, 64); err == nil {
			values[name] = value
		}
	}
	if resp.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("status %d", resp.StatusCode))
	}
	return values, err
}

// measureDisk holds the undo record and the log to their limits, adds up the other state, and returns the database's size.
func (s *soak) measureDisk(values map[string]float64) (database float64) {
	_ = filepath.WalkDir(s.state, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // It has gone since its folder was listed.
		}
		info, err := entry.Info()
		if err != nil {
			return nil //nolint:nilerr // The same.
		}
		limit := int64(0)
		switch {
		case entry.Name() == store.FileName:
			database = float64(info.Size())
		case path == filepath.Join(s.state, undo.Folder, "undo.db"):
			limit = undoBytes + megabyte
		case strings.HasPrefix(path, logfile.Path(s.state)):
			limit = logfile.MaxBytes
		case entry.IsDir() && strings.Contains(strings.TrimPrefix(path, s.state), "/tmp-"): // Each conversation has a temp folder for ten days.
		default:
			values[otherBytes] += float64(info.Size())
			values[otherFiles]++
		}
		if limit > 0 && info.Size() > limit {
			s.Errorf("%s has %d bytes, which is over its limit", path, info.Size())
		}
		return nil
	})
	return database
}

func TestALeakIsToldFromNoise(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(i int) int
		flat bool
	}{
		"steady":                 {func(i int) int { return 100 + i%7 }, true},
		"a cache that fills":     {func(i int) int { return min(i, 90) * 10 }, true},
		"bursts towards the end": {func(i int) int { return 100 + i/200*(i%2)*500 }, true},
		"a slow leak":            {func(i int) int { return 100 + i/8 }, false},
		"a leak under bursts":    {func(i int) int { return 100 + i/8 + i%2*500 }, false},
	} {
		g := gauge{slack: 10}
		for i := range 300 {
			g.samples = append(g.samples, float64(c.at(i)))
		}
		if g.flat() != c.flat {
			t.Errorf("%s is judged flat: %v", name, g.flat())
		}
	}
}
