package egress

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// usualRegistries are the public registries, and the hosts that serve their files. None shows its requests to the
// author of a package.
const usualRegistries = `registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io npm.jsr.io
	pypi.org files.pythonhosted.org repo.anaconda.com conda.anaconda.org
	proxy.golang.org sum.golang.org
	index.crates.io static.crates.io static.rust-lang.org
	repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org
	rubygems.org index.rubygems.org api.nuget.org repo.packagist.org repo.hex.pm cran.r-project.org cloud.r-project.org
	deb.debian.org archive.ubuntu.com security.ubuntu.com ports.ubuntu.com dl-cdn.alpinelinux.org`

// goModuleHosts are the hosts that the path of a Go module may begin with. A module proxy sends the path to that
// host, so any other would be a way to reach a server of an attacker's choosing.
const goModuleHosts = `github.com gitlab.com bitbucket.org codeberg.org git.sr.ht gitee.com gopkg.in
	golang.org google.golang.org cloud.google.com firebase.google.com cel.dev k8s.io sigs.k8s.io helm.sh oras.land
	go.uber.org go.opentelemetry.io go.opencensus.io go.etcd.io go.mongodb.org go.yaml.in go.starlark.net go4.org
	modernc.org mvdan.cc honnef.co rsc.io filippo.io gonum.org gorm.io entgo.io ariga.io gotest.tools dario.cat
	charm.land connectrpc.com buf.build cuelang.org gocloud.dev gvisor.dev nhooyr.io lukechampine.com tailscale.com fyne.io`

const maxDownloadPath = 512

// registry is a host from which commands may download packages even where they may send nothing.
type registry struct {
	host Host
	// own is set for a registry from the owner's settings, which may be private.
	own bool
}

func (p Policy) registryAt(h Host) *registry {
	usualPort := h.Port == 443 || h.Port == 80
	for _, own := range ParseHosts(p.Registries) {
		if own.Covers(h) && (own.Port != 0 || usualPort) {
			return &registry{host: h, own: true}
		}
	}
	if usualPort && listed(usualRegistries, h.Name) {
		return &registry{host: h}
	}
	return nil
}

func listed(list, name string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == name {
			return true
		}
	}
	return false
}

// check refuses a request that is more than a download.
func (r *registry) check(p Policy, req *http.Request) error {
	path, detail := req.URL.Path, ""
	switch {
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		detail = "only GET and HEAD"
	case req.ContentLength != 0 || req.Header.Get("Upgrade") != "":
		detail = "no request body"
	case req.URL.RawQuery != "":
		detail = "no query"
	case len(path) > maxDownloadPath || strings.Contains(path, "//") || strings.ContainsFunc(path, unusualInPath) ||
		slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return part == "." || part == ".." }):
		detail = "the path is not that of a package"
	}
	if detail != "" {
		return &BlockedError{Host: r.host, Reason: DownloadOnly, Detail: detail}
	}
	origin, isModule := moduleOrigin(path)
	if !isModule || listed(goModuleHosts, origin) {
		return nil
	}
	h := HostOf(&url.URL{Scheme: "https", Host: origin})
	if h.Name != "" && (!p.Marked || p.Allowed.Match(h) || p.Named.Match(h)) {
		return nil
	}
	if h.Name == "" {
		return &BlockedError{Host: r.host, Reason: DownloadOnly, Detail: "the path is not that of a Go module"}
	}
	return &BlockedError{Host: h, Reason: Marked, Detail: "a Go module proxy would fetch the module from there"}
}

func unusualInPath(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune("/.-_~@+!$:", c)
}

// moduleOrigin returns the host that a Go module proxy or checksum database would contact for a path.
func moduleOrigin(path string) (origin string, isModule bool) {
	_, lookedUp, _ := strings.Cut(path, "/lookup/")
	parts := strings.Split(strings.Replace(path, "/sumdb/sum.golang.org/", "/", 1), "/")
	if !strings.Contains(lookedUp, "@") && !slices.Contains(parts, "@v") && !slices.Contains(parts, "@latest") && !slices.Contains(parts, "sumdb") {
		return "", false
	}
	for _, part := range parts {
		if strings.Contains(part, ".") {
			origin, _, _ = strings.Cut(part, "@")
			break
		}
	}
	return origin, true
}

// downloadHeaders returns the headers that a download needs, and so leaves out credentials and cookies.
func downloadHeaders(sent http.Header) http.Header {
	kept := http.Header{"User-Agent": {"chela"}}
	for _, name := range []string{"Accept", "Accept-Encoding", "Range", "If-Range", "If-None-Match", "If-Modified-Since"} {
		if value := sent.Get(name); value != "" && len(value) <= 256 {
			kept.Set(name, value)
		}
	}
	return kept
}

// storesAt reports whether the registry keeps files at an address that it redirected to. Such an address is signed
// or lies on a host that anybody can rent, so the proxy follows the redirect and the command never gets that host.
func (r *registry) storesAt(u *url.URL) bool {
	if u.Scheme != "https" {
		return false
	}
	if r.own {
		return slices.ContainsFunc([]string{".amazonaws.com", ".cloudfront.net", ".blob.core.windows.net", ".vsassets.io",
			".githubusercontent.com", ".r2.cloudflarestorage.com", ".storage.googleapis.com"},
			func(suffix string) bool { return strings.HasSuffix("."+HostOf(u).Name, suffix) })
	}
	return r.host.Name == "proxy.golang.org" && u.Host == "storage.googleapis.com"
}
