//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
)

// A message is ping and a number, and its reply is pong and the same number.
const (
	ping   = "bench-ping-"
	pong   = "bench-pong-"
	digits = 9
)

// model is a Chat Completions server that answers at once. It shares the processor with the program being
// measured, so it searches each request instead of parsing it.
type model struct {
	url    string
	server http.Server

	first atomic.Pointer[[]byte] // the first request since this was last cleared
	// dawdle, if set, is called in the middle of each reply, and may add white space to it.
	slowDown atomic.Pointer[func(r *http.Request, write func(string))]
}

func startModel() (*model, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &model{url: "http://" + listener.Addr().String() + "/v1"}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", m.answer)
	m.server.Handler = routes
	go func() { _ = m.server.Serve(listener) }() // until close
	return m, nil
}

func (m *model) close() { _ = m.server.Close() }

func (m *model) answer(w http.ResponseWriter, r *http.Request) {
	var read bytes.Buffer
	read.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	_, err := read.ReadFrom(r.Body)
	body := read.Bytes()
	at := bytes.LastIndex(body, []byte(ping)) + len(ping)
	if err != nil || at < len(ping) || at+digits > len(body) {
		http.Error(w, `{"error":{"message":"the request holds no message of the benchmark's"}}`, http.StatusBadRequest)
		return
	}
	m.first.CompareAndSwap(nil, &body)

	const chunk = `data: {"id":"c","object":"chat.completion.chunk","created":1,"model":"instant","choices":[{"index":0,%s}]%s}` + "\n\n"
	write := func(text string) {
		fmt.Fprintf(w, chunk, `"delta":{"role":"assistant","content":"`+text+`"},"finish_reason":null`, "")
	}
	w.Header().Set("Content-Type", "text/event-stream")
	write(pong)
	if slowDown := m.slowDown.Load(); slowDown != nil {
		(*slowDown)(r, func(text string) {
			write(text)
			_ = http.NewResponseController(w).Flush() // a client that has left fails its own check
		})
	}
	write(string(body[at : at+digits]))
	tokens := len(body) / 4
	fmt.Fprintf(w, chunk, `"delta":{},"finish_reason":"stop"`,
		fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":5,"total_tokens":%d}`, tokens, tokens+5))
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}
