package chrome

import (
	"cmp"
	"context"
	_ "embed" // the script
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
)

//go:embed element.js
var elementScript string

// Element is an element of one document. Nothing done to it can reach another document, even if its frame navigates.
type Element struct {
	// Origin is the site of the frame that holds the element, or "" if that frame belongs to none.
	Origin string

	tab    *Tab
	frames map[string]frame
	frame  frame
	id     int64
	handle string // in a world apart from the page's scripts
	facts  gjson.Result
}

// ScriptError is an exception in a page.
type ScriptError string

func (e ScriptError) Error() string { return string(e) }

// Element finds the element that a snapshot gave a ref.
func (t *Tab) Element(ctx context.Context, ref string) (*Element, error) {
	ref = strings.TrimPrefix(strings.Trim(ref, "[]@ "), "ref=")
	stale := fmt.Errorf("there is no element %s on this page now; take a new snapshot", texts.Line(ref, 40))
	var found node
	unlock := t.lock()
	for n, r := range t.refs {
		if r == ref || r == "e"+ref {
			found = n
		}
	}
	unlock()
	if found.id == 0 {
		return nil, stale
	}
	frames, err := t.listFrames(ctx)
	if err != nil {
		return nil, err
	} else if frames[found.frame].document != found.document {
		return nil, stale
	}
	e, err := t.resolve(ctx, frames, found.frame, found.id)
	if errors.As(err, new(protocolError)) || err == nil && !e.facts.Get("connected").Bool() {
		return nil, stale
	}
	return e, err
}

// Document returns the document of the tab's main frame.
func (t *Tab) Document(ctx context.Context) (*Element, error) {
	frames, err := t.listFrames(ctx)
	if err != nil {
		return nil, err
	}
	return t.document(ctx, frames, t.target)
}

// Query finds the first element of the main frame that a CSS selector matches.
func (t *Tab) Query(ctx context.Context, selector string) (*Element, error) {
	document, err := t.Document(ctx)
	if err != nil {
		return nil, err
	}
	e, err := document.related(ctx, "function (selector) { return this.querySelector(selector) }", selector)
	if err == nil && e == nil {
		err = fmt.Errorf("no element matches the selector %s", quote(selector))
	}
	return e, err
}

// Focused returns the element that would get a key press, in whichever frame that is.
func (t *Tab) Focused(ctx context.Context) (*Element, error) {
	at, err := t.Document(ctx)
	for err == nil {
		var inner *Element
		if inner, err = at.related(ctx, "function () { return this.activeElement }", nil); inner == nil {
			break
		}
		var described gjson.Result
		if described, err = inner.call(ctx, "DOM.describeNode", object{"objectId": inner.handle}); err != nil {
			break
		}
		// The page's own scripts could not look into a closed shadow root, but a frame in there can have the focus.
		switch root := described.Get(`node.shadowRoots.#(shadowRootType!="user-agent").backendNodeId`); {
		case root.Exists():
			at, err = t.resolve(ctx, inner.frames, inner.frame.id, root.Int())
		case described.Get("node.frameId").Exists() && described.Get("node.frameId").Str != inner.frame.id:
			at, err = t.document(ctx, inner.frames, described.Get("node.frameId").Str)
		default:
			return inner, nil
		}
	}
	return at, err
}

// world returns the id of a context in the frame that the page's scripts cannot touch.
func (t *Tab) world(ctx context.Context, f frame) (int64, error) {
	if f.id == "" {
		return 0, errFrameStuck
	}
	world, err := t.browser.conn.call(ctx, f.session, "Page.createIsolatedWorld", object{"frameId": f.id, "worldName": "chela"})
	return world.Get("executionContextId").Int(), err
}

func (t *Tab) document(ctx context.Context, frames map[string]frame, frameID string) (*Element, error) {
	e := &Element{tab: t, frames: frames, frame: frames[frameID]}
	world, err := t.world(ctx, e.frame)
	if err != nil {
		return nil, err
	}
	found, err := e.call(ctx, "Runtime.evaluate", object{"expression": "document", "contextId": world})
	if err != nil {
		return nil, err
	}
	return e, e.describe(ctx, found.Get("result.objectId").Str)
}

func (t *Tab) resolve(ctx context.Context, frames map[string]frame, frameID string, id int64) (*Element, error) {
	e := &Element{tab: t, frames: frames, frame: frames[frameID]}
	world, err := t.world(ctx, e.frame)
	if err != nil {
		return nil, err
	}
	found, err := e.call(ctx, "DOM.resolveNode", object{"backendNodeId": id, "executionContextId": world})
	if err != nil {
		return nil, err
	}
	return e, e.describe(ctx, found.Get("object.objectId").Str)
}

