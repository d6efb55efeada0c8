// Package jail runs commands in Linux namespaces. The commands of one session share a network that holds only a
// loopback interface, and see only each other's processes. Each has its own view of the files.
//
// The namespaces are held by a keeper process, which package keeper describes. chela asks it for sockets inside the
// network, so it serves the commands and reaches their servers with no relay between.
package jail

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Resolver is the name server in the commands' /etc/resolv.conf. Nothing answers there unless chela serves it.
const Resolver = "127.0.0.53"

// idleTime is how long a namespace with no process in it is kept for the next command.
const idleTime = 15 * time.Second

// ErrNotListening says that no command of the session listens on a port.
var ErrNotListening = errors.New("no command of this session listens there")

// Network is the network of one session's commands. It starts nothing until a command runs, and holds nothing once
// they have all been gone for a while. It is safe for concurrent use, and the nil Network has no servers.
type Network struct {
	beforeCommand func(*Namespace) error
	idleTime      time.Duration

	// changing is held while a command starts or a namespace is retired, so that the two never meet.
	changing sync.Mutex
	timer    *time.Timer

	mu sync.Mutex
	// namespaces holds the one that commands share. Under bubblewrap, it holds one for each command instead.
	namespaces []*Namespace
	forwards   map[int]*forwarder
}

// NewNetwork returns a network whose only ways out are those that beforeCommand serves. That function is called
// before each command starts, with the namespace that it will run in; an error stops the command. It may be nil.
func NewNetwork(beforeCommand func(*Namespace) error) *Network {
	if beforeCommand == nil {
		beforeCommand = func(*Namespace) error { return nil }
	}
	return &Network{beforeCommand: beforeCommand, idleTime: idleTime}
}

func (n *Network) current() []*Namespace {
	if n == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.namespaces)
}

// Ports lists, in order, the TCP ports on which the session's commands listen.
func (n *Network) Ports() (ports []int) {
	for _, ns := range n.current() {
		for _, server := range ns.servers() {
			ports = append(ports, int(server.Port()))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Dial connects to the server that a command of the session runs on a port. It fails with ErrNotListening if there
// is none, and never reaches what chela itself serves inside.
func (n *Network) Dial(ctx context.Context, port int) (net.Conn, error) {
	for _, ns := range n.current() {
		if conn, err := ns.dial(ctx, port); !errors.Is(err, ErrNotListening) {
			return conn, err
		}
	}
	return nil, fmt.Errorf("port %d: %w", port, ErrNotListening)
}

// Close ends the session's namespaces, with the processes that share one. A later command would make a new one.
func (n *Network) Close() {
	if n != nil {
		n.retire(func(*Namespace) bool { return true })
	}
}

// add records a new namespace. The caller holds n.changing.
func (n *Network) add(ns *Namespace) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.namespaces = append(n.namespaces, ns)
}

// postponeRetiring restarts the wait for idle namespaces. The caller holds n.changing.
func (n *Network) postponeRetiring() {
	if n.timer != nil {
		n.timer.Stop()
	}
	if len(n.current()) > 0 {
		n.timer = time.AfterFunc(n.idleTime, func() { n.retire((*Namespace).isIdle) })
	}
}

// retire closes some of the namespaces, and the forwards whose servers have gone.
func (n *Network) retire(which func(*Namespace) bool) {
	n.changing.Lock()
	retired := slices.DeleteFunc(n.current(), func(ns *Namespace) bool { return !which(ns) })
	n.mu.Lock()
	n.namespaces = slices.DeleteFunc(n.namespaces, func(ns *Namespace) bool { return slices.Contains(retired, ns) })
	n.mu.Unlock()
	n.postponeRetiring()
	n.changing.Unlock()
	for _, ns := range retired {
		ns.close()
	}
	if len(n.current()) == 0 {
		n.closeForwards()
	}
}

// connectServers lets a command that has a namespace of its own reach the servers that earlier commands left running.
func (n *Network) connectServers(ns *Namespace, ports []int) {
	for _, port := range ports {
		address := netip.AddrPortFrom(loopback(), uint16(port)).String()
		_ = ns.Serve(address, func(l net.Listener) { n.relay(l, port) }) // if the port is taken, its owner has it
	}
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
