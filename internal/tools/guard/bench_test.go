package guard_test

import (
	"fmt"
	"testing"
)

// BenchmarkCommand measures a turn of ten commands that do nothing, in a workspace of 1,000 files in 200 folders. The
// difference from "off" is what the guard adds.
func BenchmarkCommand(b *testing.B) {
	const commands = 10
	for _, name := range []string{"off", "unmarked", "marked"} {
		b.Run(name, func(b *testing.B) {
			w := newWorld(b, map[string]string{"off": `mode: "off"`}[name])
			for i := range 1000 {
				w.Write(fmt.Sprintf("src/%d/%d.go", i%200, i), "")
			}
			if name == "marked" {
				w.play("main", fetch(hostilePage))
			}
			for b.Loop() {
				var steps []step
				for i := range commands {
					steps = append(steps, run(fmt.Sprint("true ", i)))
				}
				w.Say(w.script(steps...))
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*commands), "ms/command")
		})
	}
}
