// Package web serves the web app: the files in static, which are plain ES modules with no build step.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed static
var files embed.FS

// Prefix is the path under which the page asks for its scripts and styles.
const Prefix = "/app/"

// policy lets the page run its own files and talk to its own gateway, and nothing else. Trusted
// Types make every assignment of a string as HTML fail, since the one policy only names the service worker's script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; " +
	"manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"

// contentType does not ask the system, whose table on Windows may call a script plain text.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".html":
		return "text/html; charset=utf-8"
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".txt":
		return "text/plain; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	case ".png":
		return "image/png"
	case ".json":
		return "application/manifest+json"
	}
	return ""
}

// build is a digest of all the files. A page compares its own with the gateway's to learn of an upgrade.
var build = sync.OnceValue(func() []byte {
	sum := sha256.New()
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error { // Embedded files can always be read.
		data, _ := files.ReadFile(name)
		sum.Write(data)
		return nil
	})
	return hex.AppendEncode(nil, sum.Sum(nil)[:12])
})

func read(name string) ([]byte, error) {
	if name == "build.txt" {
		return build(), nil
	}
	data, err := files.ReadFile("static/" + name)
	if name == "index.html" {
		data = bytes.Replace(data, []byte("{{build}}"), build(), 1)
	}
	return data, err
}

// Serve answers a request for "/" with the page, and one under Prefix with that file.
func Serve(w http.ResponseWriter, r *http.Request) {
	name, isAsset := strings.CutPrefix(r.URL.Path, Prefix)
	if !isAsset {
		name = "index.html"
	}
	data, err := read(name)
	if err != nil || contentType(name) == "" {
		http.NotFound(w, r)
		return
	}
	digest, header := sha256.Sum256(data), w.Header()
	header.Set("Content-Type", contentType(name))
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache") // asked for again each time, so an upgrade never mixes two versions
	header.Set("ETag", fmt.Sprintf(`"%x"`, digest[:12]))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
