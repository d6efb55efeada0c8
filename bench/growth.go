//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/store"
)

const (
	smallSize = 1000 // the size that the large one is compared with
	// maxGrowth is how much a figure may grow, with a store a hundred times larger, and still meet the target.
	maxGrowth = 1.5

	streams     = 1000
	streamsMB   = 300
	streamWords = 50
	streamPause = 200 * time.Millisecond
)

// growth compares chela's figures with a small store and with a large one.
type growth struct {
	Machine   string     `json:"machine"`
	Size      int        `json:"size"`
	Sessions  []pair     `json:"sessions"`
	Entries   []pair     `json:"entries"`
	Process   []pair     `json:"process"`
	Disk      diskReport `json:"disk"`
	StreamsMB float64    `json:"streamsPeakMB"`
}

// pair is one figure at both sizes.
type pair struct {
	Figure string  `json:"figure"`
	Small  samples `json:"small"`
	Large  samples `json:"large"`
}

// probe reads one figure.
type probe struct {
	figure string
	read   func() (samples, error)
}

// readAll runs the probes. The first call fills in each pair's Small samples, and the second its Large samples.
func readAll(pairs *[]pair, probes []probe) error {
	for i, p := range probes {
		s, err := p.read()
		if err != nil {
			return fmt.Errorf("%s: %w", p.figure, err)
		}
		if i == len(*pairs) {
			*pairs = append(*pairs, pair{Figure: p.figure, Small: s})
		} else {
			(*pairs)[i].Large = s
		}
	}
	return nil
}

