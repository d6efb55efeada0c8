package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"chela/internal/api/client"
	"chela/internal/api/protocol"
	"chela/internal/base/nethost"
	"chela/internal/base/texts"
	"chela/internal/config"
)

// addressWait is how long a gateway that has just started gets to be published or to have its certificate issued.
const addressWait = 20 * time.Second

const noPhoneAddress = `a phone cannot reach the gateway, which listens on this machine only. Choose a way, and run ` + "`chela gateway restart`" + `:
  chela config set gateway.tailscale.mode serve         private and encrypted; needs Tailscale here and on the phone
  chela config set gateway.bind lan                     for the same Wi-Fi; not encrypted until you set up gateway.tls
  chela config set gateway.publicOrigin https://NAME    if a proxy of your own leads here`

// page returns the address of the web app: for a phone with --qr, and otherwise for a browser on this machine.
func (f dashboardFlags) page(ctx context.Context, cfg *config.Config, gateway *client.Client) (string, protocol.Reach, error) {
	address, err := f.to.address(cfg)
	if err != nil {
		return "", protocol.Reach{}, err
	}
	page, err := url.Parse("http" + strings.TrimPrefix(address, "ws"))
	if err != nil {
		return "", protocol.Reach{}, err
	}
	reach, err := askReach(ctx, gateway, f.qr)
	switch remote := f.to.remote(cfg); {
	case err != nil:
		return "", reach, err
	case remote && (!f.qr || !nethost.IsLoopback(page.Hostname())):
	case f.qr && reach.PublicURL == "":
		return "", reach, whyUnreachable(reach)
	case f.qr:
		return reach.PublicURL, reach, nil
	case reach.TLS == nil || slices.Contains(reach.TLS.Names, page.Hostname()):
	case reach.PublicURL != "": // A browser refuses an address that the certificate is not for.
		return reach.PublicURL, reach, nil
	case len(reach.TLS.Names) > 0:
		page.Host = net.JoinHostPort(reach.TLS.Names[0], page.Port())
	case reach.TLS.Fingerprint == "":
		return "", reach, whyUnreachable(reach)
	}
	return page.String(), reach, nil
}

// askReach asks how the gateway is reached. It waits for a certificate that is being fetched, and if public is set, for
// a route that is being set up.
func askReach(ctx context.Context, gateway *client.Client, public bool) (reach protocol.Reach, err error) {
	_ = poll(ctx, addressWait, func() (bool, error) { // When the time is up, the last answer says what is missing.
		var health struct{ Gateway protocol.Gateway }
		err = gateway.Call(ctx, "health", nil, &health)
		reach = health.Gateway.Reach
		pending := reach.TLS != nil && reach.TLS.Problem == protocol.Pending || public && reach.Tailscale != nil && reach.Tailscale.Problem == protocol.Pending
		return err != nil || !pending, nil //nolint:nilerr // askReach returns it
	})
	return reach, err
}

func whyUnreachable(reach protocol.Reach) error {
	switch {
	case reach.Tailscale != nil:
		return fmt.Errorf("the gateway is not published through Tailscale: %s", texts.Printable(reach.Tailscale.Problem))
	case reach.TLS != nil && reach.TLS.Fingerprint == "":
		return fmt.Errorf("the gateway has no certificate: %s", texts.Printable(reach.TLS.Problem))
	default:
		return errors.New(noPhoneAddress)
	}
}

// phoneAdvice says how to use the QR code of a link to page.
func phoneAdvice(page string, reach protocol.Reach) string {
	const scan = "Scan the code with your phone's camera."
	switch t := reach.Tailscale; {
	case t != nil && t.URL == page && t.Mode == "serve":
		return "Connect your phone to Tailscale. " + scan
	case strings.HasPrefix(page, "http://"):
		return "This address is not encrypted, so use it only on a network that you trust. " + scan
	case reach.TLS != nil && reach.TLS.SelfSigned && (t == nil || t.URL != page):
		return "The certificate is self-signed, so the browser will warn of it; `chela status` shows its fingerprint. " + scan
	default:
		return scan
	}
}
