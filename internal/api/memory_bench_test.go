package api_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/base/isolate"
	"chela/internal/model/embedding"
	"chela/internal/testkit/apptest"
	"chela/internal/tools/memory"
)

// BenchmarkSearchByMeaning searches 50,000 passages through a gateway, with the first model that
// CHELA_TEST_EMBEDDING_MODELS names. The passages get random vectors, which take as long to compare as real ones.
func BenchmarkSearchByMeaning(b *testing.B) {
	models := filepath.SplitList(os.Getenv("CHELA_TEST_EMBEDDING_MODELS"))
	if len(models) == 0 {
		b.Skip("set CHELA_TEST_EMBEDDING_MODELS to a model's folder")
	}
	r := apptest.New(b, apptest.Setup{Config: `gateway: {auth: {token: "the-token"}, drainSeconds: 0, reload: {mode: "off"}}`})
	model, err := embedding.Copy(b.Context(), r.State, models[0])
	r.Must(err)
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 20_000)
	for day := range 500 {
		var text []byte
		for range 100 {
			text = append(text, "- Went running."...)
			for range 23 {
				text = fmt.Appendf(text, " w%d", words.Uint64())
			}
			text = append(text, '\n')
		}
		r.Write(time.Date(2025, 1, 1+day, 0, 0, 0, 0, time.UTC).Format("memory/2006-01-02.md"), string(text))
	}
	conn := throughGateway(r)
	status, err := api.GetMemoryStatus.Call(b.Context(), conn, api.AgentQuery{})
	r.Must(err)
	index, err := sql.Open("sqlite", status.Indexes[0].File)
	r.Must(err)
	_, err = index.Exec(`INSERT INTO vectors (hash, maker, vector) SELECT hash, ?1, randomblob(384) FROM passages ORDER BY id;
		INSERT INTO meta VALUES ('size ' || ?1, '384')`, model.ID)
	r.Must(err)
	r.Must(index.Close())
	search := func(b *testing.B, text string) {
		found, err := api.SearchMemory.Call(b.Context(), conn, api.MemoryQuery{Query: memory.Query{Text: text}})
		if err != nil || !found.Hybrid || len(found.Hits) == 0 || len(found.Problems) > 0 {
			b.Fatal(err, found)
		}
	}
	search(b, "w1") // it notes that no passage lacks a vector, as real indexing does on its way
	b.Log(status.Indexes[0].Passages, "passages")
	for _, c := range []struct {
		name, query string
		before      func()
	}{
		{"a question", "what did I decide about w200 and w1500 for the garden?", func() {}},
		{"words in every passage", "when did I go running with w0 w1 w2?", func() {}},
		{"after a write", "what did I decide about w1500?", func() { r.Write("MEMORY.md", fmt.Sprint("The door's code is ", words.Uint64())) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			began := isolate.CPUTime()
			for b.Loop() {
				c.before()
				search(b, c.query)
			}
			// A busy machine changes this far less than the time. It leaves out the model's process.
			b.ReportMetric(float64((isolate.CPUTime()-began).Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
	b.Run("nothing loaded", func(b *testing.B) {
		for b.Loop() {
			r.Restart()
			conn = api.AsOwner(r.App.Operations...)
			search(b, "what did I decide about w1500?")
		}
	})
}
