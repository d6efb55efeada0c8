package memory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"chela/internal/base/proxy"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/tools/toolkit"
)

const maxAnswerBytes = 32 << 20

// remoteEmbedder is a client of an OpenAI-compatible embeddings endpoint.
type remoteEmbedder struct {
	url     string
	model   string
	key     string
	headers map[string]string
	client  *http.Client
	secrets *secret.Set
}

// remoteEmbedder returns the endpoint that the config names. A key in the environment is never enough: notes leave
// the machine only when the user has said where to.
func (s *Service) remoteEmbedder(scope Scope, provider string) (*embedder, error) {
	settings := scope.Agent.MemorySearch
	base, model := strings.TrimSpace(settings.Remote.BaseURL), settings.Model
	e := &remoteEmbedder{key: settings.Remote.APIKey, headers: map[string]string{}, secrets: s.secrets}
	if base == "" { // a provider's key goes only to the provider's address
		var known config.Provider
		for id, p := range scope.Config.Models.Providers {
			if strings.EqualFold(id, provider) {
				known = p
			}
		}
		if provider == "openai" && known.BaseURL == "" {
			known.BaseURL, known.APIKey = "https://api.openai.com/v1", cmp.Or(known.APIKey, scope.Config.Env["OPENAI_API_KEY"])
		}
		base, e.key = known.BaseURL, cmp.Or(e.key, known.APIKey)
		maps.Copy(e.headers, known.Headers)
	}
	maps.Copy(e.headers, settings.Remote.Headers)
	s.secrets.Add(e.key)
	if provider == "openai" {
		model = cmp.Or(model, "text-embedding-3-small")
	}
	address, err := url.Parse(base)
	switch {
	case base == "":
		return nil, fmt.Errorf("the embedding provider %q has no address; set memory.search.remote.baseUrl to an OpenAI-compatible API, or the provider to local or none", provider)
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, errors.New("the address for embeddings is not an http or https URL; correct memory.search.remote.baseUrl")
	case model == "":
		return nil, errors.New("no embedding model is named; set memory.search.model")
	}
	address.Path = cmp.Or(strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/embeddings"), "/v1") + "/embeddings"
	e.url, e.model = address.String(), model
	e.client = &http.Client{
		Timeout:       s.embedTimeout,
		Transport:     &http.Transport{Proxy: proxy.From(scope.Config.Env.Get)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	id := toolkit.Fingerprint(address.Host + address.Path + " " + model)
	return &embedder{model: model, id: id, embed: e.embed, close: e.client.CloseIdleConnections}, nil
}

// embed returns a vector for each input, in one request.
func (e *remoteEmbedder) embed(ctx context.Context, inputs []string) ([][]byte, error) {
	masked := make([]string, len(inputs))
	for i, input := range inputs {
		masked[i] = e.secrets.Mask(input)
	}
	body, _ := json.Marshal(map[string]any{"model": e.model, "input": masked}) // only strings
	answer, err := e.post(ctx, body)
	var vectors [][]byte
	if err == nil {
		vectors, err = parseVectors(answer, len(inputs))
	}
	if err != nil {
		return nil, fmt.Errorf("the embeddings endpoint failed: %w", err)
	}
	return vectors, nil
}

func (e *remoteEmbedder) post(ctx context.Context, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	for name, value := range e.headers {
		request.Header.Set(name, value)
	}
	response, err := e.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return nil, fmt.Errorf("no answer in %v", e.client.Timeout)
	} else if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the URL, which may hold a key
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d %s", response.StatusCode, texts.Line(e.secrets.Mask(string(answer)), 200))
	}
	return answer, err
}

func parseVectors(answer []byte, count int) ([][]byte, error) {
	var parsed struct {
		Data []struct {
			Index     int
			Embedding []float64
		}
	}
	if json.Unmarshal(answer, &parsed) != nil || len(parsed.Data) != count {
		return nil, errors.New("its answer is not one embedding for each input")
	}
	numbered := false // some servers leave the numbers out
	for _, item := range parsed.Data {
		numbered = numbered || item.Index != 0
	}
	vectors := make([][]byte, count)
	for i, item := range parsed.Data {
		if numbered {
			i = item.Index
		}
		if i < 0 || i >= count || vectors[i] != nil || len(item.Embedding) == 0 || len(item.Embedding) != len(parsed.Data[0].Embedding) {
			return nil, errors.New("its answer has an embedding that is empty, misnumbered or of another size")
		}
		vectors[i] = quantize(item.Embedding)
	}
	return vectors, nil
}