func measureGrowth(ctx context.Context, p plan, m *model) (report, error) {
	g := &growth{Machine: describeMachine(), Size: p.Size}
	for _, part := range []struct {
		name string
		run  func(context.Context, *installation, *model) error
	}{
		{"streams from a slow model", g.measureStreams},
		{"a long session", g.measureLongSession},
		{"many sessions", g.measureManySessions},
	} {
		progress("%s", part.name)
		s, err := install("chela", []string{p.Chela}, p.Dir, m, streams)
		if err != nil {
			return nil, err
		}
		err = part.run(ctx, s, m)
		if s.stop(); err != nil {
			return nil, fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return g, nil
}

// timingProbes returns the probes for the times that must not grow with the store. They leave a gateway running.
func timingProbes(ctx context.Context, s *installation, session string) []probe {
	timed := func(figure string, do func() (time.Duration, error)) probe {
		return probe{figure + ", ms", func() (samples, error) { return sampling{5, timedTurns, 5 * time.Second}.sample(do) }}
	}
	command := func(figure, wanted string, args ...string) probe {
		return timed(figure, func() (time.Duration, error) {
			printed, took, err := s.run(ctx, args...)
			if err == nil && !bytes.Contains(printed, []byte(wanted)) {
				err = fmt.Errorf("%q is missing from %s", wanted, tail(printed))
			}
			return took, err
		})
	}
	return []probe{
		timed("One-shot turn", func() (time.Duration, error) {
			s.stop()
			return s.oneShot(ctx)
		}),
		timed("Gateway ready", func() (time.Duration, error) {
			s.stop()
			return s.start(ctx)
		}),
		timed("A turn", func() (time.Duration, error) { return s.turn(ctx, session) }),
		command("`sessions list --limit 50`", session, "sessions", "list", "--limit", "50", "--json"),
		command("`status`", "instant", "status", "--json"),
		command("`usage`", "bench/instant", "usage", "--json"),
		command("`gateway call chat.history`", pong, "gateway", "call", "chat.history", "--params", `{"sessionKey":"`+session+`"}`),
	}
}

// measureLongSession measures a session with a long history, of which all but the end has been compacted.
func (g *growth) measureLongSession(ctx context.Context, s *installation, _ *model) error {
	const kept = 10
	for _, size := range []int{smallSize, g.Size} {
		s.stop()
		entries := make([]transcript.Entry, size)
		for i := range entries {
			message := llm.UserText(strings.Repeat("Words of the past. ", 10))
			if i%2 == 1 {
				message.Role = llm.Assistant
			}
			entries[i] = transcript.Of(message)
		}
		compaction := transcript.New()
		compaction.Compaction = &transcript.Compaction{Summary: "Much was said.", FirstKept: int64(size - kept + 1)}
		session := fmt.Sprint("agent:main:long-", size)
		err := s.inStore(ctx, func(db *store.Store) error {
			_, err := db.Import(ctx, session, "", append(entries, compaction), false)
			return err
		})
		if err == nil {
			err = readAll(&g.Entries, timingProbes(ctx, s, session))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// measureManySessions fills the store with real turns, each in a new session. All but the first few go through one
// process, which shows whether that process leaks.
func (g *growth) measureManySessions(ctx context.Context, s *installation, _ *model) error {
	var made atomic.Int64
	fill := func(total int) error {
		return inParallel(ctx, loadSessions, func(ctx context.Context, _ int) error {
			for n := made.Add(1); n <= int64(total); n = made.Add(1) {
				if _, err := s.turn(ctx, fmt.Sprint("many-", n)); err != nil {
					return err
				}
				if n%10_000 == 0 {
					progress("  %s turns", formatNumber(float64(n)))
				}
			}
			made.Add(-1)
			return nil
		})
	}
	for _, step := range []func() error{
		func() error { _, err := s.start(ctx); return err },
		func() error { return fill(smallSize) },
		func() error { return readAll(&g.Sessions, timingProbes(ctx, s, "among-few")) },
		func() error { return fill(2 * smallSize) },
		func() error { return readAll(&g.Process, resourceProbes(ctx, s)) },
		func() error { return fill(g.Size + smallSize) },
		func() error { return readAll(&g.Process, resourceProbes(ctx, s)) },
		func() error { return g.Disk.measure(s) },
		func() error { return readAll(&g.Sessions, timingProbes(ctx, s, "among-many")) },
		func() error { return g.Disk.prune(ctx, s) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// resourceProbes returns the probes for the resources that a leaking process would accumulate.
func resourceProbes(ctx context.Context, s *installation) []probe {
	metric := func(figure, name string, unit float64) probe {
		return probe{figure, func() (samples, error) {
			s.client.CloseIdleConnections()
			time.Sleep(time.Second) // for the gateway to notice
			text, err := s.call(ctx, http.MethodGet, "/metrics", nil, "")
			value := numberAfter(string(text), name)
			if err == nil && value == 0 {
				err = fmt.Errorf("/metrics has no %s", name)
			}
			return samples{value / unit}, err
		}}
	}
	return []probe{
		// The goal is a fixed multiple of the live heap after the last collection, so it is steadier
		// than the heap's size.
		metric("The heap's goal, MB", "go_memstats_next_gc_bytes", 1e6),
		metric("Resident memory, MB", "process_resident_memory_bytes", 1e6),
		metric("Goroutines", "go_goroutines", 1),
		metric("Open files", "process_open_fds", 1),
	}
}

// measureStreams measures peak memory with many concurrent streams. The model holds every reply back until all are
// open, and then sends them slowly.
func (g *growth) measureStreams(ctx context.Context, s *installation, m *model) error {
	var open atomic.Int64
	allOpen := make(chan struct{})
	m.slowDown.Store(new(func(r *http.Request, write func(string)) {
		if write(" "); open.Add(1) == streams {
			close(allOpen)
		}
		select {
		case <-allOpen:
		case <-r.Context().Done():
			return
		}
		for range streamWords {
			time.Sleep(streamPause)
			write("      ")
		}
	}))
	defer m.slowDown.Store(nil)
	if _, err := s.start(ctx); err != nil {
		return err
	}
	err := inParallel(ctx, streams, func(ctx context.Context, n int) error { return s.streamedTurn(ctx, fmt.Sprint("stream-", n)) })
	g.StreamsMB = treeMB("status", "VmHWM")
	progress("  %s MB at the peak", formatNumber(g.StreamsMB))
	return err
}

// diskReport is in MB.
type diskReport struct {
	Database float64 `json:"databaseMB"`
	Rest     float64 `json:"restMB"`
	Pruned   float64 `json:"prunedDatabaseMB"` // in use
	Sessions int     `json:"sessionsKept"`
}

func (d *diskReport) measure(s *installation) error {
	return filepath.WalkDir(s.state(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if size := float64(info.Size()) / 1e6; entry.Name() == store.FileName {
			d.Database = size
		} else {
			d.Rest += size
		}
		return nil
	})
}

// prune runs the pruning that the gateway would do once every record has expired.
func (d *diskReport) prune(ctx context.Context, s *installation) error {
	s.stop()
	return s.inStore(ctx, func(db *store.Store) error {
		_, before, err := db.Sessions(ctx, store.SessionFilter{Limit: 1})
		if err == nil {
			err = db.Prune(ctx, time.Now().AddDate(0, 0, 2))
		}
		if err != nil {
			return err
		}
		if _, d.Sessions, err = db.Sessions(ctx, store.SessionFilter{Limit: 1}); err == nil && d.Sessions != before {
			return fmt.Errorf("pruning left %d of %d sessions", d.Sessions, before)
		}
		used, sizeErr := db.UsedBytes(ctx)
		d.Pruned = float64(used) / 1e6
		return errors.Join(err, sizeErr)
	})
}

func (s *installation) inStore(ctx context.Context, do func(*store.Store) error) error {
	db, err := store.Open(ctx, s.state(), store.Options{})
	if err != nil {
		return err
	}
	return errors.Join(do(db), db.Close())
}

func (g *growth) print(w io.Writer) {
	fmt.Fprintf(w, "On %s.\n", g.Machine)
	table := func(title string, pairs []pair) {
		fmt.Fprintf(w, "\n| %s | %s | %s | Growth, at most %v |\n|---|---|---|---|\n", title, formatNumber(smallSize), formatNumber(float64(g.Size)), maxGrowth)
		for _, p := range pairs {
			ratio := p.Large.median() / p.Small.median()
			fmt.Fprintf(w, "| %s | %v | %v | %.2f, %s |\n", p.Figure, p.Small, p.Large, ratio, verdict(ratio <= maxGrowth))
		}
	}
	table("Stored sessions", g.Sessions)
	table("Entries in a compacted session", g.Entries)
	table("Turns of one process", g.Process)
	fmt.Fprintf(w, "\nThose turns left a database of %s MB, and %s MB of other files. With the records of runs pruned, %s MB of it is in use, by all %s conversations.\n",
		formatNumber(g.Disk.Database), formatNumber(g.Disk.Rest), formatNumber(g.Disk.Pruned), formatNumber(float64(g.Disk.Sessions)))
	fmt.Fprintf(w, "\n%s sessions streaming at once peaked at %s MB; the target is %d, %s.\n", formatNumber(streams), formatNumber(g.StreamsMB), streamsMB, verdict(g.StreamsMB <= streamsMB))
}
