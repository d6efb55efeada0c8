package lsp

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"
)

const (
	// No message says that a file's diagnostics are complete, so they count as complete after a pause. The pause is
	// longer for a server that does not say which version of the file it means.
	versionedQuiet = 150 * time.Millisecond
	plainQuiet     = 600 * time.Millisecond
	// If such a server has published on a file before and then stays silent for this long, its diagnostics count as
	// unchanged.
	unchangedAfter = 2 * time.Second

	severityError, severityWarning = 1, 2
)

// problem is an error or a warning in a file.
type problem struct {
	line, severity int // the first line is 1
	message        string
}

func problemsIn(list gjson.Result) (problems []problem) {
	for _, item := range list.Array() {
		p := problem{int(item.Get("range.start.line").Int()) + 1, cmp.Or(int(item.Get("severity").Int()), severityError), item.Get("message").String()}
		if p.severity <= severityWarning {
			problems = append(problems, p)
		}
	}
	return problems
}

// publication is the diagnostics that the server last published for a file.
type publication struct {
	problems []problem
	version  int // 0 if it gave none
	at       time.Time
}

// diagnosticsCache collects the diagnostics and progress reports that a server sends without being asked.
type diagnosticsCache struct {
	mu        sync.Mutex
	published map[string]publication
	tasks     map[string]time.Time // the start time of each task that the server has not finished
}

func (dc *diagnosticsCache) record(method string, params gjson.Result) {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	if dc.published == nil {
		dc.published, dc.tasks = map[string]publication{}, map[string]time.Time{}
	}
	switch kind := params.Get("value.kind").String(); {
	case method == "textDocument/publishDiagnostics":
		dc.published[toPath(params.Get("uri").String())] = publication{problemsIn(params.Get("diagnostics")), int(params.Get("version").Int()), time.Now()}
	case method == "$/progress" && kind == "begin":
		dc.tasks[params.Get("token").Raw] = time.Now()
	case method == "$/progress" && kind == "end":
		delete(dc.tasks, params.Get("token").Raw)
	}
}

// settled returns a document's problems, and reports whether they seem complete and refer to its current text.
func (dc *diagnosticsCache) settled(doc *document) ([]problem, bool) {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	p, posted := dc.published[doc.path]
	switch {
	case p.version != 0:
		return p.problems, p.version == doc.version && time.Since(p.at) > versionedQuiet
	case !posted || (len(dc.tasks) > 0 && time.Since(doc.sent) < 2*unchangedAfter): // some tasks never end
		return nil, false
	case p.at.After(doc.sent):
		return p.problems, time.Since(p.at) > plainQuiet
	}
	return p.problems, time.Since(doc.sent) > unchangedAfter
}

// addPublished appends to problems those that the server has published for the same text. Some servers, such as
// rust-analyzer, send compiler errors only that way.
func (dc *diagnosticsCache) addPublished(problems []problem, doc *document) []problem {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	if p := dc.published[doc.path]; p.version == doc.version || p.version == 0 && p.at.After(doc.sent) {
		answered := map[problem]bool{}
		for _, one := range problems {
			answered[one] = true
		}
		return append(problems, slices.DeleteFunc(slices.Clone(p.problems), func(one problem) bool { return answered[one] })...)
	}
	return problems
}

// busy reports whether the server is working on a task, such as loading the project. Old tasks are ignored, because
// some never end.
func (dc *diagnosticsCache) busy() bool {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(dc.tasks)), func(began time.Time) bool { return time.Since(began) < startTimeout })
}

// all returns the problems last published for each file that wanted accepts.
func (dc *diagnosticsCache) all(wanted func(path string) bool) map[string][]problem {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	found := map[string][]problem{}
	for path, p := range dc.published {
		if wanted(path) {
			found[path] = p.problems
		}
	}
	return found
}

// diagnose returns a document's problems. It requests them if the server supports that, and otherwise waits until
// the server publishes them.
func (c *client) diagnose(ctx context.Context, doc *document) ([]problem, error) {
	if provider := c.capabilities.Get("diagnosticProvider"); provider.IsObject() {
		params := object{"textDocument": doc.id()}
		if identifier := provider.Get("identifier").Str; identifier != "" {
			params["identifier"] = identifier
		}
		report, err := c.call(ctx, "textDocument/diagnostic", params)
		return problemsIn(report.Get("items")), err
	}
	if c.isTypeScript() {
		return c.askTypeScript(ctx, doc)
	}
	// Another file has changed since this one was sent, so its diagnostics may be stale.
	if doc.version != c.version {
		if err := c.change(ctx, doc, doc.text); err != nil {
			return nil, err
		}
	}
	for {
		if problems, ok := c.diagnostics.settled(doc); ok {
			return problems, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.conn.DisconnectNotify():
			return nil, jsonrpc2.ErrClosed
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (c *client) answersDiagnostics() bool {
	return c.capabilities.Get("diagnosticProvider").IsObject() || c.isTypeScript()
}

const typeScriptCommand = "typescript.tsserverRequest"

func (c *client) isTypeScript() bool {
	return slices.ContainsFunc(c.capabilities.Get("executeCommandProvider.commands").Array(), func(name gjson.Result) bool { return name.Str == typeScriptCommand })
}

// askTypeScript asks the compiler behind typescript-language-server directly. That server publishes diagnostics in
// stages that have no version and may be seconds apart.
func (c *client) askTypeScript(ctx context.Context, doc *document) (problems []problem, err error) {
	for _, request := range []string{"syntacticDiagnosticsSync", "semanticDiagnosticsSync"} {
		answer, err := c.call(ctx, "workspace/executeCommand", object{"command": typeScriptCommand, "arguments": []any{request, object{"file": toURI(doc.path)}}})
		if err != nil {
			return nil, err
		} else if !answer.Get("body").IsArray() {
			return nil, errors.New("its compiler gave no answer; try again")
		}
		for _, item := range answer.Get("body").Array() {
			if severity := map[string]int{"error": severityError, "warning": severityWarning}[item.Get("category").Str]; severity != 0 {
				problems = append(problems, problem{int(item.Get("start.line").Int()), severity, item.Get("text").String()})
			}
		}
	}
	return problems, nil
}
