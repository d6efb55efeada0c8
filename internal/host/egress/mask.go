package egress

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// masker hides secrets in what their host answers. In a body it overwrites them with as many asterisks, so that
// lengths and binary formats stay valid.
type masker struct {
	secrets []Secret
	*finder
}

// newMasker returns the masker for a request whose placeholders have been replaced.
func newMasker(secrets []Secret, req *http.Request) *masker {
	var all []string
	for _, s := range secrets {
		all = append(all, spellings(s.Value)...)
	}
	if user, password, ok := req.BasicAuth(); ok && slices.ContainsFunc(secrets, func(s Secret) bool { return strings.Contains(user+":"+password, s.Value) }) {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	return &masker{secrets, newFinder(all)}
}

// text masks a header or a message. A value becomes its placeholder again, so that a link to the next page works.
func (m *masker) text(text string) string {
	for _, s := range m.secrets {
		text = strings.NewReplacer(s.Value, s.Placeholder(), url.QueryEscape(s.Value), s.Placeholder()).Replace(text)
	}
	data := []byte(text)
	m.overwrite(data)
	return string(data)
}

func (m *masker) header(h http.Header) {
	for name, values := range h {
		for i := range values {
			values[i] = m.text(values[i])
		}
		if slices.ContainsFunc(m.secrets, func(s Secret) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(s.Value)) }) {
			delete(h, name)
		}
	}
}

// wrap returns a sender whose answers are masked. used says whether the request carries a secret.
func (m *masker) wrap(send sender, used bool) sender {
	return func(req *http.Request) (*http.Response, error) {
		// Ask only for forms that can be read here.
		accepted := "identity"
		if strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
			accepted = "gzip"
		}
		req.Header.Set("Accept-Encoding", accepted)
		req.Header.Del("Sec-Websocket-Extensions")
		req = req.WithContext(untraced{req.Context()})
		answer, err := send(req)
		if err == nil && used && isPartOfSmallBody(answer) {
			// An echo that is read a few bytes at a time could not be masked. A server may ignore Range, so the
			// client has to accept the whole.
			_ = answer.Body.Close()
			if req.Method != http.MethodGet || req.ContentLength != 0 {
				return nil, errors.New("a part of an answer cannot be checked for secrets; ask for all of it")
			}
			req = req.Clone(req.Context())
			req.Header.Del("Range")
			answer, err = send(req)
		}
		if err == nil {
			if err = m.answer(answer); err != nil {
				_ = answer.Body.Close()
			}
		}
		if err != nil {
			return nil, errors.New(m.text(err.Error())) // the error may quote a malformed answer
		}
		return answer, nil
	}
}

// untraced hides a request's trace, through which ReverseProxy would pass on 1xx answers unmasked.
type untraced struct{ context.Context }

func (c untraced) Value(key any) any {
	value := c.Context.Value(key)
	if _, isTrace := value.(*httptrace.ClientTrace); isTrace {
		return nil
	}
	return value
}

func isPartOfSmallBody(answer *http.Response) bool {
	_, total, _ := strings.Cut(answer.Header.Get("Content-Range"), "/")
	size, _ := strconv.ParseInt(total, 10, 64) // an unknown size counts as small
	return answer.StatusCode == http.StatusPartialContent && size < 1<<20
}

func (m *masker) answer(answer *http.Response) error {
	m.header(answer.Header)
	m.header(answer.Trailer)
	answer.Status = m.text(answer.Status)
	if socket, ok := answer.Body.(io.ReadWriteCloser); ok && answer.StatusCode == http.StatusSwitchingProtocols {
		answer.Body = &maskedSocket{ReadWriteCloser: socket, masker: m, frames: bufio.NewReader(socket)}
		return nil
	}
	var body io.Reader = answer.Body
	encoding := strings.ToLower(strings.Join(answer.Header.Values("Content-Encoding"), ","))
	if encoding != "" && encoding != "identity" && answer.ContentLength != 0 && answer.Request.Method != http.MethodHead &&
		answer.StatusCode != http.StatusNotModified {
		var err error
		switch encoding {
		case "gzip", "x-gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = zlib.NewReader(body)
		default:
			err = errors.ErrUnsupported
		}
		if err != nil {
			return fmt.Errorf("its answer is encoded as %.40q, and cannot be checked for secrets: %w", encoding, err)
		}
		answer.Header.Del("Content-Encoding")
		answer.Header.Del("Content-Length")
		answer.ContentLength = -1
	}
	answer.Body = maskedBody{m.reader(body), answer.Body, func() { m.header(answer.Trailer) }}
	return nil
}

// maskedBody is a masked body. Its trailers are known, and masked, once it is closed.
type maskedBody struct {
	io.Reader
	body   io.Closer
	closed func()
}

func (b maskedBody) Close() error {
	defer b.closed()
	return b.body.Close()
}

// maskedReader masks a stream. It holds back only bytes that could be the start of a secret, so events and lines
// arrive without delay.
type maskedReader struct {
	*masker
	source io.Reader
	buffer []byte
	// buffer[next:ready] is masked and not yet read, and buffer[ready:end] is held back.
	next, ready, end int
	err              error
}

func (m *masker) reader(source io.Reader) *maskedReader {
	return &maskedReader{masker: m, source: source, buffer: make([]byte, 32<<10+m.longest)}
}

func (r *maskedReader) Read(b []byte) (int, error) {
	for r.next == r.ready {
		if r.err != nil {
			return 0, r.err
		}
		held := copy(r.buffer, r.buffer[r.ready:r.end])
		var n int
		n, r.err = r.source.Read(r.buffer[held:])
		r.next, r.ready, r.end = 0, held+n, held+n
		if r.overwrite(r.buffer[:r.end]); !errors.Is(r.err, io.EOF) {
			r.ready -= r.undecided(r.buffer[:r.end])
		}
	}
	n := copy(b, r.buffer[r.next:r.ready])
	r.next += n
	return n, nil
}
