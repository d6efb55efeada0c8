package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"chela/internal/testkit/check"
)

func TestWhichProxyARequestGets(t *testing.T) {
	for _, c := range []struct {
		settings     Settings
		target, want string
	}{
		{Settings{}, "https://api.test", ""},
		{Settings{HTTPS: "p.test:1"}, "https://api.test", "http://p.test:1"},
		{Settings{HTTPS: "p.test:1"}, "http://api.test", ""},
		{Settings{HTTP: "socks://p.test:1"}, "http://api.test", "socks5://p.test:1"},
		{Settings{HTTP: "p.test:1"}, "http://127.0.0.1", ""},
		{Settings{HTTPS: "p.test:1", NoProxy: ".test"}, "https://api.test", ""},
		{Settings{Always: " HTTP://u:p%40w@own.test:2 ", HTTP: "p.test:1", NoProxy: "*"}, "http://127.0.0.1", "http://u:p%40w@own.test:2"},
		{Settings{HTTPS: "http://u:hunter%zz@p.test"}, "https://api.test", "error"},
		{Settings{HTTPS: "http://u:123/hunter@p.test"}, "https://api.test", "error"},
		{Settings{HTTPS: "http://u:hunter%zz@p.test"}, "https://localhost", ""},
		{Settings{Always: "socks4://u:hunter@p.test"}, "https://api.test", "error"},
	} {
		got := ""
		if via, err := c.settings.Func()(httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.target, nil)); via != nil {
			got = via.String()
		} else if err != nil && !strings.Contains(err.Error(), "hunter") {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%+v for %s: %q, not %q", c.settings, c.target, got, c.want)
		}
	}
}

func TestSecretsOfAnAddress(t *testing.T) {
	for address, want := range map[string][]string{
		"http://p.test:1": nil, "user@p.test:1": nil, "": nil,
		"socks5://user:a%40b@p.test": {"user:a%40b", "a%40b", "a@b"},
		"user:a/b@c@p.test":          {"user:a/b@c", "a/b@c"},
	} {
		if got := Secrets(address); !slices.Equal(got, want) {
			t.Errorf("%s: %q", address, got)
		}
	}
}

func TestAnOpenHTTP2ConnectionDoesNotGoAroundANewProxy(t *testing.T) {
	var direct, proxied atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { direct.Add(1) }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	refuser := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		proxied.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))

	// Variables do not apply to this machine's addresses, so the server goes by the name in its certificate.
	template := server.Client().Transport.(*http.Transport)
	template.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != refuser.Listener.Addr().String() {
			address = server.Listener.Addr().String()
		}
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	env := map[string]string{}
	client := &http.Client{Transport: NewTransport(template, func() Settings { return FromEnv(func(name string) string { return env[name] }) })}
	defer client.CloseIdleConnections()
	get := func() int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://example.com", nil)
		response, err := client.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.ProtoMajor
	}
	if version := get(); version != 2 {
		t.Fatalf("the first request used HTTP/%d", version)
	}
	env["https_proxy"] = refuser.URL
	if get(); direct.Load() != 1 || proxied.Load() != 1 {
		t.Errorf("%d requests went directly, and %d to the proxy", direct.Load(), proxied.Load())
	}
}
