package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
)

// target is where the requests on a connection go.
type target struct {
	host   Host // with no name, each request's Host header decides
	scheme string
}

type targetKey struct{}

// targetConn is a connection whose requests all go to one target.
type targetConn struct {
	net.Conn
	target target
}

func withTarget(ctx context.Context, conn net.Conn) context.Context {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	if c, ok := conn.(*targetConn); ok {
		return context.WithValue(ctx, targetKey{}, c.target)
	}
	return ctx
}

// oneConn is a listener with a single connection.
type oneConn struct {
	conn  net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }

// readOnlyConn reads from its reader, and drops what is written.
type readOnlyConn struct {
	net.Conn
	reader io.Reader
}

func (c readOnlyConn) Read(b []byte) (int, error)  { return c.reader.Read(b) }
func (c readOnlyConn) Write(b []byte) (int, error) { return len(b), nil }

// replayConn is a connection with bytes put back in front of it.
type replayConn struct {
	net.Conn
	ahead *bytes.Reader
}

func unread(conn net.Conn, ahead []byte) net.Conn {
	if len(ahead) == 0 {
		return conn
	}
	return replayConn{conn, bytes.NewReader(ahead)}
}

func buffered(r *bufio.Reader) []byte {
	ahead, _ := r.Peek(r.Buffered()) // these bytes are there
	return bytes.Clone(ahead)
}

func (c replayConn) Read(b []byte) (int, error) {
	if c.ahead.Len() > 0 {
		return c.ahead.Read(b)
	}
	return c.Conn.Read(b)
}

// WriteTo lets io.Copy see the socket, so that the kernel can copy between two of them.
func (c replayConn) WriteTo(w io.Writer) (int64, error) {
	n, err := c.ahead.WriteTo(w)
	if err != nil {
		return n, err
	}
	rest, err := io.Copy(w, c.Conn)
	return n + rest, err
}

// writerOf returns the connection that writes to conn go to.
func writerOf(conn net.Conn) net.Conn {
	if c, ok := conn.(replayConn); ok {
		return writerOf(c.Conn)
	}
	return conn
}

// finishWriting passes on the end of one direction of a tunnel. After a clean end the other direction stays open.
func finishWriting(conn net.Conn, copyErr error) {
	if half, ok := writerOf(conn).(interface{ CloseWrite() error }); !ok || copyErr != nil || half.CloseWrite() != nil {
		_ = conn.Close()
	}
}
