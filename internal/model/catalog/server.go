package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/model/anthropic"
	"chela/internal/model/google"
	"chela/internal/model/wire"
)

const (
	queryTimeout    = 2 * time.Second
	maxResponseSize = 8 << 20
)

// server asks a model server about itself.
type server struct {
	endpoint
	header http.Header
	client *http.Client // nil if nothing may be sent
}

// server sends the first key that needs no renewing, in the way that the endpoint's API takes it.
func (c *Catalog) server(e endpoint, headers map[string]string, keys []key) server {
	var first key
	if i := slices.IndexFunc(keys, func(k key) bool { return k.plain != "" && k.Usable() }); i >= 0 {
		first = keys[i]
	}
	header := http.Header{}
	switch e.api {
	case apiAnthropic:
		anthropic.Authorize(header, first.plain, first.Bearer || e.kind != "")
	case apiGoogle:
		google.Authorize(header, first.plain, first.Bearer)
	default:
		wire.Bearer(header, first.plain)
	}
	for name, value := range headers {
		header.Set(name, value)
	}
	if c.offline {
		return server{endpoint: e}
	}
	return server{e, header, wire.AuxiliaryClient(c.cfg.Env)}
}

// response is a reply's status and JSON. The zero answer is silence.
type response struct {
	gjson.Result
	status int
}

func (a response) ok() bool { return a.status == http.StatusOK }

// call sends a GET, or a POST if there is a body.
func (s server) call(ctx context.Context, address string, body []byte) response {
	if s.client == nil {
		return response{}
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return response{}
	}
	if req.Header = s.header.Clone(); body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return response{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseSize))
	if err != nil {
		return response{}
	}
	if !json.Valid(data) {
		return response{status: resp.StatusCode}
	}
	return response{gjson.ParseBytes(data), resp.StatusCode}
}

// modelsURL asks for the largest page where the list comes in pages, which is more than is kept.
func (s server) modelsURL() string {
	switch s.api {
	case apiAnthropic:
		return s.root() + "/v1/models?limit=1000"
	case apiGoogle:
		return s.baseURL + "/models?pageSize=1000"
	case apiOllama:
		return s.root() + "/v1/models"
	}
	return s.baseURL + "/models"
}
