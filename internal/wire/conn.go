package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/urmia/urmia/internal/disk"
)

// A secureConn is a TLS connection that sends a long write's records together. By itself, package
// tls makes a system call, and wakes the reader, for each 16 KiB.
type secureConn struct {
	*tls.Conn
	below   *gathering
	writing sync.Mutex
}

const (
	recordSize       = 16 << 10
	handshakeTimeout = 10 * time.Second
)

// shakeHands closes the connection if it fails.
func (c *secureConn) shakeHands(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err := c.HandshakeContext(ctx)
	if err != nil {
		_ = c.below.Close()
	}
	return err
}

func (c *secureConn) Write(data []byte) (int, error) {
	if len(data) <= recordSize {
		return c.Conn.Write(data)
	}
	if err := c.Handshake(); err != nil { // it waits for answers, so it must not be held back
		return 0, err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.below.begin()
	n, err := c.Conn.Write(data)
	return n, cmp.Or(err, c.below.end())
}

// Close does not wait for a write that is stuck, to say goodbye after it.
func (c *secureConn) Close() error {
	if !c.writing.TryLock() {
		return c.below.Close()
	}
	defer c.writing.Unlock()
	return c.Conn.Close()
}

// A gathering holds writes back from begin to end, as far as its buffer has room.
type gathering struct {
	net.Conn
	mu   sync.Mutex
	held []byte
}

func (g *gathering) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = disk.TakeBuffer()[:0]
}

func (g *gathering) Write(record []byte) (_ int, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == nil {
		return g.Conn.Write(record)
	}
	if len(g.held)+len(record) > cap(g.held) {
		_, err = g.Conn.Write(g.held)
		g.held = g.held[:0]
	}
	g.held = append(g.held, record...)
	return len(record), err
}

func (g *gathering) end() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, err := g.Conn.Write(g.held)
	disk.ReturnBuffer(g.held)
	g.held = nil
	return err
}

func secure(conn net.Conn, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) *secureConn {
	below := &gathering{Conn: conn}
	return &secureConn{Conn: side(below, config), below: below}
}

// Dial connects to a listener that Secure has made.
func Dial(ctx context.Context, addr string, config *tls.Config) (net.Conn, error) {
	plain, err := (&net.Dialer{Timeout: 5 * time.Second, KeepAliveConfig: KeepAlive}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	conn := secure(plain, config, tls.Client)
	if err := conn.shakeHands(ctx); err != nil {
		return nil, err
	}
	return conn, nil
}

// Secure returns a listener whose connections use TLS. It tells refused of each handshake that fails.
func Secure(listener net.Listener, config *tls.Config, refused func(net.Addr, error)) net.Listener {
	return secureListener{listener, config, refused}
}

type secureListener struct {
	net.Listener
	config  *tls.Config
	refused func(net.Addr, error)
}

func (l secureListener) Accept() (net.Conn, error) {
	plain, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := secure(plain, l.config, tls.Server)
	go func() {
		if err := conn.shakeHands(context.Background()); err != nil {
			l.refused(plain.RemoteAddr(), err)
		}
	}()
	return conn, nil
}
