package egress

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Secret is a credential that commands use through a placeholder.
type Secret struct {
	Name  string // the variable that holds the placeholder
	Value string
	Hosts Hosts
}

// String keeps the value out of logs and errors.
func (s Secret) String() string { return s.Name }

// Placeholder returns what a command sees in place of the value.
func (s Secret) Placeholder() string { return "chela-secret-" + s.Name + "-placeholder" }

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
