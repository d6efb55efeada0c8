// Package nethost parses and compares the hosts that settings and requests name, so that every spelling of a host
// means the same.
package nethost

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Host is a name or an address, with a port or without.
type Host struct {
	// Name is a domain name in lower-case ASCII, or an IP address in its shortest form. In a rule it may begin
	// with "*.", which stands for every subdomain.
	Name string
	// Port is 0 in a rule for every port.
	Port int
}

// Parse reads host, host:port, [IPv6]:port or *.domain. It also takes an http or https address with no path.
func Parse(text string) (Host, error) {
	invalid := fmt.Errorf("%.80q is no host; write it as example.com, example.com:8443, *.example.com or [::1]:3000", text)
	text = strings.TrimSpace(text)
	if len(text) > 1024 {
		return Host{}, invalid
	}
	for _, scheme := range []string{"http://", "https://"} {
		if rest, ok := strings.CutPrefix(strings.ToLower(text), scheme); ok {
			text = strings.TrimSuffix(rest, "/")
		}
	}
	var h Host
	if name, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Host{}, invalid
		}
		text, h.Port = name, int(number)
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	domain, wildcard := strings.CutPrefix(text, "*.")
	h.Name = canonical(domain)
	if _, isAddress := h.Addr(); h.Name == "" || wildcard && isAddress {
		return Host{}, invalid
	}
	if wildcard {
		h.Name = "*." + h.Name
	}
	return h, nil
}

// Of returns the host and port that a URL leads to. Its Name is empty if the URL has no valid host, and no rule
// matches such a Host.
func Of(u *url.URL) Host {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case u.Port() != "" && (err != nil || port == 0):
		return Host{}
	case u.Port() != "":
	case u.Scheme == "https" || u.Scheme == "wss":
		port = 443
	default:
		port = 80
	}
	return Named(u.Hostname(), int(port))
}

// Named returns the Host for a bare name or address. Its Name is empty if name is neither.
func Named(name string, port int) Host { return Host{canonical(name), port} }

func canonical(name string) string {
	if ip, err := netip.ParseAddr(name); err == nil {
		if ip.Zone() != "" {
			return ""
		}
		return ip.Unmap().String()
	}
	if len(name) > 1024 {
		return ""
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r > 127 }) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			return ""
		}
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || len(name) > 253 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return ""
		}
	}
	return name
}

// String returns the host as Parse reads it.
func (h Host) String() string {
	if h.Port == 0 {
		return h.Name
	}
	return net.JoinHostPort(h.Name, strconv.Itoa(h.Port))
}

// MarshalText implements encoding.TextMarshaler.
func (h Host) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Host) UnmarshalText(text []byte) (err error) {
	if *h = (Host{}); len(text) > 0 {
		*h, err = Parse(string(text))
	}
	return err
}

// Addr returns the host's address, if it is written as one.
func (h Host) Addr() (netip.Addr, bool) {
	ip, err := netip.ParseAddr(h.Name)
	return ip, err == nil
}

// IsWildcard reports whether h stands for the subdomains of a domain.
func (h Host) IsWildcard() bool { return strings.HasPrefix(h.Name, "*.") }

// IsLocalhost reports whether h is one of the three usual names of this machine. They count as one host.
func (h Host) IsLocalhost() bool {
	return h.Name == "localhost" || h.Name == "127.0.0.1" || h.Name == "::1"
}

// Covers reports whether h, taken as a rule, applies to other.
func (h Host) Covers(other Host) bool {
	if other.Name == "" || h.Port != 0 && h.Port != other.Port {
		return false
	}
	return h.Name == other.Name || h.IsLocalhost() && other.IsLocalhost() || h.IsWildcard() && strings.HasSuffix(other.Name, h.Name[1:])
}

// List is a list of rules.
type List []Host

// ParseList parses each entry, and leaves out those that are no hosts.
func ParseList(entries []string) (list List) {
	for _, entry := range entries {
		if h, err := Parse(strings.TrimLeft(entry, " .")); err == nil {
			list = append(list, h)
		}
	}
	return list
}

// Match reports whether any rule covers h.
func (l List) Match(h Host) bool {
	return slices.ContainsFunc(l, func(rule Host) bool { return rule.Covers(h) })
}

// Strings returns each rule as text.
func (l List) Strings() []string {
	texts := make([]string, len(l))
	for i, h := range l {
		texts[i] = h.String()
	}
	return texts
}

// IsLoopback reports whether a host name or an IP address, without a port, always means this machine.
func IsLoopback(name string) bool { return name == "localhost" || net.ParseIP(name).IsLoopback() }
