// Package toolkit has the helpers that the pool and the tools share. They declare a tool, limit and truncate a
// result, mask secrets in a stream, and save truncated output to files.
package toolkit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/secret"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

// Scope is what the pool tells a tool about the run that a call belongs to.
type Scope struct {
	// Secrets lets a tool mask text before truncating it. A secret that has been cut in half can no longer be found.
	Secrets *secret.Set
	// Withheld names the tools that policy removed from the run.
	Withheld []string
	// Traits are those of the tool that is being called.
	Traits tool.Traits
}

type scopeKey struct{}

// WithScope attaches a scope to the context of a call.
func WithScope(ctx context.Context, scope Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// ScopeOf returns the scope of a call. It is empty for a call that came through no pool.
func ScopeOf(ctx context.Context) Scope {
	scope, _ := ctx.Value(scopeKey{}).(Scope)
	return scope
}

// Declare describes a built-in tool. The schema is the JSON Schema of its arguments.
func Declare(name, description, schema string, traits tool.Traits) tool.Tool {
	spec := llm.ToolSpec{Name: name, Description: strings.TrimSpace(description), Schema: json.RawMessage(schema)}
	if len(traits.Unlisted) > 0 {
		traits.Brief = &llm.ToolSpec{Name: name, Description: spec.Description, Schema: withoutProperties(schema, traits.Unlisted)}
	}
	return tool.Tool{ToolSpec: spec, Traits: traits}
}

// withoutProperties returns a schema that lacks the named properties, and keeps the others in their order.
func withoutProperties(schema string, names []string) json.RawMessage {
	var kept []string
	properties := gjson.Get(schema, "properties")
	for name, value := range properties.ForEach {
		if !slices.Contains(names, name.Str) {
			kept = append(kept, name.Raw+":"+value.Raw)
		}
	}
	return json.RawMessage(strings.Replace(schema, properties.Raw, "{"+strings.Join(kept, ",")+"}", 1))
}

// Bind returns a copy of a declared tool that decodes each call's arguments into an A and calls run.
func Bind[A any](t tool.Tool, run func(context.Context, A, tool.Call) (tool.Result, error)) tool.Tool {
	t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
		var args A
		if err := json.Unmarshal(call.Arguments, &args); err != nil {
			return tool.Result{}, fmt.Errorf("the arguments do not fit the schema of %s: %w", t.Name, err)
		}
		return run(ctx, args, call)
	}
	return t
}

// Fingerprint returns a hash of text, after removing the given parts that differ on every call.
func Fingerprint(text string, changing ...string) string {
	for _, part := range changing {
		text = strings.ReplaceAll(text, part, "")
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
