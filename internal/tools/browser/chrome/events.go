package chrome

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/nethost"
	"chela/internal/base/texts"
)

const (
	maxConsoleLines = 200
	maxRequests     = 1000
	// announcementLimit is how long a tab waits for a navigation or a pop-up that its page has announced.
	announcementLimit = 2 * time.Second
)

func (b *Browser) onEvent(session, method string, params gjson.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.sessions[session]
	switch domain, _, _ := strings.Cut(method, "."); {
	case method == "Target.attachedToTarget":
		b.attach(t, params.Get("sessionId").Str, params.Get("targetInfo"))
	case method == "Target.detachedFromTarget":
		b.detach(params.Get("sessionId").Str)
	case domain == "Browser":
		b.onDownload(method, params)
	case t == nil:
	case method == "Inspector.targetCrashed" && session == t.session:
		if t.group != nil {
			t.group.note("The page in tab %s crashed, and the tab was closed.", t.ID)
		}
		b.conn.send("", "Target.closeTarget", object{"targetId": t.target})
		b.detach(session)
	case domain == "Page":
		t.onPage(session, method, params)
	case domain == "Network":
		t.onNetwork(method, params)
	case method == "Fetch.requestPaused":
		t.onRequestPaused(params)
	default:
		t.onConsole(method, params)
	}
}

