package app_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

func TestModelsUseTheProxyOfTheConfigInForce(t *testing.T) {
	const members = `models: {providers: {fake: {baseUrl: "http://model.invalid/v1"}}}`
	r := start(t, members)
	model, err := url.Parse(r.Model.URL)
	r.Must(err)
	for range 2 {
		var requests atomic.Int32
		proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: &http.Transport{DisableKeepAlives: true}, Rewrite: func(p *httputil.ProxyRequest) {
			requests.Add(1)
			p.SetURL(model)
		}})
		t.Cleanup(proxy.Close)
		r.Must(os.WriteFile(filepath.Join(r.State, ".env"), []byte("HTTP_PROXY="+proxy.URL+"\n"), 0o600))
		r.App.Reconfigure(r.Config(members))
		r.Model.Play(reply{Text: "fine"})
		if replied(t, r.Say("hello"), "fine"); requests.Load() != 1 {
			t.Errorf("the proxy that was set last got %d requests", requests.Load())
		}
	}
}
