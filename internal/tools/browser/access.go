package browser

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/host/egress"
	"chela/internal/tools/browser/chrome"
	"chela/internal/tools/guard"
)

const blankPage = "about:blank"

// destination is an address that the guard lets the model open.
type destination struct {
	url    *url.URL
	visit  *guard.Visit // nil for the blank page
	inside bool         // one of the session's own servers answers it
	// limits is set if the session is marked and the model may write addresses of this host.
	limits *egress.Policy
}

// parseAddress reads a web address, whose scheme may be left out.
func parseAddress(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == blankPage {
		return url.Parse(text)
	}
	u, err := url.Parse(text)
	if bare, bareErr := url.Parse("https://" + text); bareErr == nil && bare.User == nil && !strings.HasSuffix(bare.Host, ":") {
		if u, err = bare, nil; egress.HostOf(u).IsLocalhost() {
			u.Scheme = "http"
		}
	}
	switch {
	case err == nil && u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https":
		return nil, tool.DeniedError{Reason: fmt.Errorf("only http and https addresses can be opened, not %s: ones; "+
			"to look at a file, serve its folder with a command and open that localhost address", texts.Line(u.Scheme, 30))}
	case err != nil || egress.HostOf(u).Name == "":
		return nil, errors.New("url must be a web address, such as https://example.com/page")
	}
	return u, nil
}

func (a *action) guard() guard.Web {
	return a.run.Guard.Web(a.run.Config.Browser.SSRFPolicy.SSRFPolicy)
}

// checkAddress returns where the call leads, once the guard allows that.
func (a *action) checkAddress(ctx context.Context) (*destination, error) {
	u, err := parseAddress(a.URL)
	if err != nil {
		return nil, err
	} else if u.String() == blankPage {
		return &destination{url: u}, nil
	}
	if _, err := Find(a.run.Config); err != nil { // the owner must not be asked about a page that cannot be opened
		return nil, err
	}
	host, public := egress.HostOf(u), publicPolicy(a.run.Config)
	if len(public.Only) > 0 && !public.Only.Match(host) {
		return nil, tool.DeniedError{Reason: fmt.Errorf("%s is not in browser.ssrfPolicy.hostnameAllowlist", host)}
	}
	visit, err := a.guard().Open(ctx, a.call, u)
	if err != nil {
		return nil, err
	}
	to := &destination{url: u, visit: visit, inside: visit.StaysInside(u)}
	if a.run.Guard.Limited(ctx) {
		if policy := a.run.Guard.Policy(ctx); isTrusted(policy, host) {
			to.limits = &policy
		}
	}
	if !to.inside {
		// A name may turn out to be private, which the owner can allow. The proxy reports any other failure.
		limited, cancel := context.WithTimeout(ctx, 3*time.Second) // behind the user's own proxy, names may not resolve here
		defer cancel()
		if _, err := a.manager.egress.Dialer().Addresses(limited, visit.Policy(), host); errors.As(err, new(*egress.BlockedError)) {
			if err := visit.Allow(ctx, a.call, err); err != nil {
				return nil, err
			}
		}
	}
	return to, nil
}

// isTrusted reports whether the owner has named, granted or allowed a host.
func isTrusted(p egress.Policy, host egress.Host) bool {
	return p.Named.Match(host) || p.Allowed.Match(host)
}

// mayLoad checks the documents that an address leads to. Otherwise a site that redirects wherever it is told would
// carry what the model put in the address to any host.
func (to *destination) mayLoad(address string) bool {
	next, err := url.Parse(address)
	// An address that is only a site's name carries nothing, and the proxy confines the session's own servers.
	if to.visit == nil || to.inside || to.url.RequestURI() == "/" && to.url.Fragment == "" && to.url.User == nil {
		return true
	}
	if err != nil || to.visit.Follow(context.Background(), next) != nil {
		return false
	}
	// An address that was opened once counts as given, although a script on its page may only now act on what it holds.
	held, _ := url.QueryUnescape(strings.ToLower(to.url.RequestURI() + to.url.Fragment))
	return to.limits == nil || isTrusted(*to.limits, egress.HostOf(next)) || !strings.Contains(held, next.Hostname())
}

// site returns the address by which the guard judges a frame.
func (a *action) site(origin string) (*url.URL, error) {
	u, err := url.Parse(origin)
	if err != nil || origin == "" {
		return nil, tool.DeniedError{Reason: errors.New("this frame belongs to no site, so a session that holds untrusted text sends it nothing")}
	}
	// The guard trusts the session's own servers, but a frame in another partition only has the address of one.
	if tab, err := a.session.tabs.Focus(""); err != nil || !a.session.showsOwnServer(tab) && a.run.Guard.Inside(u) {
		return nil, tool.DeniedError{Reason: fmt.Errorf("this frame is not from your own server; open %s again", origin)}
	}
	return u, nil
}

// maySend returns nil if the model's text or files may go to a frame of this origin.
func (a *action) maySend(ctx context.Context, origin string) error {
	if !a.run.Guard.Limited(ctx) {
		return nil
	}
	u, err := a.site(origin)
	if err != nil {
		return err
	}
	return a.guard().Send(ctx, a.call, u)
}

// runScript evaluates the call's script. In a marked session, a script on a site that may be typed into runs unasked
// only if it merely reads, because any other could send data to every host.
func (a *action) runScript(ctx context.Context, tab *chrome.Tab, e *chrome.Element) (string, error) {
	if !a.run.Config.Browser.EvaluateEnabled {
		return "", tool.DeniedError{Reason: errors.New("scripts are switched off (browser.evaluateEnabled)")}
	}
	if a.run.Guard.Limited(ctx) {
		u, err := a.site(e.Origin)
		if err != nil {
			return "", err
		}
		if isTrusted(a.run.Guard.Policy(ctx), egress.HostOf(u)) {
			if result, err := e.Evaluate(ctx, a.Fn, true); !errors.Is(err, chrome.ErrSideEffect) {
				return result, err
			}
		}
		if err := a.guard().Script(ctx, a.call, u); err != nil {
			return "", err
		}
	}
	a.session.scripted[tab] = true
	return e.Evaluate(ctx, a.Fn, false)
}

// gives returns those of a tab's links that a marked session may then open. The model must not have put them there.
func (a *action) gives(tab *chrome.Tab, links []string) []string {
	if a.session.showsOwnServer(tab) || a.session.scripted[tab] || tab.State().Refused != "" {
		return nil
	}
	return a.session.origins[tab].Gives(links)
}
