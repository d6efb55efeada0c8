package lsp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"
)

// TestMain makes the test binary a language server when it is run as one. Its second argument says
// how diagnostics travel: versioned, plain, pull, or both, which also publishes after a save. A mute
// one never answers.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	if os.Args[2] == "mute" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	f := &fake{mode: os.Args[2], docs: map[string]string{}}
	stream := jsonrpc2.NewBufferedStream(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}, jsonrpc2.VSCodeObjectCodec{})
	<-jsonrpc2.NewConn(context.Background(), stream, f).DisconnectNotify()
}

// fake serves a language in which every line with BAD is an error, and "def x" defines x.
type fake struct {
	mode, events string
	docs         map[string]string
}

func span(line int) object { return object{"start": position{Line: line}} }

func faults(text string) []object {
	found := []object{{"range": span(0), "severity": 4, "message": "a hint"}}
	for i, line := range splitLines(text) {
		if _, what, ok := strings.Cut(line, "BAD "); ok {
			found = append(found, object{"range": span(i), "severity": 1, "message": fmt.Sprintf("bad %s at %d", what, i)})
		}
	}
	return found
}

func (f *fake) Handle(ctx context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	var params gjson.Result
	if req.Params != nil {
		params = gjson.ParseBytes(*req.Params)
	}
	uri := params.Get("textDocument.uri").Str
	var answer any
	switch req.Method {
	case "initialize":
		can := object{}
		if f.mode == "pull" {
			can["diagnosticProvider"] = object{}
		}
		if f.mode == "both" {
			can = object{"diagnosticProvider": object{"identifier": "own"}, "textDocumentSync": 2}
		}
		answer = object{"capabilities": can}
	case "workspace/didChangeWatchedFiles":
		f.events += params.Raw
	case "textDocument/didOpen", "textDocument/didChange":
		f.docs[uri] = params.Get("textDocument.text").Str + params.Get("contentChanges.0.text").Str
		news := object{"uri": uri, "diagnostics": faults(f.docs[uri])}
		if f.mode == "versioned" {
			_ = conn.Notify(ctx, "textDocument/publishDiagnostics", object{"uri": uri, "version": 9999, "diagnostics": faults("BAD version")})
			news["version"] = params.Get("textDocument.version").Int()
		}
		if f.mode != "pull" && f.mode != "both" {
			_ = conn.Notify(ctx, "textDocument/publishDiagnostics", news)
		}
	case "textDocument/didSave":
		_ = conn.Notify(ctx, "$/progress", object{"token": 1, "value": object{"kind": "begin"}})
		_ = conn.Notify(ctx, "textDocument/publishDiagnostics", object{"uri": uri, "diagnostics": faults(f.docs[uri] + "\nBAD build")})
	case "textDocument/diagnostic":
		if f.mode == "both" && params.Get("identifier").Str != "own" {
			break
		}
		answer = object{"kind": "full", "items": faults(f.docs[uri])}
	case "textDocument/documentSymbol":
		answer = []object{{"name": "Box", "kind": 5, "selectionRange": span(0), "children": []object{{"name": "open", "kind": 6, "selectionRange": span(1)}}}}
	case "textDocument/hover":
		word, events := f.wordAt(uri, params), f.events
		for word == "flood" {
			if _, err := os.Stdout.Write(make([]byte, 1<<20)); err != nil {
				os.Exit(9)
			}
		}
		if word == "crash" {
			fmt.Fprintln(os.Stderr, "out of memory")
			os.Exit(9)
		}
		go func() { // it answers only when its own question has been
			var settings json.RawMessage
			_ = conn.Call(ctx, "workspace/configuration", object{"items": []object{{"section": "fake.level"}, {"section": "none"}}}, &settings)
			_, err := os.ReadFile(os.Getenv("PEEK"))
			_ = conn.Reply(ctx, req.ID, object{"contents": []any{"<" + word + ">", object{"value": fmt.Sprintf("%s pid %d; peek %v; %s", settings, os.Getpid(), err == nil, events)}}})
		}()
		return
	case "textDocument/definition", "textDocument/references":
		places := []object{{"targetUri": toURI(os.Getenv("PEEK")), "targetSelectionRange": span(0)}}
		for i, line := range splitLines(f.docs[uri]) {
			if word := f.wordAt(uri, params); strings.Contains(line, "def "+word) || (params.Get("context").Exists() && strings.Contains(line, word)) {
				places = append(places, object{"uri": uri, "range": span(i)})
			}
		}
		answer = places
	case "workspace/symbol":
		_ = conn.ReplyWithError(ctx, req.ID, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound})
		return
	}
	if !req.Notif {
		_ = conn.Reply(ctx, req.ID, answer)
	}
}

func (f *fake) wordAt(uri string, params gjson.Result) string {
	line := utf16.Encode([]rune(splitLines(f.docs[uri])[params.Get("position.line").Int()]))
	word, _, _ := strings.Cut(string(utf16.Decode(line[params.Get("position.character").Int():])), " ")
	return word
}
