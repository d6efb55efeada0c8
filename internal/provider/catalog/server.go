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
)

const (
	askTimeout    = 2 * time.Second
	maxAnswerSize = 8 << 20
)

// server asks a model server about itself.
type server struct {
	endpoint
	headers map[string]string
}

func newServer(e endpoint, headers map[string]string, keys []key) server {
	var auth map[string]string
	if i := slices.IndexFunc(keys, func(k key) bool { return k.plain != "" && k.Usable() }); i >= 0 {
		auth = map[string]string{"Authorization": "Bearer " + keys[i].plain}
	}
	return server{e, mergeHeaders(auth, headers)}
}

// answer is a reply's status and JSON. The zero answer is silence.
type answer struct {
	gjson.Result
	status int
}

func (a answer) ok() bool { return a.status == http.StatusOK }

// call sends a GET, or a POST if there is a body.
func (s server) call(ctx context.Context, address string, body []byte) answer {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return answer{}
	}
	req.Close = true // questions are rare; an idle connection would only hold one of the server's threads
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	for name, value := range s.headers {
		req.Header.Set(name, value)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return answer{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerSize))
	if err != nil {
		return answer{}
	}
	if !json.Valid(data) {
		return answer{status: resp.StatusCode}
	}
	return answer{gjson.ParseBytes(data), resp.StatusCode}
}

func (s server) modelsURL() string {
	if s.api == apiAnthropic || s.api == apiOllama {
		return s.root() + "/v1/models"
	}
	return s.baseURL + "/models"
}
