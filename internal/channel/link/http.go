// Package link has what the adapters that hold a WebSocket share: the socket and its queue, the
// pacing of requests, and a bounded memory for look-ups.
package link

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"chela/internal/channel"
)

// Root returns the address of a platform's API with no slash at its end. suffix is the path under
// which the platform serves it, which apiRoot may leave out.
func Root(apiRoot, standard, suffix string) (*url.URL, error) {
	root, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(apiRoot), standard), "/"))
	if err != nil || root.Host == "" || root.Scheme != "http" && root.Scheme != "https" || root.RawQuery != "" {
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

// Permanent makes an error that no further attempt can cure.
func Permanent(format string, args ...any) error {
	return &channel.Error{Err: fmt.Errorf(format, args...), Permanent: true}
}

// IsPermanent reports whether no further attempt can cure err.
func IsPermanent(err error) bool {
	failure, ok := errors.AsType[*channel.Error](err)
	return ok && failure.Permanent
}

// OpenUpload opens a file that is to be sent, and returns its size.
func OpenUpload(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, Permanent("%s cannot be sent: it is gone, or is not a file", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil, 0, Permanent("a file cannot be sent: %w", err)
	}
	return file, info.Size(), err
}
