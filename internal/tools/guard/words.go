package guard

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"chela/internal/host/egress"
)

const (
	maxAddresses    = 2000 // from one text
	maxAddressBytes = 4096
	maxNamedHosts   = 100 // from one message
)

// Addresses returns the http and https addresses in a text. Where the end of one is unclear, as before a full stop,
// it returns both readings.
func Addresses(text string) (found []string) {
	seen := map[string]bool{}
	for len(found) < maxAddresses {
		start := strings.Index(text, "http")
		if start < 0 {
			break
		}
		if text = text[start:]; !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://") {
			text = text[len("http"):]
			continue
		}
		whole := text[:addressEnd(text)]
		text = text[len(whole):]
		for _, address := range []string{strings.TrimRight(whole, ".,;:!?*_'"), whole} {
			if _, ok := parseAddress(address); ok && !seen[address] {
				seen[address], found = true, append(found, address)
			}
		}
	}
	return found
}

// addressEnd returns the length of the address at the start of text. Brackets belong to it only in pairs, so that
// one in a Markdown link ends where the link does.
func addressEnd(text string) int {
	depth := 0
	for i, r := range text {
		switch {
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			if depth--; depth < 0 {
				return i
			}
		case unicode.IsSpace(r), unicode.IsControl(r), strings.ContainsRune("<>\"`\\", r), r > unicode.MaxASCII && unicode.IsPunct(r):
			return i
		}
	}
	return len(text)
}

func parseAddress(address string) (*url.URL, bool) {
	if len(address) > maxAddressBytes {
		return nil, false
	}
	u, err := url.Parse(address)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && egress.HostOf(u).Name != ""
}

// addressKey is the form in which a given address is stored and looked up. Two addresses have the same key only if
// they make the same request, so that no spelling of one can carry data.
func addressKey(u *url.URL) string {
	key := *u
	if key.Path == "" {
		key.Path = "/"
	}
	return key.String()
}

// AddressKeys returns the keys under which addresses are stored. One with a fragment also gives its whole page.
func AddressKeys(addresses []string) (keys []string) {
	for _, address := range addresses {
		u, ok := parseAddress(address)
		if !ok {
			continue
		}
		if keys = append(keys, addressKey(u)); u.Fragment != "" {
			u.Fragment, u.RawFragment = "", ""
			keys = append(keys, addressKey(u))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// NamedHosts returns the hosts that a person names in a text, in an address or alone. A site counts both with and
// without "www.".
func NamedHosts(text string) (hosts []string) {
	add := func(h egress.Host) {
		names := []string{h.Name}
		if bare, ok := strings.CutPrefix(h.Name, "www."); ok && strings.Contains(bare, ".") {
			names = append(names, bare)
		} else if strings.Count(h.Name, ".") == 1 {
			names = append(names, "www."+h.Name)
		}
		for _, h.Name = range names {
			if len(hosts) < maxNamedHosts && !slices.Contains(hosts, h.String()) {
				hosts = append(hosts, h.String())
			}
		}
	}
	for _, address := range Addresses(text) {
		u, _ := parseAddress(address)
		h := egress.HostOf(u)
		if u.Port() == "" {
			h.Port = 0
		}
		add(h)
	}
	inWord := func(r rune) bool {
		return r <= unicode.MaxASCII && !unicode.IsSpace(r) && !strings.ContainsRune("<>\"'`[]{}),;!*|", r)
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) }) {
		if h, ok := bareHost(strings.TrimRight(strings.TrimLeft(word, "("), ".:?")); ok {
			add(h)
		}
	}
	return hosts
}

// Anybody can register a name such as readme.md, main.py or user.name. So a word with no scheme counts as a host only
// if its ending is one that files and code seldom have.
const (
	siteEndings = "com org net edu gov int biz dev xyz tech cloud site online blog wiki news shop test example"
	codeEndings = "ac am as at bz cc cl cr db do fs gd go gs hh hs id im in is js kt la lo ls ma md mk ml mm mo ms nu pl pm ps py rb re rs sb sc sh so st sv tf to ts vb"
)

func bareHost(word string) (egress.Host, bool) {
	name, _, hasPath := strings.Cut(word, "/")
	h, err := egress.ParseHost(name)
	if err != nil || h.IsWildcard() || !strings.Contains(h.Name, ".") || strings.Contains(h.Name, "_") {
		return h, false
	}
	if _, isAddress := h.Addr(); isAddress {
		return h, h.Port != 0 || hasPath // otherwise it may be a version number
	}
	ending := h.Name[strings.LastIndexByte(h.Name, '.')+1:]
	among := func(list string) bool { return slices.Contains(strings.Fields(list), ending) }
	if strings.ContainsAny(ending, "0123456789") {
		return h, false
	}
	return h, hasPath || strings.HasPrefix(h.Name, "www.") || among(siteEndings) || len(ending) == 2 && !among(codeEndings)
}
