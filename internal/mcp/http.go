package mcp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/proxy"
)

// streamWait is how long a server has to open its stream of notifications, which we can do without.
const streamWait = 2 * time.Second

// web carries the requests of one connection over HTTP. They all end with its life.
type web struct {
	life context.Context
	at   endpoint
	sse  bool
	base *http.Transport
}

func newWeb(life context.Context, at endpoint, sse bool) *web {
	return &web{life: life, at: at, sse: sse, base: &http.Transport{
		Proxy:             proxy.From(func(name string) string { return at.hostEnv[name] }),
		DialContext:       (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		// Under the 5 s after which Node and uvicorn hang up: a call that crosses that has an unknown outcome.
		IdleConnTimeout: 4 * time.Second,
	}}
}

func (w *web) transport() sdk.Transport {
	client := &http.Client{Transport: w}
	if w.sse {
		return &sdk.SSEClientTransport{Endpoint: w.at.URL, HTTPClient: client, MaxEventSize: maxMessage}
	}
	return &sdk.StreamableClientTransport{Endpoint: w.at.URL, HTTPClient: client, MaxEventSize: maxMessage}
}

// RoundTrip adds the headers, and so refuses to go anywhere but to the configured host.
func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	if home, err := url.Parse(w.at.URL); err != nil || req.URL.Scheme != home.Scheme || !strings.EqualFold(req.URL.Host, home.Host) {
		if req.Body != nil {
			_ = req.Body.Close() // it is in memory
		}
		return nil, errors.New("it points to another host; if you trust that one, put its address in the config")
	}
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
	optional := !w.sse && req.Method == http.MethodGet && req.Header.Get("Last-Event-ID") == ""
	if optional {
		defer time.AfterFunc(streamWait, cancel).Stop()
	}
	resp, err := w.base.RoundTrip(req)
	if req.Method == http.MethodPost {
		w.note(req, resp, connected.Load())
	}
	if err != nil {
		finish()
		if optional {
			return &http.Response{StatusCode: http.StatusMethodNotAllowed, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
		}
		return nil, err
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	resp.Body = finishing{resp.Body, finish}
	return resp, nil
}

// note fills in the receipt of a request, whose response is nil if none came.
func (w *web) note(req *http.Request, resp *http.Response, connected bool) {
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
