package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	// Prometheus's own client brings protobuf along, which costs every command megabytes of memory.
	prom "github.com/VictoriaMetrics/metrics"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/store"
)

// maxToolLabels bounds the tool label, whose values a model can make up.
const maxToolLabels = 200

// metrics are the gateway's Prometheus metrics. No label has a value for each session or run.
type metrics struct {
	set        *prom.Set
	runSeconds *prom.PrometheusHistogram
	tools      map[string]bool // the values of the tool label so far
}

func (s *Server) newMetrics() *metrics {
	m := &metrics{set: prom.NewSet(), tools: map[string]bool{}}
	for _, status := range []work.Status{work.OK, work.Failed, work.Aborted} {
		m.add(0, "runs", "status", string(status))
	}
	for _, name := range []string{"cost_usd", "compactions", "failed_logins", "slow_clients"} {
		m.add(0, name)
	}
	m.runSeconds = m.set.NewPrometheusHistogramExt("chela_run_duration_seconds", prom.ExponentialBuckets(0.01, 3, 11))

	gauge := func(name string, read func() int) {
		m.set.NewGauge("chela_"+name, func() float64 { return float64(read()) })
	}
	load := func() store.Workload {
		load, _ := s.app.Reports.Workload(s.ctx, "") // A failing store already shows up as failed runs.
		return load
	}
	gauge("runs_active", func() int { return load().Active })
	gauge("runs_parked", func() int { return load().Parked })
	gauge("inputs_waiting", func() int { return load().Waiting })
	gauge("clients", func() int { return len(s.hub.clients()) })
	prom.ExposeMetadata(true) // This adds the TYPE lines to the output.
	return m
}

// add raises the counter chela_NAME_total. labels are pairs of a name and a value.
func (m *metrics) add(amount float64, name string, labels ...string) {
	var pairs []string
	for i := 0; i+1 < len(labels); i += 2 {
		pairs = append(pairs, fmt.Sprintf(`%s="%s"`, labels[i], strings.Map(labelRune, labels[i+1])))
	}
	if name = "chela_" + name + "_total"; len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	m.set.GetOrCreateFloatCounter(name).Add(max(amount, 0))
}

// labelRune replaces the characters that could break out of a label value, since a model can make up tool names.
func labelRune(r rune) rune {
	if r < '-' || r > 'z' || r == '\\' || r == '=' {
		return '_'
	}
	return r
}

// ServeHTTP writes the metrics in Prometheus's text format.
func (m *metrics) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	m.set.WritePrometheus(w)
	prom.WriteGoMetrics(w)
	writeProcessMetrics(w)
	prom.WriteFDMetrics(w)
}

// count updates the metrics for an event. It must be called from only one goroutine.
func (m *metrics) count(e event.Event) {
	switch {
	case e.Kind == event.ToolResult:
		name := e.Call.Name
		if !m.tools[name] && (len(m.tools) >= maxToolLabels || work.CheckName(name) != nil) {
			name = "other"
		}
		m.tools[name] = true
		m.add(1, "tool_calls", "ok", strconv.FormatBool(!e.Result.IsError), "tool", name)
	case e.Kind == event.Compaction:
		m.add(1, "compactions")
	case e.Kind == event.End && e.InputID == e.RunID:
		o, used := e.Outcome, e.Outcome.Usage
		for kind, n := range map[string]int{"input": used.Input, "output": used.Output, "cache_read": used.CacheRead, "cache_write": used.CacheWrite} {
			m.add(float64(n), "tokens", "kind", kind)
		}
		m.add(used.Cost.Total, "cost_usd")
		for _, failure := range o.Failures {
			m.add(1, "model_failures", "kind", string(failure.Kind), "provider", failure.Provider)
		}
		if o.Harness != "" {
			m.runSeconds.Update(o.EndedAt.Sub(o.StartedAt).Seconds())
		}
		m.add(1, "runs", "status", string(o.Status))
	}
}

// writeProcessMetrics writes the figures from /proc/self/stat. The library's version also reads /proc/self/io and
// prints an error, because chela makes that file and its environment unreadable to its own user.
func writeProcessMetrics(w io.Writer) {
	const userTicks, systemTicks, threads, residentPages, ticksPerSecond = 11, 12, 17, 21, 100 // Fields are counted from after the program's name.
	stat, err := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= residentPages {
		prom.WriteProcMetrics(w) // not Linux
		return
	}
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(fields[i], 64) // the kernel wrote it
		return n
	}
	prom.WriteCounterFloat64(w, "process_cpu_seconds_total", (number(userTicks)+number(systemTicks))/ticksPerSecond)
	prom.WriteGaugeUint64(w, "process_num_threads", uint64(number(threads)))
	prom.WriteGaugeUint64(w, "process_resident_memory_bytes", uint64(number(residentPages))*uint64(os.Getpagesize()))
}
