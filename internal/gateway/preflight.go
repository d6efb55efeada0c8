package gateway

import (
	"cmp"

	"chela/internal/config"
	"chela/internal/gateway/certs"
)

// Preflight returns the error that would keep a gateway from starting with cfg, and whether other machines could reach
// it. If tryPort is set, it reads the certificate and briefly opens the port. It writes nothing.
func Preflight(cfg *config.Config, tryPort bool) (exposed bool, err error) {
	address, err := listenAddress(cfg.Gateway)
	if err != nil {
		return false, err
	}
	exposed = !address.IP.IsLoopback()
	err = cmp.Or(checkAuth(cfg.Gateway.Auth, !exposed), checkRemoteAuth(cfg.Gateway))
	if err == nil && tryPort && cfg.Gateway.TLS.Enabled {
		err = certs.Check(cfg)
	}
	if err != nil || !tryPort {
		return exposed, err
	}
	listener, err := listen(address)
	if err != nil {
		return exposed, err
	}
	return exposed, listener.Close()
}
