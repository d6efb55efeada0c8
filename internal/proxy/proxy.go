// Package proxy reads the usual proxy variables from an environment that is a value.
package proxy

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// From returns an http.Transport's Proxy for HTTPS_PROXY, HTTP_PROXY and NO_PROXY, in either letter case.
func From(getenv func(string) string) func(*http.Request) (*url.URL, error) {
	setting := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }
	choose := (&httpproxy.Config{HTTPProxy: setting("HTTP_PROXY"), HTTPSProxy: setting("HTTPS_PROXY"), NoProxy: setting("NO_PROXY")}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
}
