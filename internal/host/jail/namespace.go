package jail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"chela/internal/host/jail/keeper"
)

// keeperClient is chela's side of a keeper.
type keeperClient interface {
	// ask sends a request with copies of some files, and returns the reply and the files that came with it.
	ask(req keeper.Request, files ...*os.File) (keeper.Reply, []*os.File, error)
	// bind returns a socket inside the namespace: a TCP listener if stream is set, and otherwise a UDP socket.
	bind(address netip.AddrPort, stream bool) (*os.File, error)
	connect(ctx context.Context, address netip.AddrPort) (*os.File, error)
	// close makes the keeper end, and waits for that.
	close()
}

// errKeeperGone says that a keeper has ended or no longer answers.
var errKeeperGone = errors.New("the sandbox's keeper process has ended")

// Namespace is a network namespace in which commands run.
type Namespace struct {
	keeper keeperClient
	shared bool // by all the commands of a session

	mu      sync.Mutex
	served  map[endpoint]io.Closer
	closed  bool
	serving sync.WaitGroup
}

type endpoint struct {
	address netip.AddrPort
	stream  bool
}

func newNamespace(k keeperClient, shared bool) *Namespace {
	return &Namespace{keeper: k, shared: shared, served: map[endpoint]io.Closer{}}
}

// Serve listens on a TCP address inside the namespace, and runs serve in a goroutine. The listener closes when the
// namespace ends, and serve must then return. Serve does nothing if the address is served already.
func (ns *Namespace) Serve(address string, serve func(net.Listener)) error {
	return serveOn(ns, address, true, net.FileListener, serve)
}

// ServePacket is Serve for UDP.
func (ns *Namespace) ServePacket(address string, serve func(net.PacketConn)) error {
	return serveOn(ns, address, false, net.FilePacketConn, serve)
}

func serveOn[S io.Closer](ns *Namespace, address string, stream bool, convert func(*os.File) (S, error), serve func(S)) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.closed {
		return errKeeperGone
	}
	if ns.served[endpoint{parsed, stream}] != nil {
		return nil
	}
	file, err := ns.keeper.bind(parsed, stream)
	if err != nil {
		return fmt.Errorf("listening on %s in the sandbox: %w", address, err)
	}
	defer file.Close()
	socket, err := convert(file)
	if err != nil {
		return err
	}
	ns.served[endpoint{parsed, stream}] = socket
	ns.serving.Go(func() { serve(socket) })
	return nil
}

// ownListeners lists the TCP addresses that chela serves inside.
func (ns *Namespace) ownListeners() (own []netip.AddrPort) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	for e := range ns.served {
		if e.stream {
			own = append(own, e.address)
		}
	}
	return own
}

// servers lists the addresses on which commands listen.
func (ns *Namespace) servers() (found []netip.AddrPort) {
	reply, _, _ := ns.keeper.ask(keeper.Request{Op: keeper.OpPorts, Known: len(ns.ownListeners())}) // one that has ended has none
	own := ns.ownListeners()
	for _, l := range reply.Listeners {
		ip, ok := netip.AddrFromSlice(l.IP)
		if address := netip.AddrPortFrom(ip.Unmap(), l.Port); ok && !slices.Contains(own, address) {
			found = append(found, address)
		}
	}
	return found
}

func (ns *Namespace) dial(ctx context.Context, port int) (net.Conn, error) {
	if port <= 0 || port > 65535 {
		return nil, ErrNotListening
	}
	own := ns.ownListeners()
	for _, ip := range []netip.Addr{loopback(), netip.IPv6Loopback()} {
		address := netip.AddrPortFrom(ip, uint16(port))
		if slices.ContainsFunc(own, func(o netip.AddrPort) bool {
			return o == address || o.Port() == address.Port() && o.Addr().IsUnspecified() && o.Addr().Is4() == ip.Is4()
		}) {
			continue
		}
		file, err := ns.keeper.connect(ctx, address)
		if err == nil {
			defer file.Close()
			return net.FileConn(file)
		}
		// A kernel without IPv6 fails in several ways, and all mean that nothing listens there.
		if ctx.Err() != nil || ip.Is4() && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, errKeeperGone) {
			return nil, err
		}
	}
	return nil, ErrNotListening
}

func (ns *Namespace) isIdle() bool {
	reply, _, err := ns.keeper.ask(keeper.Request{Op: keeper.OpBusy})
	return errors.Is(err, errKeeperGone) || err == nil && !reply.Busy
}

func (ns *Namespace) isGone() bool {
	_, _, err := ns.keeper.ask(keeper.Request{Op: keeper.OpBusy})
	return errors.Is(err, errKeeperGone)
}

func (ns *Namespace) close() {
	ns.keeper.close()
	ns.mu.Lock()
	ns.closed = true
	for _, socket := range ns.served {
		_ = socket.Close()
	}
	ns.mu.Unlock()
	ns.serving.Wait()
}
