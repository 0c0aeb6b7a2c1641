package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"os/exec"
	"slices"
	"strconv"

	"github.com/urmia/urmia/internal/zktest"
)

// A redis is the least of a client, so that the server is what is timed.
type redis struct {
	*bufio.ReadWriter
	last []byte
}

// redis is a contender with a Redis server of its own for each run. Redis only stores values, and
// does not add them up.
func (b *bench) redis(load func(*redis) func() float32) contender {
	return b.ifInstalled("redis-server", contender{"Redis", func() measure {
		addr := must(zktest.FreeAddr())
		host, port, _ := net.SplitHostPort(addr)
		server := exec.Command("redis-server", "--bind", host, "--port", port, "--save", "", "--protected-mode", "no")
		awaitLine(server, "Ready to accept")
		defer server.Wait()
		defer server.Process.Kill()
		conn := must(net.Dial("tcp", addr))
		defer conn.Close()
		return timeIt(load(&redis{ReadWriter: bufio.NewReadWriter(bufio.NewReaderSize(conn, 64<<10), bufio.NewWriterSize(conn, 64<<10))}))
	}})
}

// call sends a command, and returns the last string of its reply.
func (r *redis) call(words ...[]byte) []byte {
	line := func(kind byte, n int) {
		must(r.Write(append(strconv.AppendInt(append(r.AvailableBuffer(), kind), int64(n), 10), "\r\n"...)))
	}
	line('*', len(words))
	for _, word := range words {
		line('$', len(word))
		must(r.Write(word))
		must(r.WriteString("\r\n"))
	}
	ok(r.Flush())
	for left := 1; left > 0; left-- {
		head := must(r.ReadSlice('\n'))
		switch n, _ := strconv.Atoi(string(head[1 : len(head)-2])); head[0] {
		case '*':
			left += n
		case '$':
			r.last = slices.Grow(r.last[:0], n+2)[:n+2]
			must(io.ReadFull(r, r.last))
			r.last = r.last[:n]
		case '-':
			panic(fmt.Errorf("redis: %s", head))
		}
	}
	return r.last
}

func lastFloat(value []byte) float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(value[len(value)-4:]))
}
