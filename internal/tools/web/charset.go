package web

import (
	"bytes"
	"cmp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const notDecoded = "[Some bytes show as \uFFFD: the page is not in the encoding that it declares, or declares none and is not in UTF-8.]\n\n"

// decoded returns the text of a page in the encoding that its byte-order mark, its Content-Type
// header or its own start declares, and otherwise in UTF-8. The note says if some of it was lost.
func (p page) decoded(isHTML bool) (text, note string) {
	codec, _ := charset.Lookup(valueAfter(strings.ToLower(p.contentType), "charset"))
	if codec == nil {
		codec = declaredEncoding(p.body, isHTML)
	}
	data, _, _ := transform.Bytes(unicode.BOMOverride(codec.NewDecoder()), p.body) // decoders replace what they cannot read
	if text = strings.ToValidUTF8(string(data), "\uFFFD"); p.cut {
		text = strings.TrimSuffix(text, "\uFFFD") // half a character
	}
	if strings.Count(text, "\uFFFD") > bytes.Count(p.body, []byte("\uFFFD")) {
		note = notDecoded
	}
	return text, note
}

// declaredEncoding reads the encoding from an XML declaration or a meta element. charset.DetermineEncoding is not
// used, because it looks at only 1,024 bytes, which is less than many heads have, and then guesses.
func declaredEncoding(body []byte, isHTML bool) encoding.Encoding {
	label := ""
	if declaration, ok := bytes.CutPrefix(body[:min(len(body), 200)], []byte("<?xml")); ok {
		attributes, _, _ := strings.Cut(string(declaration), "?>")
		label = valueAfter(attributes, "encoding")
	}
	if isHTML {
		label = cmp.Or(metaCharset(body), label)
	}
	// Text that could be read as ASCII is not in UTF-16, whatever it says.
	if codec, name := charset.Lookup(label); codec != nil && !strings.HasPrefix(name, "utf-16") {
		return codec
	}
	return unicode.UTF8
}

func metaCharset(body []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(body))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		name, more := tokens.TagName()
		label, content, isContentType := "", "", false
		for more = more && string(name) == "meta"; more; {
			var key, value []byte
			switch key, value, more = tokens.TagAttr(); string(key) {
			case "charset":
				label = string(value)
			case "content":
				content = string(value)
			case "http-equiv":
				isContentType = bytes.EqualFold(value, []byte("content-type"))
			}
		}
		if label == "" && isContentType {
			label = valueAfter(strings.ToLower(content), "charset")
		}
		if codec, _ := charset.Lookup(label); codec != nil {
			return label
		}
	}
	return ""
}

// valueAfter finds key=value, with or without quotes, in text.
func valueAfter(text, key string) string {
	_, rest, _ := strings.Cut(text, key)
	rest = strings.TrimLeft(rest, "= \t\r\n\"'")
	return rest[:strings.IndexAny(rest+" ", " \t\r\n\"';,")]
}