// attach sets up a new tab, or a frame or worker of the tab parent, and lets it run.
func (b *Browser) attach(parent *Tab, session string, info gjson.Result) {
	defer b.conn.send(session, "Runtime.runIfWaitingForDebugger", nil)
	t, target := parent, info.Get("targetId").Str
	switch kind := info.Get("type").Str; {
	case kind == "page" && parent == nil:
		t = &Tab{browser: b, target: target, session: session, frames: map[string]bool{}, requests: map[string]time.Time{}, refs: map[node]string{}}
		b.tabs[target] = t
		b.conn.send(session, "Emulation.setFocusEmulationEnabled", object{"enabled": true})
		if opener := b.tabs[info.Get("openerId").Str]; opener != nil && opener.group != nil {
			opener.expectUntil, t.Partition = time.Time{}, opener.Partition
			opener.group.addPopup(t)
		}
	case kind != "iframe" || parent == nil:
		return
	}
	b.sessions[session], t.frames[target] = t, true
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.conn.send(session, domain+".enable", nil)
	}
	b.conn.send(session, "Network.enable", object{"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1})
	b.conn.send(session, "Target.setAutoAttach", autoAttach(""))
	if b.opts.Headless { // with a window, a person may want to choose a file
		b.conn.send(session, "Page.setInterceptFileChooserDialog", object{"enabled": true})
	}
}

func (b *Browser) detach(session string) {
	t := b.sessions[session]
	delete(b.sessions, session)
	b.conn.abandon(session)
	if t == nil || t.session != session {
		return
	}
	for _, inner := range t.sessions() {
		b.detach(inner)
	}
	delete(b.tabs, t.target)
	if t.closed = true; t.group != nil {
		t.group.remove(t)
	}
}

func (t *Tab) onPage(session, method string, params gjson.Result) {
	frame := cmp.Or(params.Get("frameId").Str, params.Get("frame.id").Str)
	main := frame == t.target
	switch method {
	case "Page.frameAttached":
		t.frames[frame] = true
	case "Page.frameDetached":
		if params.Get("reason").Str != "swap" {
			delete(t.frames, frame)
		}
	case "Page.windowOpen", "Page.frameRequestedNavigation":
		t.expectUntil = time.Now().Add(announcementLimit)
	case "Page.frameStartedLoading":
		t.loading = t.loading || main
	case "Page.frameStoppedLoading":
		if main {
			t.loading, t.navigating, t.parsing = false, "", false
		}
	case "Page.frameNavigated":
		t.expectUntil = time.Time{}
		if main {
			t.navigating, t.parsing = "", true
			t.response, t.next = t.next, Response{}
			t.url = cmp.Or(params.Get("frame.unreachableUrl").Str, params.Get("frame.url").Str+params.Get("frame.urlFragment").Str)
			t.shown, t.chooser = nil, nil
			clear(t.refs)
			clear(t.requests)
		}
	case "Page.navigatedWithinDocument":
		if t.expectUntil = (time.Time{}); main {
			t.url = params.Get("url").Str
		}
	case "Page.domContentEventFired":
		t.parsing = t.parsing && session != t.session
	case "Page.javascriptDialogOpening":
		t.onDialog(params)
	case "Page.javascriptDialogClosed":
		t.dialog = nil
	case "Page.fileChooserOpened":
		t.chooser = &node{frame: frame, id: params.Get("backendNodeId").Int()}
		if t.group != nil && !t.choosing {
			t.group.note("The page asks for a file; use upload.")
		}
	default:
		return
	}
	t.lastActivity = time.Now()
}

func (t *Tab) onNetwork(method string, params gjson.Result) {
	id, kind := params.Get("requestId").Str, params.Get("type").Str
	switch method {
	case "Network.requestWillBeSent":
		if kind == "Document" {
			if t.expectUntil = (time.Time{}); params.Get("frameId").Str == t.target {
				t.navigating, t.next = id, Response{}
			}
		}
		if t.group != nil && slices.Contains([]string{"Document", "XHR", "Fetch", "EventSource"}, kind) {
			t.group.remote = t.group.remote || isRemote(params.Get("request.url").Str)
		}
		if slices.Contains([]string{"Document", "Script", "XHR", "Fetch"}, kind) && len(t.requests) < maxRequests {
			t.requests[id], t.lastActivity = time.Now(), time.Now()
		}
	case "Network.responseReceived":
		if id == t.navigating {
			t.next = Response{Status: int(params.Get("response.status").Int()), MediaType: params.Get("response.mimeType").Str}
		}
	case "Network.loadingFailed", "Network.loadingFinished":
		if id == t.navigating {
			t.next.Failure = params.Get("errorText").Str
		}
		if _, counted := t.requests[id]; counted {
			delete(t.requests, id)
			t.lastActivity = time.Now()
		}
	}
}

func isRemote(address string) bool {
	u, err := url.Parse(address)
	return err != nil || u.Host != "" && !nethost.Of(u).IsLocalhost()
}

// onRequestPaused lets a document load, unless it is the tab's own and Navigate's filter refuses it.
func (t *Tab) onRequestPaused(params gjson.Result) {
	request := object{"requestId": params.Get("requestId").Str}
	if address := params.Get("request.url").Str; t.mayLoad != nil && params.Get("frameId").Str == t.target && !t.mayLoad(address) {
		t.refused, request["errorReason"] = address, "Aborted"
		t.group.note("Tab %s was kept from going on to %s.", t.ID, texts.Line(address, 300))
		t.browser.conn.send(t.session, "Fetch.failRequest", request)
		return
	}
	t.browser.conn.send(t.session, "Fetch.continueRequest", request)
}

func (t *Tab) onConsole(method string, params gjson.Result) {
	var line string
	switch method {
	case "Runtime.consoleAPICalled":
		line = params.Get("type").Str + ":"
		for _, arg := range params.Get("args").Array() {
			line += " " + texts.Head(cmp.Or(arg.Get("value").String(), arg.Get("description").Str, arg.Get("type").Str), 500)
		}
	case "Runtime.exceptionThrown":
		line = "error: " + exceptionText(params)
	case "Log.entryAdded":
		line = params.Get("entry.level").Str + ": " + params.Get("entry.text").Str + " " + params.Get("entry.url").Str
	default:
		return
	}
	t.console = append(t.console, texts.Line(line, 500))
	t.console = slices.Delete(t.console, 0, max(len(t.console)-maxConsoleLines, 0))
}

func exceptionText(params gjson.Result) string {
	details := params.Get("exceptionDetails")
	return cmp.Or(details.Get("exception.description").Str, details.Get("exception.value").String(), details.Get("text").Str)
}
