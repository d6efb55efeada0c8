package document

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"chela/internal/base/isolate"
	"chela/internal/core/document/excerpt"
	"chela/internal/core/document/pdf"
)

// PDFium is WebAssembly. Compiling it takes seconds, and the result is then cached on disk. Until that is done an
// interpreter reads the pages, which starts at once but is some fifty times slower.

const (
	cachePrefix = "pdfium-"
	readyFile   = "ready"
	interpret   = "interpret"
)

var (
	pdfJob = isolate.Job{Name: "chela-convert-pdf", Load: func(folder string, args []string) (func([]byte) ([]byte, error), error) {
		library, err := pdf.Load(folder, args[1] == interpret)
		if err != nil && folder != "" { // the cache is damaged, and the next call will replace it
			_ = os.RemoveAll(folder)
			library, err = pdf.Load("", false)
		}
		return func(data []byte) ([]byte, error) {
			output, err := convert(args[0], func(w *excerpt.Writer) error { return library.Read(w, data) })
			if errors.Is(err, pdf.ErrNeedsCompiler) {
				return nil, nil
			}
			return output, err
		}, err
	}}
	compileJob = isolate.Job{Name: "chela-compile-pdfium", Unconfined: true, Convert: func(_ []byte, args []string) ([]byte, error) {
		if _, err := pdf.Load(args[0], false); err != nil {
			return nil, err
		}
		return nil, os.WriteFile(filepath.Join(args[0], readyFile), nil, 0o600)
	}}
	compiling singleflight.Group
)

func (r Reader) readPDF(ctx context.Context, data []byte, request string) ([]byte, error) {
	compiled := limits
	if compiled.Folder = r.cacheFolder(); !isReady(compiled.Folder) {
		brief := limits
		brief.CPU = 6 * time.Second
		output, err := pdfJob.Run(ctx, queue, brief, data, request, interpret)
		if err != nil && !errors.Is(err, isolate.ErrLimit) {
			return nil, err
		}
		done := compile(compiled.Folder)
		if len(output) > 0 {
			return output, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if !isReady(compiled.Folder) {
			compiled.Folder = "" // as on a full disk; the child then compiles for itself
		}
	}
	return pdfJob.Run(ctx, queue, compiled, data, request, "")
}

// compile fills the cache, and removes those of other versions. It goes on when the call that started it has returned,
// and ends with this process at the latest.
func compile(folder string) <-chan singleflight.Result {
	return compiling.DoChan(folder, func() (any, error) {
		if folder == "" || isReady(folder) {
			return nil, nil
		}
		entries, _ := os.ReadDir(filepath.Dir(folder)) // it may not exist yet
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, cachePrefix) && name != filepath.Base(folder) {
				_ = os.RemoveAll(filepath.Join(filepath.Dir(folder), name))
			}
		}
		return compileJob.Run(context.Background(), make(isolate.Queue, 1), limits, nil, folder)
	})
}

func isReady(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, readyFile))
	return folder != "" && err == nil
}

// cacheFolder names the folder after the versions of PDFium and its compiler, so that it outlasts other upgrades.
func (r Reader) cacheFolder() string {
	if r.CacheDir == "" {
		return ""
	}
	versions := runtime.GOARCH
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.HasSuffix(module.Path, "/go-pdfium") || strings.HasSuffix(module.Path, "/wazero") {
				versions += module.Version
			}
		}
	}
	sum := sha256.Sum256([]byte(versions))
	return filepath.Join(r.CacheDir, fmt.Sprintf("%s%x", cachePrefix, sum[:4]))
}
