// Package embedding keeps one small embedding model in the state folder, and runs it in a child process.
package embedding

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"chela/internal/base/bert"
	"chela/internal/base/isolate"
)

// Folder is the name of the model's place in the state folder.
const Folder = "memory-model"

// currentFile names the model in use. Replacing it is what switches from one model to another.
const currentFile = "current.json"

// Model is an installed model.
type Model struct {
	Name string `json:"name"`
	// ID is made from the model's files, and names their folder. Vectors with different ids cannot be compared.
	ID  string `json:"id"`
	dir string
}

// Installed returns the model in a state folder, or the zero Model if there is none.
func Installed(state string) (Model, error) {
	var m Model
	path := filepath.Join(state, Folder, currentFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return m, err
	}
	if json.Unmarshal(data, &m) != nil || m.Name == "" || !filepath.IsLocal(m.ID) {
		return Model{}, fmt.Errorf("%s is damaged; `chela memory setup` installs the model again", path)
	}
	m.dir = filepath.Join(state, Folder, m.ID)
	if _, err := os.Stat(filepath.Join(m.dir, bert.WeightsFile)); err != nil {
		return Model{}, fmt.Errorf("%w; `chela memory setup` installs the model again", err)
	}
	return m, nil
}

// Encoder returns a vector of length 1 for each text that it is called with.
type Encoder = isolate.Client[[]string, [][]float32]

// NewEncoder returns an encoder that loads the model on its first call, and unloads it after being idle for a time.
// In the background it takes only the processor time that nothing else wants.
func (m Model) NewEncoder(idle time.Duration, background bool) *Encoder {
	return worker.NewClient(isolate.Options{Folder: m.dir, Idle: idle, Background: background})
}

var worker = isolate.Worker[[]string, [][]float32]{Name: "chela-embed", Load: load}

func init() { worker.Serve() } //nolint:gochecknoinits // Serve returns at once unless this process is the child

func load(dir string) (func([]string) [][]float32, error) {
	model, err := bert.Open(dir)
	return func(texts []string) [][]float32 {
		vectors := make([][]float32, len(texts))
		next := make(chan int, len(texts))
		for i := range texts {
			next <- i
		}
		close(next)
		var group sync.WaitGroup
		for range min(runtime.GOMAXPROCS(0), len(texts)) {
			group.Go(func() {
				for i := range next {
					vectors[i] = model.EmbedLong(texts[i])
				}
			})
		}
		group.Wait()
		return vectors
	}, err
}
