package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"go.mau.fi/whatsmeow/socket"

	"chela/internal/chat/link"
)

// transport carries all of whatsmeow's requests.
type transport struct {
	next http.RoundTripper
	root *url.URL // nil, or the server that stands in for all of WhatsApp's hosts
}

func newHTTPClient(client *http.Client, apiRoot string) (*http.Client, error) {
	t := transport{next: cmp.Or(client.Transport, http.DefaultTransport)}
	if apiRoot != "" {
		var err error
		if t.root, err = link.APIRoot(apiRoot, socket.Origin, ""); err != nil {
			return nil, err
		}
	}
	return &http.Client{Transport: t}, nil
}

type bodyLimitKey struct{}

// withBodyLimit makes the answers to requests under ctx fail beyond a size. whatsmeow would read a file of any size.
func withBodyLimit(ctx context.Context, bytes int64) context.Context {
	return context.WithValue(ctx, bodyLimitKey{}, bytes)
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.root != nil {
		request = request.Clone(request.Context())
		request.URL.Scheme, request.URL.Host, request.Host = t.root.Scheme, t.root.Host, ""
		request.URL.Path, request.URL.RawPath = t.root.Path+request.URL.Path, ""
	}
	response, err := t.next.RoundTrip(request)
	if limit, ok := request.Context().Value(bodyLimitKey{}).(int64); ok && err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, limit)
	}
	return response, err
}
