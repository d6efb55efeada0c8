package signin

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"chela/internal/testkit/check"
)

// person visits the page with a function, and then pastes each line in turn.
type person struct {
	visit    func()
	lines    []string
	problems []string
}

func (p *person) Visit(string) {
	if p.visit != nil {
		p.visit()
	}
}

func (p *person) Paste(_ context.Context, problem error) (line string, err error) {
	if problem != nil {
		p.problems = append(p.problems, problem.Error())
	}
	if len(p.lines) == 0 {
		return "", io.EOF
	}
	line, p.lines = p.lines[0], p.lines[1:]
	return line, nil
}

func listen(t *testing.T) *Callback {
	callback, err := Listen(0, "/back")
	check.Must(t, err)
	t.Cleanup(callback.Close)
	return callback
}

const page = "https://login.test/authorize?state=s1"

func TestOnlyTheAnswerWithTheRightStateCounts(t *testing.T) {
	callback := listen(t)
	var statuses []int
	query, err := callback.Await(t.Context(), page, &person{visit: func() {
		for _, rest := range []string{"?code=forged&state=s2", "?error=access_denied", "/x?code=forged&state=s1", "?code=good&state=s1"} {
			resp, err := http.Get(callback.URL + rest)
			check.Must(t, err, resp.Body.Close())
			statuses = append(statuses, resp.StatusCode)
		}
	}})
	check.Must(t, err)
	check.Equal(t, query.Get("code"), "good")
	check.Equal(t, statuses, []int{400, 400, 400, 200})
}

func TestAPastedAddressFinishesTheSignIn(t *testing.T) {
	for _, pasted := range []string{
		"http://127.0.0.1:1/back?code=good&state=s1\r",
		` "127.0.0.1:1/back?iss=https://login.test&code=go od&state=s1" `,
	} {
		user := &person{lines: []string{"", "你好", page, "http://127.0.0.1:1/back?code=good&sta", pasted}}
		query, err := listen(t).Await(t.Context(), page, user)
		check.Must(t, err)
		check.Equal(t, query.Get("code"), "good")
		check.Equal(t, len(user.problems), 4)
		check.Contains(t, user.problems[3], "cut short")
	}
}

func TestARefusalEndsTheSignIn(t *testing.T) {
	for rest, want := range map[string]string{"error=access_denied": "declined", "error=oops&error_description=Try+later": "oops Try later", "code=": "no code"} {
		_, err := listen(t).Await(t.Context(), page, &person{lines: []string{"127.0.0.1/back?state=s1&" + rest}})
		check.ErrorContains(t, err, want)
	}
	_, err := listen(t).Await(t.Context(), "file:///etc/passwd", &person{visit: func() { t.Error("the page was opened") }})
	check.ErrorContains(t, err, "not a web address")
}

func TestATokenIsRenewedOnceThoughItsCallerGivesUp(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	check.WriteFile(t, path, "old")
	var renewals atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			token, err := Fresh(ctx, path, func() (string, bool, error) {
				data, err := os.ReadFile(path)
				return string(data), string(data) != "new", err
			}, func(ctx context.Context, _ string) (string, error) {
				renewals.Add(1)
				if giveUp(); ctx.Err() != nil {
					return "", ctx.Err()
				}
				return "new", os.WriteFile(path, []byte("new"), 0o600)
			})
			if err != nil || token != "new" {
				t.Errorf("got %q, %v", token, err)
			}
		})
	}
	all.Wait()
	check.Equal(t, renewals.Load(), 1)
}

func FuzzParsePasted(f *testing.F) {
	f.Add("127.0.0.1:1/back?code=a&state=b")
	f.Fuzz(func(t *testing.T, text string) {
		if query := parsePasted(text).RawQuery; strings.ContainsAny(query, " \r\n") {
			t.Errorf("white space is left in %q", query)
		}
	})
}
