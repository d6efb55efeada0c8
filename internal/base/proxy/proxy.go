// Package proxy decides which proxy a request goes through: the one named in a setting, or the one in the standard
// proxy environment variables.
package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Settings say which proxy to use. They can be compared, and the zero value uses none.
type Settings struct {
	// Always, if set, is the proxy for every request, including those to this machine. It overrides
	// the other fields.
	Always string
	// HTTP, HTTPS and NoProxy are the variables HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
	HTTP, HTTPS, NoProxy string
}

// FromEnv reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY, in either letter case.
func FromEnv(getenv func(string) string) Settings {
	setting := func(name string) string {
		return strings.TrimSpace(cmp.Or(getenv(name), getenv(strings.ToLower(name))))
	}
	return Settings{HTTP: setting("HTTP_PROXY"), HTTPS: setting("HTTPS_PROXY"), NoProxy: setting("NO_PROXY")}
}

// From returns an http.Transport's Proxy function for the current values of the variables. A client that must
// follow config reloads should use a Transport instead.
func From(getenv func(string) string) func(*http.Request) (*url.URL, error) {
	return FromEnv(getenv).Func()
}

// Func returns an http.Transport's Proxy function. If a proxy address is invalid, the requests that would use it
// fail instead of bypassing the proxy.
func (s Settings) Func() func(*http.Request) (*url.URL, error) {
	// The library is used only to evaluate NO_PROXY, because it treats an invalid proxy address as no proxy.
	const anyProxy = "http://proxy.invalid"
	applies := (&httpproxy.Config{HTTPProxy: anyProxy, HTTPSProxy: anyProxy, NoProxy: s.NoProxy}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) {
		name, address := "the proxy setting", s.Always
		if address == "" {
			if name, address = "HTTP_PROXY", s.HTTP; r.URL.Scheme == "https" {
				name, address = "HTTPS_PROXY", s.HTTPS
			}
			if via, err := applies(r.URL); via == nil || address == "" {
				return nil, err
			}
		}
		via, err := Parse(address)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be used: %w", name, err)
		}
		return via, nil
	}
}

// Parse reads a proxy's address, in which http:// may be left out. Its error does not quote the
// address, which may hold a password.
func Parse(address string) (*url.URL, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	via, err := url.Parse(address)
	if err == nil && via.Scheme == "socks" { // as desktop settings write it
		via.Scheme = "socks5"
	}
	// An @ after the host means that the password has an unescaped / or #, and its start was parsed as the port.
	if err != nil || via.Hostname() == "" || strings.Contains(via.Path+via.RawQuery+via.Fragment, "@") ||
		!slices.Contains([]string{"http", "https", "socks5", "socks5h"}, via.Scheme) {
		return nil, errors.New("write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ percent-encoded")
	}
	return via, nil
}

// Secrets returns the spellings of the password in a proxy's address, even in one that Parse refuses.
func Secrets(address string) []string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	login := address[:max(strings.LastIndex(address, "@"), 0)]
	_, password, _ := strings.Cut(login, ":")
	if password == "" {
		return nil
	}
	secrets := []string{login, password} // a password that is too short to mask alone is masked with its user
	if decoded, err := url.PathUnescape(password); err == nil && decoded != password {
		secrets = append(secrets, decoded)
	}
	return secrets
}
