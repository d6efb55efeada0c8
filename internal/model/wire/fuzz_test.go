package wire

import (
	"encoding/json"
	"net/http"
	"testing"
)

func FuzzClassify(f *testing.F) {
	f.Add(uint16(400), "1e99", `{"error": {"message": "prompt is too long: 9,000 tokens > 5; try again in 1.5s", "n_ctx": -1}}`)
	f.Add(uint16(0), "Wed, 21 Oct 2015 07:28:00 GMT", "<html><style>a</style>Bad Gateway")
	f.Fuzz(func(t *testing.T, status uint16, retryAfter, body string) {
		e := Classify(int(status%600), http.Header{"Retry-After": {retryAfter}}, body)
		if e.Kind == "" || e.RetryAfter < 0 || e.PromptTokens < 0 || e.Window < 0 {
			t.Errorf("%+v", e)
		}
	})
}

func FuzzCallArguments(f *testing.F) {
	f.Add(`"{\"a\": \"\\ud800\"}"`, false)
	f.Add(`{"a": [1`, true)
	f.Fuzz(func(t *testing.T, text string, cut bool) {
		if arguments, malformed := parseArguments(text, cut); !json.Valid(arguments) || arguments[0] != '{' || malformed != "" && len(arguments) > 2 {
			t.Errorf("%s, %q", arguments, malformed)
		}
	})
}
