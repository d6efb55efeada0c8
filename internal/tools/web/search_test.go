package web

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"chela/internal/config"
)

func TestBravesLimitIsWaitedOutOnlyIfItPassesSoon(t *testing.T) {
	for _, c := range []struct {
		limit, left, want string
		requests          int32
	}{
		{"1, 2000", "0, 1500", "1. T", 2}, {"50, 0", "0, 0", "1. T", 2}, {"1, 2000", "0, 0", "429 Too Many Requests; check", 1},
	} {
		t.Run(c.limit+" "+c.left, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
				if requests.Add(1) > 1 && req.FormValue("country") == "GB" {
					fmt.Fprint(w, `{"web":{"results":[{"title":"T"}]}}`)
					return
				}
				w.Header().Set("X-RateLimit-Limit", c.limit)
				w.Header().Set("X-RateLimit-Remaining", c.left)
				w.Header().Set("X-RateLimit-Reset", "1, 1419704")
				w.WriteHeader(http.StatusTooManyRequests)
			})
			r.run.Agent.Tools.Web.Search = config.WebSearch{Enabled: true, APIKey: "KEY", BaseURL: "http://search.test", MaxResults: 5}
			if r.expect(t, "web_search", `{"query":"a","country":"uk"}`, c.want); requests.Load() != c.requests {
				t.Errorf("%d requests", requests.Load())
			}
		})
	}
}

func TestSearXNGsAnswersAreTakenForWhatTheyAre(t *testing.T) {
	for answer, want := range map[string]string{
		`{"results":[],"unresponsive_engines":[]}`:                                       "Nothing was found",
		`{"results":[],"unresponsive_engines":[["google","CAPTCHA"]]}`:                   "engines failed (google: CAPTCHA)",
		`{"results":[{"title":"vector<int>"}],"unresponsive_engines":[["a","timeout"]]}`: "1. vector<int>",
		`{"status":"ok"}`: "no list of results",
	} {
		r := newRig(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })
		r.run.Agent.Tools.Web.Search = config.WebSearch{Enabled: true, BaseURL: "http://search.test", MaxResults: 5}
		r.expect(t, "web_search", `{"query":"a"}`, want)
	}
}
