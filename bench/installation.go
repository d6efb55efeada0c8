//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// timeout limits a command, a start or a turn. It is reached only when something has failed.
const timeout = 5 * time.Minute

type object = map[string]any

// installation is a fresh installation of chela or of OpenClaw. They read the same config and take the
// same commands, so nothing here tells them apart.
type installation struct {
	name    string
	program []string
	home    string
	address string
	token   string
	client  *http.Client
	sent    atomic.Int64

	gateway *exec.Cmd
	exited  chan struct{}
}

// install changes only what a measurement needs: the model, the HTTP API and how many turns run at once.
func install(name string, program []string, dir string, m *model, concurrency int) (*installation, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	s := &installation{
		name: name, program: program, address: listener.Addr().String(), token: rand.Text(),
		client: &http.Client{Timeout: timeout, Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}},
	}
	if s.home, err = os.MkdirTemp(dir, "home-"); err != nil {
		return nil, err
	}
	config, err := json.Marshal(object{
		"gateway": object{
			"mode": "local", "port": listener.Addr().(*net.TCPAddr).Port, "bind": "loopback", "auth": object{"mode": "token", "token": s.token},
			"http": object{"endpoints": object{"chatCompletions": object{"enabled": true}}},
		},
		"agents": object{"defaults": object{"model": object{"primary": "bench/instant"}, "maxConcurrent": concurrency}},
		"models": object{"providers": object{"bench": object{
			"baseUrl": m.url, "apiKey": "sk-bench-0123456789", "api": "openai-completions",
			"models": []object{{"id": "instant", "name": "instant", "input": []string{"text"}, "contextWindow": 200_000, "maxTokens": 8192}},
		}}},
	})
	return s, errors.Join(err, os.Mkdir(filepath.Join(s.home, "tmp"), 0o700), os.Mkdir(s.state(), 0o700),
		os.WriteFile(filepath.Join(s.state(), name+".json"), config, 0o600))
}

func (s *installation) state() string { return filepath.Join(s.home, "."+s.name) }

func (s *installation) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.program[0], slices.Concat(s.program[1:], args)...)
	cmd.Dir, cmd.WaitDelay = s.home, time.Second
	cmd.Env = []string{"HOME=" + s.home, "TMPDIR=" + filepath.Join(s.home, "tmp"), pathWith(s.program[0]), "LANG=C.UTF-8", "NO_COLOR=1",
		"OPENCLAW_DISABLE_BONJOUR=1"} // there is no network to announce itself on
	return cmd
}

// run returns what a command printed, and how long it took from its start to its exit.
func (s *installation) run(ctx context.Context, args ...string) ([]byte, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := s.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return nil, 0, fmt.Errorf("`%s %s`: %w\n%s", s.name, strings.Join(args, " "), err, tail(stderr.Bytes()))
	}
	return stdout.Bytes(), time.Since(began), nil
}

// message returns a message that has not been sent before, and a check of the reply to it.
func (s *installation) message() (string, func(reply string) error) {
	number := fmt.Sprintf("%0*d", digits, s.sent.Add(1))
	return ping + number, func(reply string) error {
		if strings.ReplaceAll(reply, " ", "") != pong+number {
			return fmt.Errorf("%s answered %s with %.200q", s.name, ping+number, reply)
		}
		return nil
	}
}

// oneShot times a turn in a new session from the command line, with no gateway.
func (s *installation) oneShot(ctx context.Context) (time.Duration, error) {
	message, check := s.message()
	printed, took, err := s.run(ctx, "agent", "--local", "--session-id", fmt.Sprint("shot-", s.sent.Load()), "--message", message, "--json")
	if err != nil {
		return 0, err
	}
	var result struct{ Payloads []struct{ Text string } }
	if err := json.NewDecoder(bytes.NewReader(printed)).Decode(&result); err != nil || len(result.Payloads) != 1 {
		return 0, fmt.Errorf("%s did not print one reply: %s", s.name, tail(printed))
	}
	return took, check(result.Payloads[0].Text)
}

