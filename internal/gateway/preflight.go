package gateway

import "chela/internal/config"

// Preflight says why a gateway could not start with cfg, and whether it would be reachable from
// other machines. If tryPort is set it holds the port for a moment. It writes nothing.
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
