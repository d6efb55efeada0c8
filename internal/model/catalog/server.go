package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/protocols"
	"chela/internal/model/wire"
)

const (
	queryTimeout    = 2 * time.Second
	maxResponseSize = 8 << 20
)

// server is a client that queries a model server for its models and settings.
type server struct {
	endpoint
	protocol wire.Protocol
	header   http.Header
	signer   llm.Key      // used if it can sign
	client   *http.Client // nil if nothing may be sent
}

// server returns a client for an endpoint. It authenticates with the first key that needs no renewing.
func (c *Catalog) server(e endpoint, headers map[string]string, keys []key) server {
	var first key
	if i := slices.IndexFunc(keys, func(k key) bool { return (k.plain != "" || k.Sign != nil) && k.Usable() }); i >= 0 {
		first = keys[i]
	}
	protocol, _ := protocols.Find(e.api) // Catalog.endpoint has checked the name
	header := http.Header{}
	protocol.Authorize(header, first.plain, first.Bearer || e.kind != "")
	for name, value := range headers {
		header.Set(name, value)
	}
	s := server{endpoint: e, protocol: protocol, header: header, signer: first.Key}
	if !c.offline {
		s.client = wire.AuxiliaryClient(c.cfg.Env)
	}
	return s
}

// response is an HTTP status and a JSON body. The zero response means that the server did not respond.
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
	if s.signer.Sign != nil { // Finding credentials can take longer than the query may.
		if _, err := s.signer.Secret(ctx); err != nil {
			return response{status: http.StatusUnauthorized}
		}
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
	if s.signer.Sign != nil && s.signer.Sign(req, body) != nil {
		return response{status: http.StatusUnauthorized}
	}
	status, data, err := wire.Fetch(s.client, req, maxResponseSize)
	switch {
	case err != nil:
		return response{}
	case !json.Valid(data):
		return response{status: status}
	}
	return response{gjson.ParseBytes(data), status}
}

// modelsURL returns the address of the server's list of models.
func (s server) modelsURL() string {
	if s.protocol.ModelsURL != nil {
		return s.protocol.ModelsURL(s.baseURL)
	}
	return s.baseURL + "/models"
}
