package cli

import (
	"context"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/tinybert"
)

// withEmptyHub points the home at a hub that has no models, and returns the count of its requests.
func (n emptyHome) withEmptyHub() *atomic.Int32 {
	var requests atomic.Int32
	n.env["HF_ENDPOINT"] = check.Serve(n.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	})).URL
	return &requests
}

func TestAnEmbeddingModelFromAFolderIsUsedUntilItIsRemoved(t *testing.T) {
	n := newEmptyHome(t)
	requests := n.withEmptyHub()
	n.env["ANTHROPIC_API_KEY"] = apptest.Key
	check.WriteFile(t, filepath.Join(n.state, "workspace", "MEMORY.md"), "The car is on level 3.\n")
	check.Contains(t, n.run(exitUsage, "memory setup"), "--yes")
	check.Contains(t, n.run(exitUsage, "memory setup --yes --model klingon"), "english or multilingual")
	check.Contains(t, n.run(exitUsage, "memory setup --remove --model english"), "only one of")
	check.Contains(t, n.run(0, "memory search vehicle"), "No matches")

	folder := tinybert.Write(t, 0, "car vehicle").Dir
	check.Contains(t, n.run(0, "memory setup --from "+folder), "by meaning", "passages: 1, embedded: 1")
	check.Contains(t, n.run(0, "memory setup --yes --json"), `"localModel": true`)
	check.Equal(t, requests.Load(), 0)
	check.Contains(t, n.run(exitFailed, "memory setup --yes --model english"), "HTTP 404")
	check.Contains(t, n.run(0, "doctor"), "by keywords and by meaning")

	archive := filepath.Join(t.TempDir(), "backup.zip")
	check.Contains(t, n.run(0, "backup "+archive), "the embedding model")
	check.Omits(t, check.ReadFile(t, archive), "model.safetensors")
	n.run(0, "restore "+archive)
	check.Contains(t, n.run(0, "memory search vehicle"), "The car is on level 3")

	check.Omits(t, n.run(0, "memory setup --remove"), "by meaning")
	check.Contains(t, n.run(0, "memory search vehicle"), "No matches")
	check.Contains(t, n.run(0, "doctor"), "`chela memory setup` adds")
}

func TestSetUpDownloadsAnEmbeddingModelOnlyIfTheUserAgrees(t *testing.T) {
	n := newEmptyHome(t)
	requests := n.withEmptyHub()
	withMemory := func(o *onboarding, ctx context.Context) error {
		o.skipMemory = false
		if err := interviewed(o, ctx); err != nil {
			return err
		}
		return o.downloadMemoryModel(ctx, true)
	}
	check.Contains(t, n.answer(0, withMemory, "", apptest.Key, "", "", "", ""), "Download one? [y/N]")
	check.Equal(t, requests.Load(), 0)
	check.Contains(t, n.answer(exitFailed, withMemory, "", "", "y", "2"), "91 MB, for English", "480 MB")
	check.Equal(t, requests.Load(), 1)
	check.Contains(t, n.run(exitFailed, "onboard --non-interactive --memory-model english"), "the settings are saved", "memory setup --model english")
	n.run(0, "memory setup --from "+tinybert.Write(t, 0, "car").Dir)
	check.Omits(t, n.answer(0, withMemory, "", ""), "Download one")
}
