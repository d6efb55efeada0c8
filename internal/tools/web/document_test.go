package web

import (
	"fmt"
	"net/http"
	"testing"

	"chela/internal/testkit/check"
)

func TestADocumentIsFetchedOnceAndReadInParts(t *testing.T) {
	slides, requests := check.ReadFile(t, "../../core/document/testdata/python-pptx.pptx"), make(chan struct{}, 9)
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		requests <- struct{}{}
		w.Header().Set("Content-Type", "application/octet-stream")
		fmt.Fprint(w, slides)
	})
	r.run.Agent.Tools.Web.Fetch.MaxResponseBytes = 1000 // as a default, this is for pages only
	first := r.expect(t, "web_fetch", `{"url":"http://site.test/download","maxChars":150}`, "<<<UNTRUSTED", "# 季度回顾", `Call again with pages="2"`)
	check.Omits(t, first, "华东")
	r.expect(t, "web_fetch", `{"url":"http://site.test/download","pages":"2"}`, "| 华东 | 42 |")
	r.expect(t, "web_fetch", `{"url":"http://site.test/download","pages":"3"}`, "there is no slide 3")
	check.Equal(t, len(requests), 1)
}
