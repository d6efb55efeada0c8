package gateway

import "chela/internal/config"

// Preflight returns the error that would keep a gateway from starting with cfg, and whether other machines could reach
// it. If tryPort is set, it briefly opens the port. It writes nothing.
func Preflight(cfg *config.Config, tryPort bool) (exposed bool, err error) {
	address, err := listenAddress(cfg.Gateway)
	if err != nil {
		return false, err
	}
	exposed = !address.IP.IsLoopback()
	if err := checkAuth(cfg.Gateway.Auth, !exposed); err != nil || !tryPort {
		return exposed, err
	}
	listener, err := listen(address)
	if err != nil {
		return exposed, err
	}
	return exposed, listener.Close()
}