// start times the gateway from its start to the first 200 from /readyz.
func (s *installation) start(ctx context.Context) (time.Duration, error) {
	log, err := os.Create(filepath.Join(s.home, "gateway.log"))
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd, exited := s.command(ctx, "gateway", "run"), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	s.gateway, s.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // an early exit shows as a failed start or turn
	}()
	for time.Since(began) < timeout {
		if _, err := s.call(ctx, http.MethodGet, "/readyz", nil, ""); err == nil {
			return time.Since(began), nil
		}
		select {
		case <-exited:
			printed, _ := os.ReadFile(log.Name())
			return 0, fmt.Errorf("%s's gateway exited:\n%s", s.name, tail(printed))
		case <-time.After(max(time.Since(began)/200, 250*time.Microsecond)): // often enough to time chela, without slowing OpenClaw
		}
	}
	return 0, fmt.Errorf("%s's gateway was not ready within %v", s.name, timeout)
}

// stop ends the gateway, if one is running, as a service manager would.
func (s *installation) stop() {
	if s.gateway == nil {
		return
	}
	s.client.CloseIdleConnections()
	_ = s.gateway.Process.Signal(syscall.SIGTERM) // it may have exited
	if !awaitTree(time.Now().Add(30 * time.Second)) {
		progress("%s did not stop in time and is killed, which may slow its next start", s.name)
		_ = s.gateway.Process.Kill()
	}
	<-s.exited
	s.gateway = nil
	killTree()
}

// restart times a start. The turn after it shows that the gateway works, and lets it finish starting.
func (s *installation) restart(ctx context.Context) (time.Duration, error) {
	s.stop()
	took, err := s.start(ctx)
	if err == nil {
		_, err = s.turn(ctx, "first")
	}
	return took, err
}

func (s *installation) call(ctx context.Context, method, path string, body []byte, session string) ([]byte, error) {
	return exchange(ctx, s.client, method, "http://"+s.address+path, body,
		http.Header{"Authorization": {"Bearer " + s.token}, "X-Openclaw-Session-Key": {session}})
}

func exchange(ctx context.Context, client *http.Client, method, url string, body []byte, header http.Header) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", url, response.Status, tail(answer))
	}
	return answer, err
}

// ask sends a session a new message through the gateway, and returns the response and a check of its reply.
func (s *installation) ask(ctx context.Context, session string, stream bool) ([]byte, func(string) error, error) {
	message, check := s.message()
	body := fmt.Appendf(nil, `{"model":"openclaw","stream":%t,"messages":[{"role":"user","content":%q}]}`, stream, message)
	answer, err := s.call(ctx, http.MethodPost, "/v1/chat/completions", body, session)
	return answer, check, err
}

// completion is a response of Chat Completions, or one event of its stream.
type completion struct {
	Choices []struct{ Message, Delta struct{ Content string } }
}

// turn times one turn through the gateway.
func (s *installation) turn(ctx context.Context, session string) (time.Duration, error) {
	began := time.Now()
	answer, check, err := s.ask(ctx, session, false)
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	var c completion
	if json.Unmarshal(answer, &c) != nil || len(c.Choices) != 1 {
		return 0, fmt.Errorf("%s did not send one reply: %s", s.name, tail(answer))
	}
	return took, check(c.Choices[0].Message.Content)
}

// streamedTurn has one turn whose reply comes as a stream.
func (s *installation) streamedTurn(ctx context.Context, session string) error {
	answer, check, err := s.ask(ctx, session, true)
	if err != nil {
		return err
	}
	return check(streamedText(answer))
}

func streamedText(stream []byte) string {
	var reply strings.Builder
	for line := range bytes.Lines(stream) {
		var c completion
		if json.Unmarshal(bytes.TrimPrefix(line, []byte("data:")), &c) == nil && len(c.Choices) == 1 {
			reply.WriteString(c.Choices[0].Delta.Content)
		}
	}
	return reply.String()
}
