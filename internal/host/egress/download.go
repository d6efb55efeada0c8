package egress

import (
	"net/http"
	"net/url"
)

// CheckDownload returns a *BlockedError unless a command could download from an address with a plain GET.
func (p Policy) CheckDownload(u *url.URL) error {
	allowed, err := p.forCommand(HostOf(u), nil)
	if err != nil || allowed.registry == nil {
		return err
	}
	if u.User != nil {
		return &BlockedError{Host: HostOf(u), Reason: DownloadOnly, Detail: "no login"}
	}
	return allowed.registry.check(p, &http.Request{Method: http.MethodGet, URL: u})
}

// IsRegistry reports whether a host is one of the usual package registries, or one of the owner's.
func (p Policy) IsRegistry(h Host) bool { return p.registryAt(h) != nil }
