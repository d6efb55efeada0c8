package gateway

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"mime"
	"net/http"
	"slices"
	"sync"
	"time"

	"chela/internal/api"
	"chela/internal/base/secret"
	"chela/internal/core/picture"
)

// A browser cannot add a header to a download or to a picture's request. So the web app asks for a link, and is also
// given a pass, which it puts in a cookie. Neither is of use alone: an address ends up in logs and in the list of
// downloads, and a cookie is sent to every port of a host.
const (
	linkTTL  = 10 * time.Minute
	maxLinks = 1000
)

// fileLink is a file that a client has asked for.
type fileLink struct {
	file      api.FileQuery
	presented string // The link works only while the client's credential does.
	expires   time.Time
}

type fileLinks struct {
	mu   sync.Mutex
	byID map[string]fileLink
}

// add keeps a link and returns its id. It drops the oldest if there are too many.
func (l *fileLinks) add(link fileLink) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byID == nil {
		l.byID = map[string]fileLink{}
	}
	if len(l.byID) >= maxLinks {
		delete(l.byID, slices.MinFunc(slices.Collect(maps.Keys(l.byID)), func(a, b string) int { return l.byID[a].expires.Compare(l.byID[b].expires) }))
	}
	id := rand.Text()
	l.byID[id] = link
	return id
}

func (l *fileLinks) find(id string) (link fileLink, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	link = l.byID[id]
	return link, time.Now().Before(link.expires)
}

// passOf returns the pass of the client with a credential. It says nothing about the credential.
func (s *Server) passOf(presented string) string {
	mac := hmac.New(sha256.New, []byte(s.localKey))
	mac.Write([]byte(presented))
	return hex.EncodeToString(mac.Sum(nil))
}

func linkToFile(r *request, file api.FileQuery) (any, error) {
	if err := r.app.Files.Check(file); err != nil {
		return nil, err
	}
	id := r.server.links.add(fileLink{file, r.conn.presented, time.Now().Add(linkTTL)})
	return object{"address": "files/" + id, "pass": r.server.passOf(r.conn.presented), "seconds": linkTTL.Seconds()}, nil
}

// serveFile sends a linked file as an attachment. Only a picture gets a media type of its own, which is taken from its
// bytes, so no file can become a page of the app's origin.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	link, ok := s.links.find(r.PathValue("id"))
	pass := s.passOf(link.presented)
	if !ok || !slices.ContainsFunc(r.Cookies(), func(c *http.Cookie) bool { return secret.Equal(c.Value, pass) }) || !s.validCredential(link.presented) {
		writeError(w, http.StatusForbidden, "forbidden", "this link has expired, or belongs to another browser; download the file again in the web app")
		return
	}
	s.unauthenticated.untrack(netConnOf(r))
	download, err := s.app.Files.Open(link.file)
	if err != nil {
		writeError(w, http.StatusNotFound, "not_found", err.Error())
		return
	}
	defer download.Close()
	head := make([]byte, 512)
	n, _ := download.ReadAt(head, 0) // If this fails, so does the sending.
	header.Set("Content-Type", "application/octet-stream")
	if media := picture.MediaType(head[:n]); media != "" {
		header.Set("Content-Type", media)
	}
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": download.Name}))
	http.ServeContent(w, r, "", download.Modified, download)
}