// related returns the element that a function of this one returns, or nil if it returns none.
func (e *Element) related(ctx context.Context, function string, value any) (*Element, error) {
	found, err := e.callFunction(ctx, object{"objectId": e.handle, "functionDeclaration": function, "arguments": []object{{"value": value}}})
	if err != nil || !found.Get("objectId").Exists() {
		return nil, err
	}
	other := &Element{tab: e.tab, frames: e.frames, frame: e.frame}
	return other, other.describe(ctx, found.Get("objectId").Str)
}

func (e *Element) describe(ctx context.Context, handle string) error {
	e.handle = handle
	described, err := e.call(ctx, "DOM.describeNode", object{"objectId": handle})
	if err != nil {
		return err
	}
	e.id = described.Get("node.backendNodeId").Int()
	e.facts, err = e.run(ctx, "describe", nil)
	// A sandboxed frame has no origin, so the site that served it stands in.
	e.Origin = cmp.Or(Origin(e.facts.Get("origin").Str), Origin(e.facts.Get("url").Str))
	return err
}

func (e *Element) call(ctx context.Context, method string, params object) (gjson.Result, error) {
	return e.tab.browser.conn.call(ctx, e.frame.session, method, params)
}

// run carries out one of the operations of element.js.
func (e *Element) run(ctx context.Context, operation string, value any) (gjson.Result, error) {
	result, err := e.callFunction(ctx, object{
		"objectId": e.handle, "functionDeclaration": elementScript, "arguments": []object{{"value": operation}, {"value": value}},
		"returnByValue": true, "awaitPromise": true,
	})
	return result.Get("value"), err
}

func (e *Element) callFunction(ctx context.Context, params object) (gjson.Result, error) {
	result, err := e.call(ctx, "Runtime.callFunctionOn", params)
	if err == nil && result.Get("exceptionDetails").Exists() {
		text, _, _ := strings.Cut(exceptionText(result), "\n    at ")
		err = ScriptError(texts.Line(text, 3000))
	}
	return result.Get("result"), err
}

// Shows reports whether a CSS selector matches a visible element of this one's document.
func (e *Element) Shows(ctx context.Context, selector string) (bool, error) {
	found, err := e.run(ctx, "matches", selector)
	return found.Bool(), err
}

type box struct{ x, y, width, height float64 }

// boxInTab scrolls to the element, and returns its place in the tab's viewport.
func (e *Element) boxInTab(ctx context.Context) (box, error) {
	if err := e.ScrollIntoView(ctx); err != nil {
		return box{}, err
	}
	model, err := e.call(ctx, "DOM.getBoxModel", object{"objectId": e.handle})
	if err != nil {
		return box{}, err
	}
	corner, err := e.offset(ctx, e.sessionRoot(), e.tab.target)
	return box{corner.x + model.Get("model.border.0").Num, corner.y + model.Get("model.border.1").Num, model.Get("model.width").Num, model.Get("model.height").Num}, err
}

// sessionRoot returns the outermost frame that is in the same session as the element's. The protocol measures from it.
func (e *Element) sessionRoot() frame {
	f := e.frame
	for e.frames[f.parent].session == f.session {
		f = e.frames[f.parent]
	}
	return f
}

// offset returns where the corner of a frame lies in outer, which is the root of a session around it.
func (e *Element) offset(ctx context.Context, f frame, outer string) (corner box, err error) {
	for f.id != outer {
		parent := Element{tab: e.tab, frames: e.frames, frame: e.frames[f.parent]}
		if parent.frame.id == "" {
			return corner, errFrameStuck
		}
		owner, err := parent.call(ctx, "DOM.getFrameOwner", object{"frameId": f.id})
		if err != nil {
			return corner, err
		}
		model, err := parent.call(ctx, "DOM.getBoxModel", object{"backendNodeId": owner.Get("backendNodeId").Int()})
		if err != nil {
			return corner, err
		}
		corner.x, corner.y = corner.x+model.Get("model.content.0").Num, corner.y+model.Get("model.content.1").Num
		f = parent.sessionRoot()
	}
	return corner, nil
}

// InvalidFields names the fields, each with the reason, that keep the browser from sending a form when the element gets
// a "click" or the key "Enter". The browser says so only in a bubble, which is no part of the page.
func (e *Element) InvalidFields(ctx context.Context, on string) (fields []string, err error) {
	list, err := e.run(ctx, "invalidFields", on)
	for _, field := range list.Array() {
		fields = append(fields, field.Str)
	}
	return fields, err
}
