package egress

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Secret is a credential that commands use through a placeholder.
type Secret struct {
	Name  string // the variable that holds the placeholder
	Value string
	Hosts Hosts
}

// The limits of a secret. A shorter value could not be masked without spoiling ordinary text.
const (
	minSecretBytes = 8
	MaxSecretBytes = 8 << 10
	maxSecretHosts = 20
	maxSecretName  = 64
)

// NewSecret checks what a user gave for a secret. Its errors quote neither the value nor the name, which may be the
// value by mistake.
func NewSecret(name, value string, hosts []string) (Secret, error) {
	s := Secret{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)}
	switch {
	case s.Name == "" || len(s.Name) > maxSecretName || unicode.IsDigit(rune(s.Name[0])) ||
		strings.Trim(s.Name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_") != "":
		return Secret{}, fmt.Errorf("a secret is named like a variable, such as GH_TOKEN: up to %d letters, digits and _", maxSecretName)
	case listed(certVariables, s.Name):
		return Secret{}, fmt.Errorf("programs need the variable %s for something else; choose another name", s.Name)
	case s.Value == "":
		return Secret{}, errors.New("the value is empty")
	case len(s.Value) < minSecretBytes || len(s.Value) > MaxSecretBytes:
		return Secret{}, fmt.Errorf("the value must be from %d to %d bytes long", minSecretBytes, MaxSecretBytes)
	case strings.ContainsFunc(s.Value, unicode.IsControl):
		return Secret{}, errors.New("the value must be one line of text, since it is sent in an HTTP header")
	case len(hosts) == 0 || len(hosts) > maxSecretHosts:
		return Secret{}, fmt.Errorf("name the hosts that may be sent the value, from 1 to %d, such as api.github.com", maxSecretHosts)
	}
	for _, text := range hosts {
		h, err := ParseHost(text)
		ip, _ := h.Addr()
		switch {
		case err != nil:
			return Secret{}, err
		case h.IsWildcard() && strings.Count(h.Name, ".") < 2:
			return Secret{}, fmt.Errorf("%s covers hosts that anybody can own; name a domain, as in *.example.com", h)
		case h.Port == 0 && (isOwnMachine(h) || ip.IsLoopback()):
			// The servers that commands start are forwarded to ports of this machine, and would be sent the value.
			return Secret{}, fmt.Errorf("a host on this machine needs its port, as in %s", Host{Name: h.Name, Port: 8080})
		case !slices.Contains(s.Hosts, h):
			s.Hosts = append(s.Hosts, h)
		}
	}
	return s, nil
}

// String keeps the value out of logs and errors.
func (s Secret) String() string { return s.Name }

// Placeholder returns what a command sees in place of the value.
func (s Secret) Placeholder() string { return "chela-secret-" + s.Name + "-placeholder" }

// Merge returns the secrets of both lists. Of two with the same name, the first list's is kept.
func Merge(first, second []Secret) []Secret {
	return slices.Concat(first, slices.DeleteFunc(slices.Clone(second), func(s Secret) bool {
		return slices.ContainsFunc(first, func(other Secret) bool { return other.Name == s.Name })
	}))
}

// Summarize lists secrets for a model, in a bounded text. It gives their hosts while there is room.
func Summarize(secrets []Secret) string {
	const roomForHosts, room = 300, 600
	var text string
	for i, s := range secrets {
		entry := "$" + s.Name
		if withHosts := entry + " (" + strings.Join(s.Hosts.Strings(), " ") + ")"; len(text)+len(withHosts) <= roomForHosts {
			entry = withHosts
		}
		if len(text)+len(entry) > room {
			return fmt.Sprintf("%sand %d more that env lists", text, len(secrets)-i)
		}
		text += entry + ", "
	}
	return strings.TrimSuffix(text, ", ")
}

// substitute puts the values of secrets in a request's headers, and in a query parameter that is meant for a key. It
// reports whether it found a placeholder. Bodies and paths are left alone, since a server may store or publish them.
func substitute(req *http.Request, secrets []Secret) (found bool) {
	fill := func(text string) string {
		for _, s := range secrets {
			if strings.Contains(text, s.Placeholder()) {
				text, found = strings.ReplaceAll(text, s.Placeholder(), s.Value), true
			}
		}
		return text
	}
	for name, values := range req.Header {
		if isDescriptive(name) {
			continue
		}
		for i, value := range values {
			values[i] = fill(value)
			if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
				if login, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded)); err == nil {
					values[i] = scheme + " " + base64.StdEncoding.EncodeToString([]byte(fill(string(login))))
				}
			}
		}
	}
	pairs := strings.Split(req.URL.RawQuery, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if isKeyParameter(name) && slices.ContainsFunc(secrets, func(s Secret) bool { return s.Placeholder() == value }) {
			pairs[i] = name + "=" + url.QueryEscape(fill(value))
		}
	}
	req.URL.RawQuery = strings.Join(pairs, "&")
	return found
}

// isDescriptive reports whether a header describes the request or its content. Servers store and repeat such headers,
// and none takes a credential.
func isDescriptive(name string) bool {
	return slices.ContainsFunc([]string{"Accept", "Content-", "If-", "Range", "User-Agent", "Referer", "Origin", "From", "Via",
		"Forwarded", "X-Forwarded-", "X-Request-Id", "X-Amz-Meta-", "X-Goog-Meta-", "X-Ms-Meta-", "Slug"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func isKeyParameter(name string) bool {
	name = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name))
	return listed("key apikey accesskey appkey appid token apitoken accesstoken authtoken privatetoken auth", name)
}
