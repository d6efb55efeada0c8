//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// samples are the readings of one figure.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// spread leaves out the lowest and the highest tenth.
func (s samples) spread() (low, high float64) {
	sorted := slices.Sorted(slices.Values(s))
	return sorted[len(s)/10], sorted[len(s)-1-len(s)/10]
}

func (s samples) String() string {
	if len(s) == 1 {
		return formatNumber(s[0])
	}
	low, high := s.spread()
	return fmt.Sprintf("%s (%s to %s, n=%d)", formatNumber(s.median()), formatNumber(low), formatNumber(high), len(s))
}

func (s samples) MarshalJSON() ([]byte, error) {
	low, high := s.spread()
	return json.Marshal(object{"median": s.median(), "low": low, "high": high, "samples": []float64(s)})
}

// formatNumber has three significant digits, or all that come before the point.
func formatNumber(x float64) string {
	decimals := 0
	if x != math.Trunc(x) {
		decimals = min(max(2-int(math.Floor(math.Log10(math.Abs(x)))), 0), 3)
	}
	text := strconv.FormatFloat(x, 'f', decimals, 64)
	for at := len(text) - 3; decimals == 0 && at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// sampling says how often to repeat a measurement: atLeast times, and then up to atMost times while time remains.
// That lets a fast program give many samples and a slow one still finish.
type sampling struct {
	atLeast, atMost int
	within          time.Duration
}

func exactly(n int) sampling { return sampling{atLeast: n} }

// sample times do, in milliseconds.
func (e sampling) sample(do func() (time.Duration, error)) (s samples, err error) {
	for began := time.Now(); len(s) < e.atLeast || len(s) < e.atMost && time.Since(began) < e.within; {
		took, err := do()
		if err != nil {
			return nil, err
		}
		s = append(s, ms(took))
	}
	return s, nil
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// describeMachine includes the load, since figures from a busy machine are worth little.
func describeMachine() string {
	cpus, _ := os.ReadFile("/proc/cpuinfo") // what is missing is left blank
	_, name, _ := strings.Cut(string(cpus), "model name\t: ")
	name, _, _ = strings.Cut(name, "\n")
	loads, _ := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(loads), " ")
	return fmt.Sprintf("%d cores of %s, %s, load average %s at the start", runtime.NumCPU(), strings.TrimSpace(name+" "+runtime.GOARCH), runtime.Version(), load)
}
