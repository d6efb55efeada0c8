package catalog

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"chela/internal/model/protocols"
)

// endpoint is where a model's requests go.
type endpoint struct {
	api      string
	baseURL  string
	kind     string   // ollama or llamaCpp, if the config says that the server is one
	hostedBy *service // the hosted provider that the address belongs to
	local    bool     // the user runs the server, on this machine or a private network
	azure    *service // set if the address is a resource on Azure, whose models are deployments
}

// root is the server's address without the OpenAI-compatible path.
func (e endpoint) root() string { return strings.TrimSuffix(e.baseURL, "/v1") }

// endpoint returns the endpoint of one model or, if id is empty, the provider's default endpoint.
func (c *Catalog) endpoint(p *provider, id string) (endpoint, error) {
	s, m := cmp.Or(p.service, &service{}), p.entry(id)
	address, origin := strings.TrimSpace(cmp.Or(m.BaseURL, p.BaseURL)), "models.providers."+p.id+".baseUrl"
	if value := strings.TrimSpace(c.cfg.Env[s.BaseURLVar]); address == "" && s.BaseURLVar != "" && value != "" {
		address, origin = value, s.BaseURLVar
		if s.local() {
			address = completeAddress(value, s.BaseURL)
		}
	}
	if address == "" && s.isBedrock() {
		var err error
		if address, err = c.regionalAddress(p, id); err != nil {
			return endpoint{}, err
		}
	}
	if address = strings.TrimRight(cmp.Or(address, s.BaseURL), "/"); address == "" {
		return endpoint{}, errorf("provider %q has no address; set %s", p.id, origin)
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return endpoint{}, errorf("%s is not a web address; write it like https://host/v1 or http://127.0.0.1:8000/v1", origin)
	}

	e := endpoint{baseURL: address, hostedBy: c.services.byAddress(address, p.service), local: s.local() || isPrivateHost(u.Hostname())}
	e.api = strings.ToLower(cmp.Or(m.API, p.API))
	switch host := cmp.Or(e.hostedBy, s); {
	case s.isAzure():
		e.azure = s
		e = e.onAzure(s, *u, c.deployed(p, id))
	case isAzureHost(hostOf(address)):
		e.azure = c.services.byName(microsoftFoundry)
		e = e.onAzure(nil, *u, c.deployed(p, id))
	case e.api != "":
	case host.id == bedrockMantle && u.Path == "/v1":
		api, path := mantleRoute(id)
		e.api, e.baseURL = api, e.root()+path
	default:
		e.api = e.defaultAPI(p.service, id, u.Path)
	}
	if s.autoDetected() {
		e.kind = s.id
	}
	if e.api == apiOllama {
		e.kind = ollama
	}
	return e.withProtocol(p, u.Path)
}

// defaultAPI picks the protocol when the config names none. It picks Chat Completions for a service's
// OpenAI-compatible address and for a proxy in front of OpenAI, since all of those support it.
func (e endpoint) defaultAPI(named *service, id, path string) string {
	s := cmp.Or(named, e.hostedBy, &service{})
	if s.userDefined && e.hostedBy != nil && s.BaseURL+s.API+s.ownSpec(spec{}, id).API == "" {
		s = e.hostedBy // the user's catalogue only describes the models of a configured provider
	}
	api := cmp.Or(s.ownSpec(spec{}, id).API, s.API, apiCompletions)
	_, ownPath := splitAddress(s.BaseURL)
	switch {
	case s.BaseURL == "", e.baseURL == strings.TrimRight(s.BaseURL, "/"):
		return api
	case !s.featured() && path != ownPath && path != ownPath+"/v1",
		!s.featured() && ownPath == "" && path != "",
		api == apiResponses && (e.hostedBy == nil || e.hostedBy.API != api),
		api == apiGoogle && strings.HasSuffix(path, "/openai"),
		api == apiOllama && strings.HasSuffix(path, "/v1"):
		return apiCompletions
	}
	return api
}

// withProtocol checks that chela has an adapter for the protocol, and completes the address for it.
func (e endpoint) withProtocol(p *provider, path string) (endpoint, error) {
	if _, ok := protocols.Find(e.api); !ok {
		return endpoint{}, errorf("the api %q of provider %q is not supported; set models.providers.%s.api to one of %s",
			e.api, p.id, p.id, strings.Join(protocols.Names(), ", "))
	}
	switch e.api {
	case apiCompletions, apiResponses:
		if e.kind != "" && path == "" {
			e.baseURL += "/v1"
		}
		if e.hostedBy != nil && e.hostedBy.API == apiGoogle && !strings.Contains(path, "/openai") {
			e.baseURL = strings.TrimSuffix(e.baseURL, "/v1beta") + "/v1beta/openai"
		}
	case apiOllama:
		e.baseURL = strings.TrimSuffix(e.root(), "/api")
	case apiGoogle:
		if e.baseURL = strings.TrimSuffix(e.baseURL, "/openai"); path == "" {
			e.baseURL += "/v1beta"
		}
	}
	return e, nil
}

// completeAddress reads the short forms that OLLAMA_HOST allows, such as "0.0.0.0" and ":9000".
func completeAddress(value, fallback string) string {
	value = strings.Trim(value, `"'`)
	scheme, rest, hasScheme := strings.Cut(value, "://")
	if !hasScheme {
		scheme, rest = "http", value
	}
	hostPort, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
		if u, err := url.Parse(fallback); err == nil && !hasScheme {
			port = u.Port()
		}
	}
	// The variable also tells the server where to listen. A server on all interfaces is reached through loopback.
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	if strings.Contains(hostPort, "@") {
		return scheme + "://" + rest
	}
	return scheme + "://" + strings.TrimSuffix(net.JoinHostPort(host, port), ":") + "/" + path
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// isPrivateHost reports whether a host is this machine or on its private network.
func isPrivateHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		tailnet := netip.MustParsePrefix("100.64.0.0/10")
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified() || tailnet.Contains(ip)
	}
	host = strings.ToLower(host)
	for _, suffix := range []string{".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net"} {
		if strings.HasSuffix(host, suffix) {
			return true
		}
	}
	return !strings.Contains(host, ".")
}

// Address returns a base URL that is safe to show, without its user, password and query.
func Address(baseURL string) string {
	u, err := url.Parse(baseURL)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
