// Package wire is what the model adapters share: the HTTP exchange and its timeouts, event streams,
// the classification of errors, the cleaning of history and the assembly of a reply.
package wire

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"chela/internal/base/proxy"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

const (
	maxErrorBody    = 1 << 20
	maxErrorMessage = 1000
	maxRedirects    = 5
	staleConnWindow = time.Second // a connection that was already closed fails within this time
)

// Transport makes model requests over a pool of connections.
type Transport struct{ client *http.Client }

// NewTransport makes a transport that takes its proxy settings from getenv.
func NewTransport(getenv func(string) string) *Transport {
	return &Transport{&http.Client{
		CheckRedirect: sameOriginOnly,
		Transport: proxy.NewTransport(&http.Transport{
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings, a retry would share the dead connection that made it necessary.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     90 * time.Second,
		}, func() proxy.Settings { return proxy.FromEnv(getenv) }),
	}}
}

// Close drops the idle connections.
func (t *Transport) Close() { t.client.CloseIdleConnections() }

// sameOriginOnly refuses redirects to another origin, so that the key and the conversation go only to the server
// that the user named. By default Go would forward x-api-key to any host.
func sameOriginOnly(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Stream makes one request, with the contract of llm.Provider. With an error, the message holds
// only the usage that the provider is likely to bill.
func (t *Transport) Stream(ctx context.Context, protocol Protocol, req llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	var message llm.Message
	key, err := readKey(ctx, req.Key)
	if err == nil {
		message, err = t.exchange(ctx, protocol, req, key, onDelta)
	}
	if err == nil {
		return message, nil
	}
	if ctx.Err() != nil {
		return message, ctx.Err()
	}
	failure := llm.Error{Kind: llm.Transient, Message: err.Error()}
	if classified, ok := errors.AsType[*llm.Error](err); ok {
		failure = *classified
	}
	explainSubscription(&failure, key)
	if failure.Kind == llm.Auth && failure.RejectedPart == "" && req.Key.Renewal != "" {
		failure.RejectedPart, failure.Hint = llm.SignIn, req.Key.Renewal
	}
	var secrets secret.Set
	secrets.Add(key)
	for _, value := range req.Model.Headers {
		secrets.Add(value, strings.TrimPrefix(value, "Bearer "))
	}
	// Mask before truncating, since truncating could leave half of a key unmasked.
	failure.Message = texts.Line(secrets.Mask(failure.Message), maxErrorMessage)
	failure.Hint = texts.Line(secrets.Mask(failure.Hint), maxErrorMessage)
	return message, &failure
}

func readKey(ctx context.Context, key llm.Key) (string, error) {
	if key.Secret == nil {
		return "", nil
	}
	value, err := key.Secret(ctx)
	if _, classified := errors.AsType[*llm.Error](err); classified {
		return "", err
	}
	if err != nil {
		return "", &llm.Error{Kind: llm.Auth, Message: err.Error()}
	}
	if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
		return "", &llm.Error{Kind: llm.Auth, Message: fmt.Sprintf("the key %s holds a line break or a control character; enter it again", key.ID)}
	}
	return value, nil
}

func (t *Transport) exchange(ctx context.Context, protocol Protocol, req llm.Request, key string, onDelta func(llm.Delta)) (llm.Message, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	out, err := newRequest(ctx, protocol, req, key)
	if err != nil {
		return llm.Message{}, err
	}
	body := protocol.Encode(req)
	if req.Key.Sign != nil {
		if err := req.Key.Sign(out, body); err != nil {
			return llm.Message{}, err
		}
	}
	watch := newWatchdog(req.Model, cancel)
	defer watch.stop()

	reply, began := NewReply(req, onDelta), time.Now()
	resp, sent, err := t.send(out, body)
	if err != nil {
		if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err // the outer error prints the query, which may hold a key
		}
		// A server that hangs up at once has done no work.
		accepted := sent && (ctx.Err() != nil || time.Since(began) > staleConnWindow)
		return reply.usageOnFailure(accepted), preferCause(ctx, fmt.Errorf("no answer from %s: %w; %s", address(out.URL), err, connectAdvice(err, runtime.GOOS)))
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		watch.reset(trailerWait)
		return llm.Message{}, statusError(resp)
	}

	err = Read(resp.Body, protocol, reply, func() { watch.observe(reply) })
	if err != nil {
		return reply.usageOnFailure(reply.failure == nil && !errors.Is(err, errNoReply)), preferCause(ctx, err)
	}
	// Only a body that was read to its end frees its connection for the next turn.
	watch.reset(drainWait)
	_, _ = io.Copy(io.Discard, resp.Body)
	return reply.Message()
}

