package link

import (
	"net/http"
	"time"

	"chela/internal/base/proxy"
)

// NewClient returns the client that an adapter is given. It has no overall timeout.
func NewClient(settings func() proxy.Settings) *http.Client {
	return &http.Client{Transport: proxy.NewTransport(&http.Transport{TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: time.Minute}, settings)}
}
