package doctor

import (
	"context"
	"fmt"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/gateway/tailscale"
)

// checkReach reports on a running gateway's certificate and its address in Tailscale.
func (e *checker) checkReach(reach protocol.Reach) {
	if t := reach.Tailscale; t != nil && t.Problem != "" {
		e.reportError(Problem, "it is not published through Tailscale: "+t.Problem, "")
	}
	if reach.TLS != nil {
		e.checkCertificate(*reach.TLS)
	}
	if reach.PublicURL != "" {
		e.pass("other devices reach it at %s", reach.PublicURL)
	}
}

func (e *checker) checkCertificate(cert protocol.TLS) {
	const soon = 14 * 24 * time.Hour
	renew := "renew it; the gateway picks up the new files by itself"
	if cert.ACME {
		renew = "check that port 443 of gateway.tls.acme.domain leads to the gateway's port; then " + restart
	} else if cert.SelfSigned {
		renew = "delete the certificate and its key; `" + restart + "` then makes new ones"
	}
	switch left, date := time.Until(cert.Expires), cert.Expires.Format(time.DateOnly); {
	case cert.Expires.IsZero():
		e.reportError(Problem, "it has no certificate: "+cert.Problem, "")
	case left <= 0:
		e.report(Problem, "its certificate expired on "+date, renew)
	case cert.Problem != "":
		e.reportError(Warning, "it keeps an earlier certificate, and could not start again: "+cert.Problem, "")
	case left < soon:
		e.report(Warning, fmt.Sprintf("its certificate expires on %s", date), renew)
	case cert.SelfSigned:
		e.report(Warning, "its certificate is self-signed, so browsers warn of it", "set gateway.tls.acme.domain, or certPath and keyPath, or use gateway.tailscale.mode")
	default:
		e.pass("its certificate is good until %s", date)
	}
}

// checkTailscale says whether a gateway that is not running could be published.
func (e *checker) checkTailscale(ctx context.Context) {
	if e.cfg == nil || e.cfg.Gateway.Tailscale.Mode == "off" {
		return
	}
	if _, err := tailscale.MachineName(ctx, e.cfg); err != nil {
		e.reportError(Problem, "it could not be published through Tailscale: "+err.Error(), "")
	}
}
