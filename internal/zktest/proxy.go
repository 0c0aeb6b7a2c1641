package zktest

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A Proxy forwards TCP connections to one address, with faults on demand.
type Proxy struct {
	Addr string

	listener       net.Listener
	target         string
	dropReply      atomic.Bool
	dropSetWatches atomic.Bool
	cut            sync.RWMutex // locked during a partition
	isCut          bool

	mu    sync.Mutex
	conns []net.Conn
}

// NewProxy listens on loopback.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: listener.Addr().String(), listener: listener, target: target}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client)
		}
	}()
	return p, nil
}

// DropNextReply makes the proxy swallow the next bytes from the target, and hang up.
func (p *Proxy) DropNextReply() { p.dropReply.Store(true) }

// Partition makes the proxy hold all bytes back, or, with false, pass them on.
func (p *Proxy) Partition(on bool) {
	if on && !p.isCut {
		p.cut.Lock()
	} else if !on && p.isCut {
		p.cut.Unlock()
	}
	p.isCut = on
}

// Close stops listening and hangs up on everyone.
func (p *Proxy) Close() {
	defer p.Partition(false)
	_ = p.listener.Close()
	p.Disconnect()
}

// DropSetWatches makes the proxy discard the request by which a ZooKeeper client restores its watches, on
// the connections that are made while it is on. To the server, those end before the request arrives.
func (p *Proxy) DropSetWatches(on bool) { p.dropSetWatches.Store(on) }

// ConnectionCount returns how many connections the proxy has accepted since the last Disconnect.
func (p *Proxy) ConnectionCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns) / 2
}

// Disconnect closes all current connections.
func (p *Proxy) Disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}

func (p *Proxy) forward(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	p.mu.Lock()
	p.conns = append(p.conns, client, server)
	p.mu.Unlock()
	pump := func(to, from net.Conn) {
		writer := faultyWriter{p, to, from == server}
		if from == client && p.dropSetWatches.Load() {
			copyWithoutSetWatches(writer, from)
		} else {
			_, _ = io.Copy(writer, from)
		}
		_, _ = client.Close(), server.Close()
	}
	go pump(server, client)
	pump(client, server)
}

// copyWithoutSetWatches forwards ZooKeeper requests until either side fails. After the handshake, each is a
// big-endian int32 length, followed by a transaction id and an opcode of the same type.
func copyWithoutSetWatches(server io.Writer, client io.Reader) {
	const opcodeOffset, setWatchesOpcode = 8, 101
	for isHandshake := true; ; isHandshake = false {
		packet := make([]byte, 4)
		if _, err := io.ReadFull(client, packet); err != nil {
			return
		}
		packet = append(packet, make([]byte, binary.BigEndian.Uint32(packet))...)
		if _, err := io.ReadFull(client, packet[4:]); err != nil {
			return
		}
		if !isHandshake && binary.BigEndian.Uint32(packet[opcodeOffset:]) == setWatchesOpcode {
			continue
		}
		if _, err := server.Write(packet); err != nil {
			return
		}
	}
}

type faultyWriter struct {
	proxy   *Proxy
	to      io.Writer
	isReply bool
}

func (w faultyWriter) Write(data []byte) (int, error) {
	if w.isReply && w.proxy.dropReply.Swap(false) {
		return 0, io.ErrClosedPipe
	}
	w.proxy.cut.RLock()
	w.proxy.cut.RUnlock() //nolint:staticcheck // it only waits
	return w.to.Write(data)
}
