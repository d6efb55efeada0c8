// Package link has what the adapters share: requests and their pacing, uploads, a WebSocket with its
// queue, and a bounded memory for look-ups.
package link

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Root returns the address of a platform's API with no slash at its end. suffix is the path under
// which the platform serves it, which apiRoot may leave out.
func Root(apiRoot, standard, suffix string) (*url.URL, error) {
	root, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(apiRoot), standard), "/"))
	if err != nil || root.Host == "" || root.Scheme != "http" && root.Scheme != "https" || root.RawQuery != "" || root.Fragment != "" {
		return nil, fmt.Errorf("apiRoot must be an http or https address, such as %s", standard)
	}
	for i := len(suffix); i >= 0; i = strings.LastIndex(suffix[:i], "/") {
		if strings.HasSuffix(root.Path, suffix[:i]) {
			root.Path += suffix[i:]
			break
		}
	}
	return root, nil
}

// Do makes a request. Its errors leave the address out, which may be signed or hold a token.
func Do(client *http.Client, request *http.Request) (*http.Response, error) {
	response, err := client.Do(request)
	return response, withoutAddress(err)
}

func withoutAddress(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// WithoutRedirects returns a client for requests that carry a token, which goes only where it was sent.
func WithoutRedirects(client *http.Client) *http.Client {
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &direct
}

// Seconds reads a header such as Retry-After. What is no positive number is 0, and the most is a day.
func Seconds(text string) time.Duration {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
		return time.Duration(min(n, 24*60*60) * float64(time.Second))
	}
	return 0
}

// Body is that of a request, with its length known before it is read.
type Body struct {
	io.Reader
	ContentType string
	Size        int64
}

// JSON returns value as a body.
func JSON(value any) (Body, error) {
	data, err := json.Marshal(value)
	return Body{bytes.NewReader(data), "application/json", int64(len(data))}, err
}

// Request makes a request with this body. The zero Body is none.
func (b Body) Request(ctx context.Context, method, address string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, b.Reader)
	if err == nil && b.Reader != nil {
		request.ContentLength = b.Size
		request.Header.Set("Content-Type", b.ContentType)
	}
	return request, withoutAddress(err)
}
