package proxy

import (
	"net/http"
	"sync"
)

// Transport is an http.RoundTripper that follows the proxy settings in force. It starts a new pool
// of connections when they change, because an open HTTP/2 connection is reused whatever the proxy.
type Transport struct {
	template *http.Transport
	settings func() Settings

	mu           sync.Mutex
	pool         *http.Transport
	poolSettings Settings
}

// NewTransport makes a Transport whose pools are copies of template. It calls settings for each request.
func NewTransport(template *http.Transport, settings func() Settings) *Transport {
	return &Transport{template: template, settings: settings}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.current().RoundTrip(r)
}

func (t *Transport) current() *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	if settings := t.settings(); t.pool == nil || settings != t.poolSettings {
		if t.pool != nil {
			t.pool.CloseIdleConnections()
		}
		t.pool, t.poolSettings = t.template.Clone(), settings
		t.pool.Proxy = settings.Func()
	}
	return t.pool
}

// CloseIdleConnections closes the current pool's idle connections. http.Client calls it.
func (t *Transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pool != nil {
		t.pool.CloseIdleConnections()
	}
}
