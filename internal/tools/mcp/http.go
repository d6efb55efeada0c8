package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/base/proxy"
	"chela/internal/host/child"
)

const (
	// streamWait is how long a server has to open its stream of notifications, which we can do without.
	streamWait = 2 * time.Second
	// maxStreams is how often that stream is opened. The SDK gives up on the session one time later.
	maxStreams = 5
)

// carrier takes the requests of one connection over HTTP. They all end with its life.
type carrier struct {
	life context.Context
	at   endpoint
	sse  bool
	base *http.Transport

	streams atomic.Int32
	deaf    chan struct{} // signalled when the stream of notifications is given up
}

func newCarrier(life context.Context, at endpoint, sse bool, deaf chan struct{}) *carrier {
	return &carrier{life: life, at: at, sse: sse, deaf: deaf, base: &http.Transport{
		Proxy:             proxy.From(func(name string) string { return at.cfg.Env[name] }),
		DialContext:       (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		// Under the 5 s after which Node and uvicorn hang up: a call that crosses that has an unknown outcome.
		IdleConnTimeout: 4 * time.Second,
	}}
}

func (w *carrier) transport() sdk.Transport {
	client := &http.Client{Transport: w}
	if w.sse {
		return &sdk.SSEClientTransport{Endpoint: w.at.URL, HTTPClient: client, MaxEventSize: maxMessage}
	}
	return &sdk.StreamableClientTransport{Endpoint: w.at.URL, HTTPClient: client, MaxEventSize: maxMessage}
}

// RoundTrip adds the headers, and so refuses to go anywhere but to the configured host.
func (w *carrier) RoundTrip(req *http.Request) (*http.Response, error) {
	if home, err := url.Parse(w.at.URL); err != nil || req.URL.Scheme != home.Scheme || !strings.EqualFold(req.URL.Host, home.Host) {
		if req.Body != nil {
			_ = req.Body.Close() // it is in memory
		}
		return nil, errors.New("it points to another host; if you trust that one, put its address in the config")
	}
	if !w.sse && req.Method == http.MethodGet && req.Header.Get("Last-Event-ID") == "" {
		return w.listen(req), nil
	}
	return w.send(req)
}

// listen opens the stream of notifications. When that stream cannot be opened again, or keeps ending,
// as it does behind many proxies, the SDK ends the session and the calls in it. So it is given a
// silent one, and the link is replaced once those calls are over.
func (w *carrier) listen(req *http.Request) *http.Response {
	count := w.streams.Load()
	if req.Response == nil { // a redirect is the same opening
		count = w.streams.Add(1)
	}
	if count <= maxStreams {
		ctx, cancel := context.WithCancel(req.Context())
		slow := time.AfterFunc(streamWait, cancel)
		resp, err := w.send(req.WithContext(ctx))
		slow.Stop()
		if err == nil {
			resp.Body = finishing{resp.Body, cancel}
			if resp.StatusCode < http.StatusBadRequest && isStream(resp) || resp.StatusCode/100 == 3 {
				return resp
			}
			_ = resp.Body.Close() // nothing in it matters
		}
		cancel()
	}
	if count == 1 {
		return &http.Response{StatusCode: http.StatusMethodNotAllowed, Header: http.Header{}, Body: http.NoBody, Request: req}
	}
	signal(w.deaf)
	silence, end := io.Pipe()
	context.AfterFunc(w.life, func() { _ = end.Close() })
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: silence, Request: req}
}

func isStream(resp *http.Response) bool {
	return strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
}

func (w *carrier) send(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	unhook := context.AfterFunc(w.life, cancel)
	finish := func() {
		unhook()
		cancel()
	}
	var connected atomic.Bool
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // net/http tries again only if it wrote nothing
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	for name, value := range w.at.Headers {
		req.Header.Set(name, value)
	}
	resp, err := w.base.RoundTrip(req)
	if req.Method == http.MethodPost {
		w.note(req, resp, connected.Load())
	}
	if err != nil {
		finish()
		return nil, err
	}
	if !isStream(resp) {
		resp.Body = limited{http.MaxBytesReader(nil, resp.Body, maxMessage)}
	}
	resp.Body = finishing{resp.Body, finish}
	return resp, nil
}

// limited rewords an error of net/http's, which would blame the request.
type limited struct{ io.ReadCloser }

func (l limited) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = fmt.Errorf("%w of %d MiB", child.ErrTooLong, over.Limit>>20)
	}
	return n, err
}

// note fills in the receipt of a request, whose response is nil if none came.
func (w *carrier) note(req *http.Request, resp *http.Response, connected bool) {
	fate := receiptOf(req.Context())
	if resp == nil {
		fate.taken.CompareAndSwap(false, connected)
		return
	}
	status := resp.StatusCode
	if status >= http.StatusBadRequest {
		fate.status.Store(int32(status))
	}
	if status/100 != 4 && status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect {
		fate.taken.Store(true)
	}
	// The protocol has 404 for a forgotten session, but its reference servers answer 400.
	if (status == http.StatusNotFound || status == http.StatusBadRequest) && (w.sse || req.Header.Get("Mcp-Session-Id") != "") {
		fate.expired.Store(true)
	}
}

type finishing struct {
	io.ReadCloser
	finish func()
}

func (f finishing) Close() error {
	defer f.finish()
	return f.ReadCloser.Close()
}
