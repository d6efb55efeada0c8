package gateway

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"chela/internal/event"
	"chela/internal/store"
	"chela/internal/work"
)

// maxToolLabels bounds the tool label, whose values a model can make up.
const maxToolLabels = 200

// metrics have no label that grows with sessions or runs.
type metrics struct {
	registry *prometheus.Registry

	runs, tokens, modelFailures, toolCalls, requests, reloads *prometheus.CounterVec
	cost, compactions, failedLogins, slowClients              prometheus.Counter
	runSeconds                                                prometheus.Histogram

	tools map[string]bool // the values of the tool label so far
}

func (s *Server) newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), tools: map[string]bool{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Namespace: "chela", Name: name, Help: help}, labels)
	}
	m.runs = counters("runs_total", "Runs and chat commands that have ended.", "status")
	for _, status := range []work.Status{work.OK, work.Failed, work.Aborted} {
		m.runs.WithLabelValues(string(status))
	}
	m.tokens = counters("tokens_total", "Tokens used by runs that have ended.", "kind")
	m.modelFailures = counters("model_failures_total", "Model requests that failed.", "provider", "kind")
	m.toolCalls = counters("tool_calls_total", "Tool calls that have ended.", "tool", "ok")
	m.requests = counters("requests_total", "WebSocket requests that have been answered.", "method", "ok")
	m.reloads = counters("config_reloads_total", "Changes to the config.", "result")
	m.cost = counters("cost_usd_total", "What runs have cost, where the price is known.").WithLabelValues()
	m.compactions = counters("compactions_total", "Histories that were summarised.").WithLabelValues()
	m.failedLogins = counters("failed_logins_total", "Wrong tokens and passwords.").WithLabelValues()
	m.slowClients = counters("slow_clients_total", "Clients that were disconnected for not reading.").WithLabelValues()
	m.runSeconds = factory.NewHistogram(prometheus.HistogramOpts{Namespace: "chela", Name: "run_duration_seconds",
		Help: "Time from a run's start to its end.", Buckets: prometheus.ExponentialBuckets(0.01, 3, 11)})

	gauge := func(name, help string, read func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "chela", Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	load := func() store.Load {
		load, _ := s.app.Load("") // a store that fails shows in the runs
		return load
	}
	gauge("runs_active", "Runs in progress.", func() int { return load().Active })
	gauge("runs_parked", "Runs that wait for an answer.", func() int { return load().Parked })
	gauge("inputs_waiting", "Messages that wait for their turn.", func() int { return load().Waiting })
	gauge("clients", "Connected WebSocket clients.", func() int { return len(s.hub.clients()) })
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

func (m *metrics) countRequest(method string, err error) {
	m.requests.WithLabelValues(method, strconv.FormatBool(err == nil)).Inc()
}

// count is called from one goroutine.
func (m *metrics) count(e event.Event) {
	switch {
	case e.Kind == event.ToolResult:
		name := e.Call.Name
		if !m.tools[name] && (len(m.tools) >= maxToolLabels || work.CheckName(name) != nil) {
			name = "other"
		}
		m.tools[name] = true
		m.toolCalls.WithLabelValues(name, strconv.FormatBool(!e.Result.IsError)).Inc()
	case e.Kind == event.Compaction:
		m.compactions.Inc()
	case e.Kind == event.End && e.InputID == e.RunID:
		o, used := e.Outcome, e.Outcome.Usage
		for kind, n := range map[string]int{"input": used.Input, "output": used.Output, "cache_read": used.CacheRead, "cache_write": used.CacheWrite} {
			m.tokens.WithLabelValues(kind).Add(float64(max(n, 0)))
		}
		m.cost.Add(max(used.Cost.Total, 0))
		for _, failure := range o.Failures {
			m.modelFailures.WithLabelValues(failure.Provider, string(failure.Kind)).Inc()
		}
		if o.Harness != "" {
			m.runSeconds.Observe(o.EndedAt.Sub(o.StartedAt).Seconds())
		}
		m.runs.WithLabelValues(string(o.Status)).Inc()
	}
}
