package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"chela/internal/base/texts"
)

// masker hides secrets in what their host answers. In a body it overwrites them with as many asterisks, so that
// lengths and binary formats stay valid.
type masker struct {
	secrets   []Secret
	spellings [][]byte // longest first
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
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	m := &masker{secrets: secrets}
	for _, spelling := range slices.Compact(all) {
		if spelling != "" {
			m.spellings = append(m.spellings, []byte(spelling))
		}
	}
	return m
}

// spellings returns the ways in which a server is likely to repeat a value.
func spellings(value string) []string {
	unquote := func(quoted []byte, _ error) string { return string(quoted[1 : len(quoted)-1]) } // a string always encodes
	inJSON := unquote(texts.JSON(value))
	all := []string{
		value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), unquote(json.Marshal(value)), html.EscapeString(value),
		url.QueryEscape(value), url.PathEscape(value), hex.EncodeToString([]byte(value)),
	}
	// In base64 the spelling depends on how many bytes come before the value. The characters at each end also
	// depend on its neighbours, so they are left out.
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, before), value...))
			all = append(all, encoded[(before*8+5)/6:max((before+len(value))*8/6, (before*8+5)/6)])
		}
	}
	return all
}

// overwrite masks every spelling in data.
func (m *masker) overwrite(data []byte) {
	for _, spelling := range m.spellings {
		for rest := data; ; {
			at := bytes.Index(rest, spelling)
			if at < 0 {
				break
			}
			for i := range spelling {
				rest[at+i] = '*'
			}
			rest = rest[at+len(spelling):]
		}
	}
}

// undecided returns the length of the longest end of data that more data could turn into a spelling.
func (m *masker) undecided(data []byte) (longest int) {
	for _, spelling := range m.spellings {
		for n := min(len(spelling)-1, len(data)); n > longest; n-- {
			if data[len(data)-n] == spelling[0] && bytes.HasSuffix(data, spelling[:n]) {
				longest = n
			}
		}
	}
	return longest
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
	return &maskedReader{masker: m, source: source, buffer: make([]byte, 32<<10+len(m.spellings[0]))}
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
		if r.overwrite(r.buffer[:r.end]); r.err != io.EOF {
			r.ready -= r.undecided(r.buffer[:r.end])
		}
	}
	n := copy(b, r.buffer[r.next:r.ready])
	r.next += n
	return n, nil
}

// maskedSocket masks the messages that a WebSocket server sends. It reads each message whole, since a secret may
// lie across two of its frames.
type maskedSocket struct {
	io.ReadWriteCloser
	masker *masker
	frames *bufio.Reader
	out    bytes.Buffer

	message bytes.Buffer // the frames so far of an unfinished message
	opcode  byte         // that message's
}

const maxSocketMessage = 32 << 20

func (s *maskedSocket) Read(b []byte) (int, error) {
	for s.out.Len() == 0 {
		if err := s.readFrame(); err != nil {
			return 0, err
		}
	}
	return s.out.Read(b)
}

// readFrame reads one frame, as RFC 6455 lays it out. If that ends a message, it puts the message in s.out as one frame.
func (s *maskedSocket) readFrame() error {
	const final, reserved, control, masked = 0x80, 0x70, 0x08, 0x80
	var head [2]byte
	if _, err := io.ReadFull(s.frames, head[:]); err != nil {
		return err
	}
	length := uint64(head[1] &^ masked)
	if size := map[uint64]int{126: 2, 127: 8}[length]; size > 0 {
		var extended [8]byte
		if _, err := io.ReadFull(s.frames, extended[8-size:]); err != nil {
			return err
		}
		length = binary.BigEndian.Uint64(extended[:])
	}
	if head[0]&reserved != 0 || head[1]&masked != 0 || length > uint64(maxSocketMessage-s.message.Len()) {
		return errors.New("a WebSocket message cannot be checked for secrets")
	}
	payload, opcode := &s.message, head[0]&0x0f
	switch {
	case opcode&control != 0:
		payload = &bytes.Buffer{}
	case opcode != 0:
		s.opcode = opcode
	default:
		opcode = s.opcode
	}
	if _, err := io.CopyN(payload, s.frames, int64(length)); err != nil || head[0]&final == 0 {
		return err
	}
	s.masker.overwrite(payload.Bytes())
	switch n := payload.Len(); {
	case n < 126:
		s.out.Write([]byte{final | opcode, byte(n)})
	case n < 1<<16:
		s.out.Write(binary.BigEndian.AppendUint16([]byte{final | opcode, 126}, uint16(n)))
	default:
		s.out.Write(binary.BigEndian.AppendUint64([]byte{final | opcode, 127}, uint64(n)))
	}
	_, err := payload.WriteTo(&s.out)
	return err
}
