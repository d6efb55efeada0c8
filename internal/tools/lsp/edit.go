package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

const maxReported = 20

// finding is a diagnostic with the text of its line. The text identifies it after lines have moved.
type finding struct {
	problem
	path, source string
}

// checkEdit is a hook that appends to an edit's result the errors that the edit introduced. A failure of the check
// does not affect the edit.
func (r *run) checkEdit(ctx context.Context, call tool.Call, next func(context.Context, tool.Call) tool.Result) tool.Result {
	var args struct{ Path string }
	if (call.Name != "edit" && call.Name != "write") || json.Unmarshal(call.Arguments, &args) != nil {
		return next(ctx, call)
	}
	path, err := r.workspace.Resolve(args.Path)
	name, served := r.serverFor(path)
	if err != nil || !served {
		return next(ctx, call)
	}
	before, err := r.errorsAround(ctx, name, path)
	_, absent := os.Lstat(path)
	isNew := errors.Is(absent, fs.ErrNotExist)
	if ctx.Err() != nil {
		return tool.Errorf("%s was not run: the run was stopped.", call.Name)
	}
	result := next(ctx, call)
	if result.IsError || result.Wait != nil {
		return result
	}
	var after []finding
	if err == nil || isNew {
		after, err = r.errorsAround(ctx, name, path)
	}
	if isNew { // the other files were not checked before the edit
		after = slices.DeleteFunc(after, func(f finding) bool { return f.path != path })
	}
	note := r.describe(ctx, "This change brought in errors:", introduced(before, after), maxReported)
	if err != nil {
		note = fmt.Sprintf("The change was made, but not checked for errors (%v).", err)
	}
	if note != "" {
		result.Content = append(slices.Clip(result.Content), llm.Text(note))
	}
	return result
}

// errorsAround returns the errors of a file, and those that the server has published for other files in its folder.
func (r *run) errorsAround(ctx context.Context, name, path string) (found []finding, err error) {
	_, text, err := r.workspace.read(path)
	if err != nil {
		return nil, err
	}
	wait := config.Milliseconds(r.cfg.EditWaitMs)
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("it was not ready within %v", wait))
	defer cancel()
	var problems map[string][]problem
	err = r.withServer(ctx, name, func(c *client) error {
		doc, err := c.open(ctx, path, text)
		if err != nil {
			return err
		}
		own, err := c.diagnose(ctx, doc)
		// A server that answers diagnostic requests publishes at unpredictable times, so what it published may be
		// stale.
		problems = c.diagnostics.all(func(other string) bool { return !c.answersDiagnostics() && filepath.Dir(other) == filepath.Dir(path) })
		problems[path] = own
		return err
	})
	for _, file := range slices.Sorted(maps.Keys(problems)) {
		found = append(found, r.findings(file, problems[file], severityError)...)
	}
	return found, err
}

// findings returns a file's problems of at least the given severity, sorted by line. It returns none for a file that
// the run may not read.
func (r *run) findings(path string, problems []problem, severity int) (found []finding) {
	if len(problems) == 0 {
		return nil
	}
	_, text, err := r.workspace.read(path)
	if err != nil {
		return nil
	}
	lines := splitLines(text)
	for _, p := range problems {
		if p.severity <= severity {
			found = append(found, finding{p, path, lineAt(lines, p.line)})
		}
	}
	slices.SortStableFunc(found, func(a, b finding) int { return a.line - b.line })
	return found
}

// introduced returns the errors in after that are not in before. It first matches errors whose lines have the same
// text. It then matches the rest by message, ignoring numbers, because messages may quote line numbers.
func introduced(before, after []finding) []finding {
	exact := func(f finding) [3]string { return [3]string{f.path, f.message, f.source} }
	loose := func(f finding) [3]string {
		words := slices.DeleteFunc(strings.FieldsFunc(f.message, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }),
			func(word string) bool { return strings.Trim(word, "0123456789") == "" })
		return [3]string{f.path, strings.Join(words, " ")}
	}
	for _, key := range []func(finding) [3]string{exact, loose} {
		before, after = without(before, after, key), without(after, before, key)
	}
	return after
}

// without removes from list one finding for each finding in others that has the same key.
func without(list, others []finding, key func(finding) [3]string) []finding {
	left := map[[3]string]int{}
	for _, f := range others {
		left[key(f)]++
	}
	return slices.DeleteFunc(slices.Clone(list), func(f finding) bool {
		left[key(f)]--
		return left[key(f)] >= 0
	})
}

func (r *run) describe(ctx context.Context, heading string, found []finding, limit int) string {
	if len(found) == 0 {
		return ""
	}
	var lines []string
	for _, f := range found {
		kind := "error"
		if f.severity == severityWarning {
			kind = "warning"
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s: %s", r.workspace.DisplayPath(f.path), f.line, kind, maskedLine(ctx, f.message, 400)))
	}
	return heading + "\n" + listing(lines, limit)
}
