// Package web has the tools that read the web: web_fetch and web_search.
package web

import (
	"context"
	_ "embed" // the prose
	"net"
	"net/netip"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

var (
	//go:embed fetch.md
	fetchDescription string
	//go:embed search.md
	searchDescription string
	//go:embed untrusted.md
	warning string
)

const (
	fetchSchema = `{"type":"object","properties":{"url":{"type":"string"},"extractMode":{"type":"string","enum":["markdown","text"]},` +
		`"maxChars":{"type":"integer"},"offset":{"type":"integer"}},"required":["url"]}`
	searchSchema = `{"type":"object","properties":{"query":{"type":"string"},"count":{"type":"integer"},"country":{"type":"string"},` +
		`"language":{"type":"string"},"freshness":{"type":"string","enum":["day","week","month","year"]}},"required":["query"]}`
)

// Client makes the requests of all runs.
type Client struct {
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	pages   pages
}

// New returns a Client on the machine's network.
func New() *Client {
	return &Client{resolve: net.DefaultResolver.LookupNetIP, dial: (&net.Dialer{}).DialContext}
}

// Source offers web_fetch, and web_search where a service is set up.
func (c *Client) Source(_ context.Context, run toolpool.Scope) (offer toolpool.Offer) {
	add := func(t tool.Tool) {
		t.ReadOnly = true
		offer.Tools = append(offer.Tools, t)
	}
	r := request{c, run}
	if run.Agent.Tools.Web.Fetch.Enabled {
		add(toolkit.Define("web_fetch", strings.TrimSpace(fetchDescription), fetchSchema, r.fetch))
	}
	if run.Agent.Tools.Web.Search.Service() != "" {
		add(toolkit.Define("web_search", strings.TrimSpace(searchDescription), searchSchema, r.search))
	}
	return offer
}

// request is the Client as one run uses it.
type request struct {
	*Client
	run toolpool.Scope
}

func untrusted(text string) string { return warning + texts.Untrusted("the web", text) }
