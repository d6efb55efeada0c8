package wire

import (
	"net/http"

	"chela/internal/base/proxy"
)

// Bearer sends key as a bearer token, unless it is empty.
func Bearer(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

// Authorize is Bearer for an API that has a header of its own for the keys that are not bearer tokens.
func Authorize(header http.Header, own, key string, bearer bool) {
	if bearer {
		Bearer(header, key)
	} else if key != "" {
		header.Set(own, key)
	}
}

// AuxiliaryClient is for the rare requests that are not for a reply, such as a list of models or a new
// token. It goes through env's proxy, as replies do. It follows no redirect, which would hand a
// credential to an address that the user did not name, and keeps no connection, which would only
// hold one of a small server's threads.
func AuxiliaryClient(env map[string]string) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     &http.Transport{Proxy: proxy.From(func(name string) string { return env[name] }), DisableKeepAlives: true},
	}
}
