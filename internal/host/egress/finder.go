package egress

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"

	"chela/internal/base/texts"
)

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

// finder finds many spellings in one pass. It looks at only four bytes in every step, and compares a spelling only
// where those are one of its first pieces. The step is short enough for every occurrence to hold such a piece.
type finder struct {
	spellings     [][]byte
	longest, step int
	likely        [1 << 12]bool // by the hash of a piece
	pieces        map[uint32][]piece
}

// piece is the four bytes at an offset of a spelling.
type piece struct {
	spelling []byte
	offset   int
}

const pieceBytes = 4

func hashPiece(word uint32) uint32 { return word * 2654435761 >> 20 }

func newFinder(spellings []string) *finder {
	f := &finder{step: 16, pieces: map[uint32][]piece{}}
	slices.Sort(spellings)
	for _, spelling := range slices.Compact(spellings) {
		if len(spelling) >= pieceBytes {
			f.spellings = append(f.spellings, []byte(spelling))
			f.longest, f.step = max(f.longest, len(spelling)), min(f.step, len(spelling)-pieceBytes+1)
		}
	}
	for _, spelling := range f.spellings {
		for offset := range f.step {
			word := binary.LittleEndian.Uint32(spelling[offset:])
			f.likely[hashPiece(word)], f.pieces[word] = true, append(f.pieces[word], piece{spelling, offset})
		}
	}
	return f
}

// overwrite fills every spelling in data with asterisks.
func (f *finder) overwrite(data []byte) {
	var found [][]byte // overwritten last, since they may overlap
	for at := 0; at+pieceBytes <= len(data); at += f.step {
		word := binary.LittleEndian.Uint32(data[at:])
		if !f.likely[hashPiece(word)] {
			continue
		}
		for _, p := range f.pieces[word] {
			if start := at - p.offset; start >= 0 && bytes.HasPrefix(data[start:], p.spelling) {
				found = append(found, data[start:start+len(p.spelling)])
			}
		}
	}
	for _, span := range found {
		for i := range span {
			span[i] = '*'
		}
	}
}

// undecided returns the length of the longest end of data that more data could turn into a spelling.
func (f *finder) undecided(data []byte) (longest int) {
	for _, spelling := range f.spellings {
		for n := min(len(spelling)-1, len(data)); n > longest; n-- {
			if data[len(data)-n] == spelling[0] && bytes.HasSuffix(data, spelling[:n]) {
				longest = n
			}
		}
	}
	return longest
}
