// Package pdf reads the pages of a PDF with PDFium, and lays their text out as lines and tables.
package pdf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/klippa-app/go-pdfium"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"chela/internal/base/isolate"
	"chela/internal/base/texts"
	"chela/internal/core/document/excerpt"
)

// ErrNeedsCompiler says that a page must be drawn, which would take the interpreter too long.
var ErrNeedsCompiler = errors.New("drawing a page needs the compiled library")

const (
	// The interpreter starts no further page of a long selection this long after it began to load. That is time on
	// the clock, so that a busy machine gives fewer pages and no longer wait.
	interpreterTime = 800 * time.Millisecond
	longSelection   = 20 // pages
	// A call starts no further page after this much processor time, so that slow pages end in a way to read on and not in an error.
	compiledTime = 15 * time.Second
)

// Library is a running PDFium. It is meant for a process that reads one document and exits, so it frees nothing.
type Library struct {
	pdfium      pdfium.Pdfium
	interpreted bool
	began       time.Time
}

// Load starts PDFium with no access to files. Unless it is to be interpreted, it is compiled, or taken from cacheDir
// if that is set and has it.
func Load(cacheDir string, interpreted bool) (*Library, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // nearly all that loading allocates stays in use
	config, began := wazero.NewRuntimeConfig(), time.Now()
	if interpreted {
		config = wazero.NewRuntimeConfigInterpreter()
	} else if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(cache)
	}
	pool, err := webassembly.Init(webassembly.Config{
		Context:  experimental.WithCompilationWorkers(context.Background(), min(runtime.GOMAXPROCS(0), 4)),
		MaxTotal: 1, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		RuntimeConfig: config.WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling),
	})
	if err != nil {
		return nil, err
	}
	instance, err := pool.GetInstance(time.Minute)
	return &Library{instance, interpreted, began}, err
}

// Read writes the selected pages.
func (l *Library) Read(w *excerpt.Writer, data []byte) error {
	opened, err := l.pdfium.OpenDocument(&requests.OpenDocument{File: &data})
	switch {
	case errors.Is(err, pdfiumerrors.ErrPassword):
		return errors.New("it is locked with a password; save a copy without one")
	case errors.Is(err, pdfiumerrors.ErrSecurity):
		return errors.New("it is locked with a certificate or a rights-management system; save a copy without that")
	case err != nil:
		return errDamaged
	}
	count, err := l.pdfium.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil || count.PageCount <= 0 {
		return errDamaged
	}
	pages, err := w.SelectPages(count.PageCount, "page")
	if err != nil {
		return err
	}
	w.Title("[PDF, %s]", texts.Count(count.PageCount, "page"))
	doc, hurried := &document{Library: l, ref: opened.Document}, l.interpreted && len(pages) > longSelection
	for i, number := range pages {
		if w.Started() && (hurried && time.Since(l.began) > interpreterTime || isolate.CPUTime() > compiledTime) {
			w.Stop(pages[i:].Resume(0))
			break
		}
		section, err := doc.section(number, w.Pictures, len(pages) == 1 && w.Pages != "")
		if errors.Is(err, ErrNeedsCompiler) {
			return err
		} else if err != nil {
			section.Lines = []string{"[This page is damaged and cannot be read.]"}
		}
		section.Heading, section.Resume = fmt.Sprintf("[Page %d]", number), pages[i:].Resume
		if !w.Add(section) {
			break
		}
	}
	return nil
}

var errDamaged = errors.New("it is a damaged or incomplete PDF; get a new copy")

// must ends the reading of a page if a call into PDFium failed. document.section recovers.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}
