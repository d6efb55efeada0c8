package chrome

import (
	"cmp"
	"context"
	"errors"
	"strings"
)

// ErrSideEffect says that a script was stopped because it might have changed something.
var ErrSideEffect = errors.New("the script may change the page")

// sideEffectText is in the exception with which V8 stops a read-only script. The protocol has no other sign of it.
const sideEffectText = "Possible side-effect"

// The wrappers around a script. The read-only one hands back nothing but strings, because the browser would run the
// getters of an object outside its check.
const (
	callScript = `const value = (function () { BODY
		}).call(this), result = typeof value === "function" ? value(this) : value;`
	freeWrapper     = `async function () {` + callScript + `return "" + JSON.stringify(await result) }`
	readOnlyWrapper = `function () { try {` + callScript + `if (result instanceof Promise) throw "` + sideEffectText + `";
		return "" + JSON.stringify(result) } catch (e) { try { e = "" + e } catch { e = "the script failed" } throw e } }`
)

// Evaluate runs a script among the page's own and returns its result as JSON. The script is an expression, or a function
// that gets the element. With readOnly, the JavaScript engine stops it before any step that might have an effect.
func (e *Element) Evaluate(ctx context.Context, script string, readOnly bool) (string, error) {
	inPage, err := e.call(ctx, "DOM.resolveNode", object{"backendNodeId": e.id})
	if err != nil {
		return "", err
	}
	// These use the element's first handle. If that still works, the frame has not navigated, so inPage is of the
	// same document.
	body, err := e.run(ctx, "asBody", script)
	if err != nil {
		return "", err
	}
	passwords, err := e.run(ctx, "passwords", nil)
	if err != nil {
		return "", err
	}
	for _, password := range passwords.Array() {
		e.tab.group.addPassword(password.Str)
	}
	wrapper := freeWrapper
	if readOnly {
		wrapper = readOnlyWrapper
	}
	result, err := e.callFunction(ctx, object{
		"objectId": inPage.Get("object.objectId").Str, "functionDeclaration": strings.Replace(wrapper, "BODY", body.Str, 1),
		"returnByValue": true, "awaitPromise": !readOnly, "throwOnSideEffect": readOnly,
	})
	if failed, ok := errors.AsType[ScriptError](err); ok && readOnly && strings.Contains(string(failed), sideEffectText) {
		return "", ErrSideEffect
	} else if err != nil && ctx.Err() != nil && !errors.Is(err, ErrDialog) {
		e.tab.browser.conn.send(e.frame.session, "Runtime.terminateExecution", nil) // it may be an endless loop
	}
	return cmp.Or(result.Get("value").Str, "undefined"), err
}
