// Package web has the tools that read the web: web_fetch and web_search.
package web

import (
	"context"
	_ "embed" // the prose
	"net"
	"net/netip"

	"chela/internal/base/texts"
	"chela/internal/core/document"
	"chela/internal/core/tool"
	"chela/internal/host/egress"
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
		`"maxChars":{"type":"integer"},"offset":{"type":"integer"},` + document.SchemaProperties + `},"required":["url"]}`
	searchSchema = `{"type":"object","properties":{"query":{"type":"string"},"count":{"type":"integer"},"country":{"type":"string"},` +
		`"language":{"type":"string"},"freshness":{"type":"string","enum":["day","week","month","year"]}},"required":["query"]}`
)

var fetchTool = toolkit.Declare("web_fetch", fetchDescription, fetchSchema, tool.Traits{
	Group: tool.GroupWeb, Profiles: tool.Coding, Risk: tool.LowRisk, ReadOnly: true, Priority: 85,
	Unlisted: []string{"extractMode"},
	Kind:     tool.KindFetch, MainArgument: "url", Icon: "globe",
	Keywords: "url link http https www com page website site download article open summarise summarize 网页 网址 链接 网站 抓取 下载 文章",
})

var searchTool = toolkit.Declare("web_search", searchDescription, searchSchema, tool.Traits{
	Group: tool.GroupWeb, Profiles: tool.Coding, Risk: tool.LowRisk, ReadOnly: true, Priority: 90,
	Kind: tool.KindSearch, MainArgument: "query", Icon: "globe",
	Keywords: "google search internet online web look up latest news weather price today 上网 网上 搜索 搜一下 查一下 最新 新闻 天气 价格 谷歌 百度",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{searchTool, fetchTool}

// Client makes the requests of all runs.
type Client struct {
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	pages   pageCache
}

// New returns a Client on the network behind d.
func New(d egress.Dialer) *Client {
	if d.Dial == nil {
		d.Dial = (&net.Dialer{}).DialContext
	}
	return &Client{resolve: d.Resolve, dial: d.Dial}
}

// Source offers web_fetch, and web_search where a service is set up.
func (c *Client) Source(_ context.Context, run toolpool.Scope) (offer toolpool.Offer) {
	r := request{c, run}
	if run.Agent.Tools.Web.Fetch.Enabled {
		offer.Tools = append(offer.Tools, toolkit.Bind(fetchTool, r.fetch))
	}
	if run.ModelSearch != nil || r.searchService() != nil {
		offer.Tools = append(offer.Tools, toolkit.Bind(searchTool, r.search))
	}
	return offer
}

// request is the Client together with the run that uses it.
type request struct {
	*Client
	run toolpool.Scope
}

func untrusted(text string) string { return warning + texts.Untrusted("the web", text) }
