package web_test

import (
	"net/http"
	"testing"

	"chela/internal/api"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/tinybert"
	"chela/web/webtest"
)

func TestMemoryIsSearchedBetweenTwoDays(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	for _, day := range []string{"2024-01-05", "2024-02-05", "2024-03-05"} {
		r.Write("memory/"+day+".md", "Saw the dentist on "+day+".\n")
	}
	page := r.Visit("#/memory?q=dentist")
	page.See("a:text('2024-01-05.md')")
	page.Do(`await page.getByLabel("From").pressSequentially("02022024")`)
	page.Gone("a:text('2024-01-05.md')")
	page.Fill("input[type=date] >> nth=1", "2024-02-05")
	page.Gone("a:text('2024-03-05.md')")
	page.Reload()
	page.See("a:text('2024-02-05.md')")
	check.Equal(t, page.Count(".passage"), 1)
	page.Look("memory-days")
	page.Fill("input[type=date] >> nth=1", "2023-01-01")
	page.See(".notice.danger >> text=until")
}

func TestAnEmbeddingModelIsOfferedUntilThereIsOne(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	asked, fail := make(chan string, 1), make(chan struct{})
	r.Env["HF_ENDPOINT"] = check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		select {
		case asked <- req.URL.Path:
		default:
		}
		select {
		case <-fail:
			_, _ = w.Write([]byte("not the model"))
		case <-req.Context().Done():
		}
	})).URL
	r.Restart()
	page := r.Visit("#/memory")
	page.Press("Set up")
	page.Click("role=radio[name=/including Chinese.*480 MB/]")
	page.Look("embedding-offer")
	page.Do(`await page.evaluate(() => import("./app/lib/gateway.js").then(({on}) => void on("chela.memory.progress", (told) => (window.told = told))))`)
	page.Press("Download")
	page.See("text=Downloading the model")
	check.Contains(t, <-asked, "multilingual")
	close(fail)
	page.Do(`await page.waitForFunction(() => window.told?.percent === 0)`)
	page.See(".notice.danger >> text=config.json")
	page.See("role=button[name='Set up']")

	status, err := r.App.Memory.SetUp(t.Context(), api.MemorySetup{From: tinybert.Write(t, 0, "car vehicle").Dir})
	r.Must(err)
	check.Equal(t, len(status.Offers), 0, "offers once there is a model")
}
