package openaiapi

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

const (
	bothOn        = `gateway: {http: {endpoints: {chatCompletions: {enabled: true}, responses: {enabled: true}}}},`
	chatPath      = "/v1/chat/completions"
	responsesPath = "/v1/responses"
)

type rig struct {
	*apptest.Rig
	url string
}

// serve starts the API with a hold that no test outlasts, unless adjust changes it.
func serve(t *testing.T, setup apptest.Setup, adjust ...func(*server)) rig {
	t.Helper()
	t.Parallel()
	setup.Config = bothOn + setup.Config
	r := apptest.New(t, setup)
	handler := New(r.App.Services).(*server)
	handler.holdBack = time.Hour
	for _, change := range adjust {
		change(handler)
	}
	server := check.Serve(t, handler)
	return rig{Rig: r, url: server.URL}
}

// open sends a request. headers are names and values in turn.
func (r rig) open(ctx context.Context, path, body string, headers ...string) (*http.Response, error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, r.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultClient.Do(req)
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (r rig) call(path, body string, headers ...string) answer {
	r.Helper()
	resp, err := r.open(r.Context(), path, body, headers...)
	r.Must(err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	r.Must(err)
	return answer{status: resp.StatusCode, header: resp.Header, body: string(data)}
}

func (a answer) get(path string) string { return gjson.Get(a.body, path).String() }

// each returns a field of every event that has it.
func (a answer) each(path string) (values []string) {
	for line := range strings.Lines(a.body) {
		if data, ok := strings.CutPrefix(line, "data: "); ok && gjson.Get(data, path).String() != "" {
			values = append(values, gjson.Get(data, path).String())
		}
	}
	return values
}

func (a answer) streamed() string { return strings.Join(a.each("choices.0.delta.content"), "") }

// live is a stream that is read a little at a time.
type live struct {
	answer
	t     testing.TB
	lines *bufio.Reader
	leave context.CancelFunc
}

func (r rig) listen(body string, headers ...string) *live {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	r.Cleanup(cancel)
	resp, err := r.open(ctx, chatPath, body, headers...) //nolint:bodyclose // cancel closes it
	r.Must(err)
	return &live{answer: answer{header: resp.Header}, t: r, lines: bufio.NewReader(resp.Body), leave: cancel}
}

func (l *live) until(text string) *live {
	l.t.Helper()
	for read := []byte(l.body); ; {
		line, err := l.lines.ReadString('\n')
		if read = append(read, line...); strings.Contains(line, text) {
			l.body = string(read)
			return l
		} else if err != nil {
			l.t.Fatalf("no %q in %.2000s: %v", text, read, err)
		}
	}
}

func say(text, more string) string {
	return `{"model": "openclaw", "messages": [{"role": "user", "content": "` + text + `"}]` + more + `}`
}

const streaming = `, "stream": true`

// lastConversation returns the conversation of the latest model request, without time stamps.
func (r rig) lastConversation() string {
	requests := r.Model.Requests()
	var turns []string
	for _, m := range requests[len(requests)-1].Messages {
		if _, text, stamped := strings.Cut(m.Text, "UTC] "); stamped {
			m.Text = text
		}
		turns = append(turns, m.Text)
	}
	return strings.Join(turns, "|")
}
