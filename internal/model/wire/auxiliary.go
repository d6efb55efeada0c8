package wire

import (
	"errors"
	"io"
	"net/http"

	"chela/internal/base/proxy"
)

// AuxiliaryClient returns a client for occasional requests other than model replies, such as listing
// models or renewing a token. It uses the proxy in env. It does not follow redirects, which could send
// a credential to an address that the user did not name. It does not keep connections open, which
// would tie up one of a small server's threads.
func AuxiliaryClient(env map[string]string) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     &http.Transport{Proxy: proxy.From(func(name string) string { return env[name] }), DisableKeepAlives: true},
	}
}

// Fetch sends a request and returns the response's status and up to limit bytes of its body. Its error does not
// quote the address, which may hold a key.
func Fetch(client *http.Client, req *http.Request, limit int64) (status int, body []byte, err error) {
	resp, err := client.Do(req)
	if err != nil {
		return 0, nil, errors.Unwrap(err) // Do always returns a *url.Error
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(io.LimitReader(resp.Body, limit))
	return resp.StatusCode, body, err
}
