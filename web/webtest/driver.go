package webtest

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"chela/internal/testkit/check"
)

type programs struct{ node, script, chromium string }

func findPrograms(t testing.TB) programs {
	t.Helper()
	missing := t.Skipf
	if os.Getenv("CHELA_TEST_BROWSER") != "" {
		missing = t.Fatalf
	}
	find := func(names ...string) string {
		for _, name := range names {
			if path, err := exec.LookPath(name); err == nil {
				return path
			}
		}
		missing("browser tests need %s on PATH", names[0])
		return ""
	}
	folder := filepath.Join(moduleRoot(t), "web")
	if _, err := os.Stat(filepath.Join(folder, "node_modules", "playwright-core")); err != nil {
		missing("browser tests need `npm ci` to have run in web")
	}
	return programs{find("node"), filepath.Join(folder, "webtest", "driver.js"), find("chromium", "chromium-browser", "google-chrome")}
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test does not run inside the module")
	return ""
}

// driver is the process that runs driver.js.
type driver struct {
	t       testing.TB
	input   io.Writer
	answers *json.Decoder
}

// request runs a script in a page. One with no script opens a page.
type request struct {
	Page   int64  `json:"page"`
	Script string `json:"script"`
	Args   []any  `json:"args"`
}

func startDriver(t testing.TB, p programs, origin string) *driver {
	t.Helper()
	cmd := exec.Command(p.node, p.script, p.chromium, origin)
	cmd.Stderr = os.Stderr
	input, _ := cmd.StdinPipe() // Start fails too if there is no pipe to be had
	output, _ := cmd.StdoutPipe()
	check.Must(t, cmd.Start())
	d := &driver{t, input, json.NewDecoder(output)}
	t.Cleanup(func() {
		defer func() { _, _ = input.Close(), cmd.Wait() }()
		d.ask(request{Script: "return"}) // for the faults since the last request
	})
	return d
}

func (d *driver) ask(r request) gjson.Result {
	d.t.Helper()
	var answer struct {
		Value  json.RawMessage
		Error  string
		Faults []string
	}
	err := json.NewEncoder(d.input).Encode(r)
	if err == nil {
		err = d.answers.Decode(&answer)
	}
	if err != nil {
		d.t.Fatalf("the browser has gone: %v", err)
	}
	for _, fault := range answer.Faults {
		d.t.Error(fault)
	}
	if answer.Error != "" {
		d.t.Fatal(answer.Error)
	}
	return gjson.ParseBytes(answer.Value)
}
