package main

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tendHeap fits Go's collector to a gateway, whose heap is tiny for hours and large for moments.
// When a spell of work is over it gives the free pages back, which Go would keep for the next.
func tendHeap(ctx context.Context, _ *slog.Logger) {
	const (
		interval   = 5 * time.Second
		quiet      = 256 << 10 // bytes allocated in an interval; an idle gateway stays well below
		worthwhile = 2 << 20
	)
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	var before, released uint64
	for collected := nextCollection(); ; {
		select {
		case <-collected:
			collected = nextCollection()
		case <-ticks.C:
			allocated := readMetric("/gc/heap/allocs:bytes")
			if allocated-before < quiet && allocated-released > worthwhile {
				debug.FreeOSMemory()
				released = allocated
			}
			before = allocated
		case <-ctx.Done():
			return
		}
	}
}

// nextCollection sets when Go next collects, and returns a channel that closes once it has. By itself
// it waits for the heap to double: every few turns while that is tiny, and too late once it is large.
func nextCollection() <-chan struct{} {
	const (
		room        = 16 << 20
		least, most = 15, 200 // percent of what is alive
	)
	alive := max(readMetric("/gc/heap/live:bytes"), 1)
	debug.SetGCPercent(int(min(max(100*room/alive, least), most)))
	collected := make(chan struct{})
	runtime.AddCleanup(new(*int), func(c chan struct{}) { close(c) }, collected)
	return collected
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
