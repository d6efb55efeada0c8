// Package web serves the web app: the files in static, which are plain ES modules with no build step.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed static
var files embed.FS

// Prefix is the path under which the page asks for its scripts and styles.
const Prefix = "/app/"

// policy lets the page run its own files and talk to its own gateway, and nothing else. Trusted
// Types with no policy make every assignment of a string as HTML fail.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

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
	}
	return ""
}

// Serve answers a request for "/" with the page, and one under Prefix with that file.
func Serve(w http.ResponseWriter, r *http.Request) {
	name, isAsset := strings.CutPrefix(r.URL.Path, Prefix)
	if !isAsset {
		name = "index.html"
	}
	data, err := files.ReadFile("static/" + name)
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
