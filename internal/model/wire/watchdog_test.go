package wire

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
)

// toyProtocol is an API whose events are {"text":...}, {"think":...} and {"finish":...}.
var toyProtocol = Protocol{
	Encode:     func(llm.Request) []byte { return nil },
	SetPath:    func(*url.URL, llm.Model) {},
	NewDecoder: func(reply *Reply) Decoder { return fakeProtocol{reply} },
}

type fakeProtocol struct{ reply *Reply }

func (fakeProtocol) Body(string) {}
func (fakeProtocol) End()        {}

func (d fakeProtocol) Event(data string) {
	d.reply.Text(gjson.Get(data, "text").Str)
	if thought := gjson.Get(data, "think").Str; thought != "" {
		d.reply.Write(d.reply.Thinking(), thought)
	}
	if open := gjson.Get(data, "reasoning"); open.Exists() {
		d.reply.SetReasoning(open.Bool())
	}
	if gjson.Get(data, "finish").Bool() {
		d.reply.Finish(Ended)
	}
}

// paced is a server that sends a line each minute, where "" is silence, and never closes.
type paced []string

func (p paced) RoundTrip(r *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
	go func() {
		for _, line := range p {
			select {
			case <-time.After(time.Minute):
			case <-r.Context().Done():
				return
			}
			if line != "" {
				fmt.Fprint(w, line+"\n\n")
			}
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestTimeouts(t *testing.T) {
	lines := map[rune]string{
		't': `data: {"text":"a"}`, 'r': `data: {"think":"a"}`, 'f': `data: {"finish":true}`, 'd': "data: [DONE]",
		'c': ": comment", 'p': `data: {"type":"ping"}`, '-': "", 'o': `data: {"reasoning":true}`, 'e': `data: {"reasoning":false}`,
	}
	const first, idle, reasoning = 330 * time.Second, 90 * time.Second, 20 * time.Minute
	for _, c := range []struct {
		name, script, failure string
		took                  time.Duration
	}{
		{"a slow first token", "----td", "", 6*time.Minute + drainWait},
		{"long reasoning", "rrrrrrrrrrtd", "", 12*time.Minute + drainWait},
		{"silent reasoning", "o---------etd", "", 13*time.Minute + drainWait},
		{"a stall in reasoning", "o", "idle", time.Minute + reasoning},
		{"a stall after reasoning", "oe", "idle", 2*time.Minute + idle},
		{"silence", "", "first-token", first},
		{"only keep-alives", "cpcpcpcpcp", "first-token", first},
		{"a stall", "t", "idle", time.Minute + idle},
		{"a buffered argument", "tpppptd", "", 7*time.Minute + drainWait},
		{"a stall with keep-alives", "tpcpcpcpcpcp", "idle", time.Minute + first},
		{"nothing after the finish reason", "tf", "", 2*time.Minute + trailerWait},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var server paced
				for _, step := range c.script {
					server = append(server, lines[step])
				}
				transport := NewTransport(func(string) string { return "" })
				transport.client.Transport = server
				model := llm.Model{BaseURL: "http://models.invalid", FirstTokenTimeout: first, IdleTimeout: idle, ReasoningTimeout: reasoning}
				start := time.Now()
				_, err := transport.Stream(t.Context(), toyProtocol, llm.Request{Model: model}, nil)
				if (err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) || time.Since(start) != c.took {
					t.Errorf("got %v after %s, want %q after %s", err, time.Since(start), c.failure, c.took)
				}
			})
		})
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAnEndlessAnswerFailsLoudly(t *testing.T) {
	filler := strings.Repeat("x", 1<<20)
	for _, body := range []endless{endless(filler), endless(filler + "\n")} {
		reply := NewReply(llm.Request{}, nil)
		check.ErrorContains(t, Read(body, toyProtocol, reply, func() {}), "limit of 64 MiB")
	}
}
