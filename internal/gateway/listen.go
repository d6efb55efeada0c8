package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"chela/internal/config"
	"chela/internal/core/work"
)

// configError returns an error that is caused by the settings, so that a restart would not help.
func configError(format string, args ...any) error {
	return &work.Error{Cause: work.CauseConfig, Err: fmt.Errorf(format, args...)}
}

func listenAddress(cfg config.Gateway) (*net.TCPAddr, error) {
	switch cfg.Bind {
	case "lan":
		return &net.TCPAddr{IP: net.IPv4zero, Port: cfg.Port}, nil
	case "tailnet":
		ip, err := tailnetIP()
		return &net.TCPAddr{IP: ip, Port: cfg.Port}, err
	case "custom":
		if cfg.CustomBindHost == "" {
			return nil, configError("bind custom needs an address in gateway.customBindHost")
		}
		address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(strings.Trim(cfg.CustomBindHost, "[]"), strconv.Itoa(cfg.Port)))
		if err != nil {
			return nil, configError("gateway.customBindHost cannot be used: %w", err)
		}
		return address, nil
	default:
		return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: cfg.Port}, nil
	}
}

func tailnetIP() (net.IP, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	tailnet := netip.MustParsePrefix("100.64.0.0/10")
	for _, address := range addresses {
		if own, err := netip.ParsePrefix(address.String()); err == nil && tailnet.Contains(own.Addr()) {
			return own.Addr().AsSlice(), nil
		}
	}
	return nil, errors.New("gateway.bind is tailnet, but this machine has no Tailscale address; start Tailscale, or bind to loopback")
}

func listen(address *net.TCPAddr) (net.Listener, error) {
	const inUseOnWindows = syscall.Errno(10048)
	listener, err := net.Listen("tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, inUseOnWindows) {
		return nil, fmt.Errorf("port %d is already in use, perhaps by OpenClaw or another chela; stop that program, or choose a port with --port or gateway.port", address.Port)
	}
	return listener, err
}
