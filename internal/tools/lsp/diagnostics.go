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
	// No message says that a file's diagnostics are complete, so a pause stands for one. It is longer
	// for a server that does not say which version of the file it means.
	versionedQuiet = 150 * time.Millisecond
	plainQuiet     = 600 * time.Millisecond
	// silence stands for "as before", from such a server that has already spoken of the file.
	silence = 2 * time.Second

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

// posting is what the server last published on a file.
type posting struct {
	problems []problem
	version  int // 0 if it gave none
	at       time.Time
}

// board collects what a server says unasked.
type board struct {
	mu       sync.Mutex
	postings map[string]posting
	tasks    map[string]time.Time // the work that it has not ended, and when it began
}

func (b *board) hear(method string, params gjson.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.postings == nil {
		b.postings, b.tasks = map[string]posting{}, map[string]time.Time{}
	}
	switch kind := params.Get("value.kind").String(); {
	case method == "textDocument/publishDiagnostics":
		b.postings[toPath(params.Get("uri").String())] = posting{problemsIn(params.Get("diagnostics")), int(params.Get("version").Int()), time.Now()}
	case method == "$/progress" && kind == "begin":
		b.tasks[params.Get("token").Raw] = time.Now()
	case method == "$/progress" && kind == "end":
		delete(b.tasks, params.Get("token").Raw)
	}
}

// settled returns a document's problems once they seem to be all, and of its present text.
func (b *board) settled(doc *document) ([]problem, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p, posted := b.postings[doc.path]
	switch {
	case p.version != 0:
		return p.problems, p.version == doc.version && time.Since(p.at) > versionedQuiet
	case !posted || (len(b.tasks) > 0 && time.Since(doc.sent) < 2*silence): // some tasks never end
		return nil, false
	case p.at.After(doc.sent):
		return p.problems, time.Since(p.at) > plainQuiet
	}
	return p.problems, time.Since(doc.sent) > silence
}

// adding puts to the problems that a server answered with those that it has published on the same
// text. rust-analyzer, for one, sends the compiler's errors only that way.
func (b *board) adding(problems []problem, doc *document) []problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.postings[doc.path]; p.version == doc.version || p.version == 0 && p.at.After(doc.sent) {
		answered := map[problem]bool{}
		for _, one := range problems {
			answered[one] = true
		}
		return append(problems, slices.DeleteFunc(slices.Clone(p.problems), func(one problem) bool { return answered[one] })...)
	}
	return problems
}

// busy reports whether the server is at some work, such as reading the project. Some tasks never end.
func (b *board) busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(b.tasks)), func(began time.Time) bool { return time.Since(began) < startLimit })
}

// all returns the problems last published for each file that wanted accepts.
func (b *board) all(wanted func(path string) bool) map[string][]problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := map[string][]problem{}
	for path, p := range b.postings {
		if wanted(path) {
			found[path] = p.problems
		}
	}
	return found
}

// diagnose returns a document's problems. It asks if the server can be asked, and otherwise waits to be told.
func (c *client) diagnose(ctx context.Context, doc *document) ([]problem, error) {
	if provider := c.can.Get("diagnosticProvider"); provider.IsObject() {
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
	// Something else has changed since, so what was said of this file may no longer hold.
	if doc.version != c.version {
		if err := c.change(ctx, doc, doc.text); err != nil {
			return nil, err
		}
	}
	for {
		if problems, ok := c.board.settled(doc); ok {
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
	return c.can.Get("diagnosticProvider").IsObject() || c.isTypeScript()
}

const typeScriptCommand = "typescript.tsserverRequest"

func (c *client) isTypeScript() bool {
	return slices.ContainsFunc(c.can.Get("executeCommandProvider.commands").Array(), func(name gjson.Result) bool { return name.Str == typeScriptCommand })
}

// askTypeScript goes to the compiler behind typescript-language-server, which publishes in
// unnumbered stages that may be seconds apart.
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
