package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

// A gate holds tasks until the test opens it.
type gate struct {
	t        *testing.T
	port     int
	arrivals chan *arrival
	opened   chan struct{}
	seen     map[string][]*arrival // by node, and not yet returned by nextOn
}

// An arrival is a task at a gate.
type arrival struct {
	node, input string
	conn        net.Conn
	// gone is closed when the task and all that it started have ended.
	gone chan struct{}
}

func newGate(t *testing.T) *gate {
	listener := check.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	g := &gate{t, listener.Addr().(*net.TCPAddr).Port, make(chan *arrival, 10_000), make(chan struct{}), map[string][]*arrival{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go g.hold(conn)
		}
	}()
	return g
}

func (g *gate) hold(conn net.Conn) {
	defer conn.Close()
	line, _ := bufio.NewReader(conn).ReadString('\n')
	a := &arrival{conn: conn, gone: make(chan struct{})}
	a.node, a.input, _ = strings.Cut(strings.TrimSpace(line), " ")
	g.arrivals <- a
	go func() {
		defer close(a.gone)
		_, _ = io.Copy(io.Discard, conn)
	}()
	select {
	case <-g.opened:
		a.release()
		<-a.gone
	case <-a.gone:
	}
}

// before returns a command that waits at the gate first.
func (g *gate) before(command string) string {
	return fmt.Sprintf(`exec 9<>/dev/tcp/127.0.0.1/%d; echo "$URMIA_NODE ${URMIA_INPUT:-}" >&9; read -r -u 9; %s`, g.port, command)
}

func (g *gate) next() *arrival {
	g.t.Helper()
	return check.Receive(g.t, g.arrivals)
}

// nextOn waits for a task on a node. The others stay at the gate, so their nodes take none of its work.
func (g *gate) nextOn(node string) *arrival {
	g.t.Helper()
	for len(g.seen[node]) == 0 {
		a := g.next()
		g.seen[a.node] = append(g.seen[a.node], a)
	}
	a := g.seen[node][0]
	g.seen[node] = g.seen[node][1:]
	return a
}

// open lets all tasks pass from now on.
func (g *gate) open() { close(g.opened) }

func (a *arrival) release() { _, _ = io.WriteString(a.conn, "\n") }