// send sends the request, and reports whether all of it was written. It retries on another connection
// if a reused one fails at once: llama.cpp closes the connection after each stream without warning,
// and a quick next turn can reuse it before the close is noticed. A later failure is left to the
// caller, because the request may have been delivered.
func (t *Transport) send(out *http.Request, encoded []byte) (*http.Response, bool, error) {
	// The request lives as long as its reply streams, so release the encoded conversation once it is sent.
	defer func() { encoded = nil }()
	out.ContentLength = int64(len(encoded))
	out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(&releasingReader{encoded}), nil }

	for start := time.Now(); ; {
		var reused, sent atomic.Bool
		try := out.Clone(httptrace.WithClientTrace(out.Context(), &httptrace.ClientTrace{
			GetConn:      func(string) { reused.Store(false) },
			GotConn:      func(info httptrace.GotConnInfo) { reused.Store(info.Reused) },
			WroteRequest: func(info httptrace.WroteRequestInfo) { sent.Store(info.Err == nil) },
		}))
		try.Body, _ = out.GetBody() // reading from memory cannot fail
		resp, err := t.client.Do(try)
		if err == nil || !reused.Load() || out.Context().Err() != nil || time.Since(start) > staleConnWindow {
			return resp, sent.Load(), err
		}
	}
}

// releasingReader is a reader that drops its reference to its bytes once they have been read.
type releasingReader struct{ rest []byte }

func (d *releasingReader) Read(p []byte) (int, error) {
	n := copy(p, d.rest)
	if d.rest = d.rest[n:]; len(d.rest) > 0 {
		return n, nil
	}
	d.rest = nil
	return n, io.EOF
}

// newRequest builds the HTTP request without its body, which send adds.
func newRequest(ctx context.Context, protocol Protocol, req llm.Request, key string) (*http.Request, error) {
	model := req.Model
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSpace(model.BaseURL), nil)
	if err != nil || out.URL.Host == "" || out.URL.Scheme != "http" && out.URL.Scheme != "https" {
		return nil, &llm.Error{Kind: llm.Invalid, Message: fmt.Sprintf("set models.providers.%s.baseUrl to an address that starts with http:// or https://", model.Provider)}
	}
	out.URL.Path = strings.TrimRight(out.URL.Path, "/")
	out.Header.Set("Content-Type", "application/json")
	out.Header.Set("User-Agent", "chela")
	protocol.SetPath(out.URL, model)
	if req.Key.Sign != nil {
		key = ""
	}
	protocol.KeyHeader = cmp.Or(model.KeyHeader, protocol.KeyHeader)
	protocol.Authorize(out.Header, key, req.Key.Bearer)
	if model.SessionHeader != "" { // a digest, since a session's key can hold a phone number
		digest := sha256.Sum256([]byte(cmp.Or(req.CacheKey, rand.Text())))
		out.Header.Set(model.SessionHeader, hex.EncodeToString(digest[:16]))
	}
	for name, value := range model.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, &llm.Error{Kind: llm.Invalid, Message: fmt.Sprintf("%q in models.providers.%s.headers has a character that HTTP forbids", name, model.Provider)}
		}
		out.Header.Set(name, value)
	}
	return out, nil
}

// statusError classifies a response that is not a success.
func statusError(resp *http.Response) *llm.Error {
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		return &llm.Error{Kind: llm.Invalid, Status: resp.StatusCode, Message: fmt.Sprintf(
			"the server redirects to %s, where the key is not sent; change baseUrl if that is the right address", address(to))}
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status says enough without it
	failure := Classify(resp.StatusCode, resp.Header, string(body))
	if failure.RejectedPart == llm.NoSuchModel {
		failure.Hint = fmt.Sprintf("from %s; check the model's name and baseUrl", address(resp.Request.URL))
	}
	return failure
}

// preferCause returns the reason why ctx was cancelled, such as the watchdog's timeout, or err if it was not.
func preferCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// address prints a URL without the parts that can hold a credential.
func address(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }
