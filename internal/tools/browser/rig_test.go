package browser_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/host/egress"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/tools/browser/chrome"
)

// rig is a chela whose model makes one call in each turn, and whose whole network is one local server. A name that
// begins with "lan." resolves to a private address.
type rig struct {
	*apptest.Rig
	t   *testing.T
	web *http.ServeMux
	// input is the message of the next turns. Its text is what the owner says, and so which hosts they name.
	input work.Input

	mu      sync.Mutex
	next    llm.Message
	result  llm.Message
	tools   []llm.ToolSpec
	lookups []string
	arrived []string
}

func needBrowser(t *testing.T) {
	if _, err := chrome.Find("", os.Environ()); err != nil && os.Getenv("CHELA_TEST_BROWSER") == "" {
		t.Skip(err)
	}
}

func newRig(t *testing.T, config string) *rig {
	needBrowser(t)
	t.Parallel() // these tests mostly wait for pages to settle
	r := &rig{t: t, web: http.NewServeMux(), input: apptest.Input("Work on shop.example")}
	server := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(strings.NewReader(string(body)))
		r.mu.Lock()
		r.arrived = append(r.arrived, req.Host+req.URL.RequestURI()+" "+string(body))
		r.mu.Unlock()
		r.web.ServeHTTP(w, req)
	}))
	dialer := egress.Dialer{Resolve: r.resolve, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}}
	r.Rig = apptest.New(t, apptest.Setup{Config: config, App: app.Options{Provider: apptest.Provider(r.answer), Dialer: dialer}})
	return r
}

func (r *rig) resolve(_ context.Context, _, host string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lookups = append(r.lookups, host)
	switch {
	case strings.HasPrefix(host, "lan."):
		return []netip.Addr{netip.MustParseAddr("10.9.8.7")}, nil
	case strings.HasPrefix(host, "nowhere."):
		return nil, errors.New("no such host")
	}
	return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
}

func (r *rig) answer(_ context.Context, req llm.Request) (llm.Message, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tools = req.Tools
	if last := req.Messages[len(req.Messages)-1]; last.Role != llm.User {
		r.result = last
		return apptest.Text("ok"), nil
	}
	return r.next, nil
}

// page serves HTML at a pattern such as "shop.example/cart".
func (r *rig) page(pattern, html string) {
	r.web.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html>", html)
	})
}

// send starts a turn in which the model calls a tool.
func (r *rig) send(name, arguments string) (id string) {
	r.mu.Lock()
	r.next, r.result = apptest.Call(name, arguments), llm.Message{}
	r.mu.Unlock()
	return r.Send(r.input)
}

func (r *rig) resultOf(id string) string {
	r.t.Helper()
	r.Wait(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	text := llm.JoinText(r.result.Content)
	r.t.Log(text)
	return text
}

// do calls the browser, and returns the result.
func (r *rig) do(format string, args ...any) string {
	r.t.Helper()
	r.t.Logf(format, args...)
	return r.resultOf(r.send("browser", "{"+fmt.Sprintf(format, args...)+"}"))
}

func (r *rig) open(address string) string {
	r.t.Helper()
	return r.do(`"action":"open","url":%q`, address)
}

// act acts on the element of a page that has a name.
func (r *rig) act(kind, page, name, more string) string {
	r.t.Helper()
	return r.do(`"action":"act","kind":%q,"ref":%q%s`, kind, r.ref(page, name), more)
}

func (r *rig) ref(page, name string) string {
	r.t.Helper()
	found := regexp.MustCompile(`"` + regexp.QuoteMeta(name) + `" \[ref=(e\d+)]`).FindStringSubmatch(page)
	if found == nil {
		r.t.Fatalf("there is no %q in:\n%s", name, page)
	}
	return found[1]
}

// traffic returns every name that was looked up and every request that arrived.
func (r *rig) traffic() (lookups, requests string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.lookups, "\n"), strings.Join(r.arrived, "\n")
}
