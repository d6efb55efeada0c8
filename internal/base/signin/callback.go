// Package signin has the parts that OAuth sign-ins share: receiving the browser's answer, and renewing a stored
// token once among several processes.
package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
)

// patience is how long a person has to sign in.
const patience = 10 * time.Minute

// User is the person who signs in.
type User interface {
	// Visit sends the user to the sign-in page.
	Visit(address string)
	// Paste asks for the address at which the browser ended, as a browser on another machine cannot reach the callback.
	// The problem, if not nil, is why the last answer was refused. Paste must return when ctx ends. After an error,
	// only the callback is awaited.
	Paste(ctx context.Context, problem error) (string, error)
}

// Callback is a loopback address to which the browser returns after one sign-in.
type Callback struct {
	// URL is the redirect URI, such as http://127.0.0.1:49152/callback.
	URL string

	path     string
	listener net.Listener
}

// Listen opens a callback on 127.0.0.1. Port 0 picks a free port. The caller must close it.
func Listen(port int, path string) (*Callback, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the browser's answer: %w", err)
	}
	return &Callback{URL: "http://" + listener.Addr().String() + path, path: path, listener: listener}, nil
}

// Close frees the port.
func (c *Callback) Close() { _ = c.listener.Close() }

// Await sends the user to a sign-in page, and returns the query that the browser comes back with, which has a "code".
// If the page's address has a "state", only an answer with the same state counts. A service that takes no state needs
// a callback with a random path. Await can be called once.
func (c *Callback) Await(ctx context.Context, page string, user User) (url.Values, error) {
	address, err := url.Parse(page)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, fmt.Errorf("the sign-in page %.80q is not a web address", page)
	}
	state := address.Query().Get("state")
	tooLate := fmt.Errorf("the sign-in was not finished within %.0f minutes; start it again", patience.Minutes())
	ctx, cancel := context.WithTimeoutCause(ctx, patience, tooLate)
	answers := make(chan url.Values, 1)
	offer := func(returned *url.URL) error {
		query := returned.Query()
		switch {
		case returned.Path != c.path || !query.Has("code") && !query.Has("error"):
			return fmt.Errorf("that is not the address at which the sign-in ends, which begins with %s and has a code", c.URL)
		case state != "" && !secret.Equal(query.Get("state"), state):
			return errors.New("that address is cut short, or belongs to another sign-in")
		}
		select {
		case answers <- query:
		default:
		}
		return nil
	}

	server := &http.Server{Handler: returnPage(offer), ReadHeaderTimeout: 10 * time.Second}
	var running sync.WaitGroup
	defer running.Wait()
	defer shutDown(server)
	defer cancel()
	running.Go(func() { _ = server.Serve(c.listener) })
	user.Visit(page)
	running.Go(func() { askUntilAccepted(ctx, user, offer) })
	select {
	case query := <-answers:
		return query, refusal(query)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// shutDown lets the browser's page finish, but does not wait for the spare connections that browsers open.
func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = server.Shutdown(ctx)
	_ = server.Close()
}

func returnPage(offer func(*url.URL) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		if offer(r.URL) != nil {
			// The reason is not given, because it names the callback's path, which may be the sign-in's only secret.
			http.Error(w, "This is not the sign-in that chela is waiting for.", http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, "You can close this tab and go back to chela.\n")
	}
}

func askUntilAccepted(ctx context.Context, user User, offer func(*url.URL) error) {
	for problem := error(nil); ctx.Err() == nil; {
		text, err := user.Paste(ctx, problem)
		if err != nil {
			return
		}
		if problem = offer(parsePasted(text)); problem == nil {
			return
		}
	}
}

// parsePasted reads an address as people paste it: in quotes, broken by spaces, or without the scheme that browsers hide.
// It returns an empty address for anything else.
func parsePasted(text string) *url.URL {
	text = strings.Trim(strings.Join(strings.Fields(text), ""), "\ufeff\"'<>")
	if before, _, _ := strings.Cut(text, "?"); !strings.Contains(before, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil {
		return &url.URL{}
	}
	return address
}

// refusal returns the error that an answer reports, as in RFC 6749, section 4.1.2.1.
func refusal(query url.Values) error {
	switch code := query.Get("error"); {
	case code == "access_denied":
		return errors.New("the sign-in was declined in the browser")
	case code != "" || query.Get("code") == "":
		detail := cmp.Or(strings.TrimSpace(code+" "+query.Get("error_description")), "no code came back")
		return fmt.Errorf("the sign-in failed: %s", texts.Line(detail, 300))
	}
	return nil
}
