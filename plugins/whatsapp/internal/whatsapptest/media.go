package whatsapptest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"go.mau.fi/util/random"
	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/util/cbcutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
)

const mediaAuth = "media-auth-token"

func hash(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	sealed, err := io.ReadAll(r.Body)
	if err != nil || r.FormValue("auth") != mediaAuth || r.PathValue("hash") != base64.URLEncoding.EncodeToString(hash(sealed)) {
		http.Error(w, "wrong token or hash", http.StatusBadRequest)
		return
	}
	path := s.keep(sealed)
	_ = json.NewEncoder(w).Encode(map[string]string{"url": s.http.URL + path, "direct_path": path})
}

func (s *Server) keep(sealed []byte) (path string) {
	path = "/v/" + random.String(12) + ".enc"
	s.update(func() { s.files[path] = sealed })
	return path + "?ccb=11-4"
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	sealed := locked(s, func() []byte { return s.files[r.URL.Path] })
	if sealed == nil {
		w.WriteHeader(http.StatusGone)
	}
	_, _ = w.Write(sealed)
}

// ExpireFiles deletes all files, as WhatsApp does after some weeks.
func (s *Server) ExpireFiles() { s.update(func() { clear(s.files) }) }

// sealFile encrypts a file as a phone does.
func sealFile(data, key []byte, kind whatsmeow.MediaType) []byte {
	expanded := hkdfutil.SHA256(key, nil, []byte(kind), 112)
	body := must(cbcutil.Encrypt(expanded[16:48], expanded[:16], slices.Clone(data)))
	mac := hmac.New(sha256.New, expanded[48:80])
	mac.Write(slices.Concat(expanded[:16], body))
	return append(body, mac.Sum(nil)[:10]...)
}

// openFile returns the file that a message points to, after all the checks that a phone makes.
func (s *Server) openFile(m interface {
	whatsmeow.DownloadableMessage
	GetFileLength() uint64
	GetMimetype() string
}) []byte {
	path, _, _ := strings.Cut(m.GetDirectPath(), "?")
	sealed, kind := s.files[path], whatsmeow.GetMediaType(m)
	expanded := hkdfutil.SHA256(m.GetMediaKey(), nil, []byte(kind), 112)
	data := must(cbcutil.Decrypt(expanded[16:48], expanded[:16], slices.Clone(sealed[:len(sealed)-10])))
	require(bytes.Equal(sealFile(data, m.GetMediaKey(), kind), sealed), "a file has its MAC")
	require(bytes.Equal(hash(sealed), m.GetFileEncSHA256()) && bytes.Equal(hash(data), m.GetFileSHA256()), "a message has its file's hashes")
	require(uint64(len(data)) == m.GetFileLength() && m.GetMimetype() != "", "a message has its file's length and type")
	return data
}

// File uploads a file, and returns a message that shows it: a picture, a voice note or a document. name is for a document.
func (s *Server) File(kind whatsmeow.MediaType, name, caption string, data []byte) *waE2E.Message {
	key := random.Bytes(32)
	sealed := sealFile(data, key, kind)
	path, length := s.keep(sealed), uint64(len(data))
	switch kind {
	case whatsmeow.MediaImage:
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{
			DirectPath: &path, MediaKey: key, FileSHA256: hash(data), FileEncSHA256: hash(sealed), FileLength: &length, Mimetype: new("image/jpeg"), Caption: &caption,
		}}
	case whatsmeow.MediaAudio:
		return &waE2E.Message{AudioMessage: &waE2E.AudioMessage{
			DirectPath: &path, MediaKey: key, FileSHA256: hash(data), FileEncSHA256: hash(sealed), FileLength: &length, Mimetype: new("audio/ogg; codecs=opus"), PTT: new(true),
		}}
	default:
		return &waE2E.Message{DocumentWithCaptionMessage: &waE2E.FutureProofMessage{Message: &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
			DirectPath: &path, MediaKey: key, FileSHA256: hash(data), FileEncSHA256: hash(sealed), FileLength: &length, FileName: &name, Caption: &caption,
		}}}}
	}
}
