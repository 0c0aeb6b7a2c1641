package wire

import (
	"io"
	"net"
	"testing"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/internal/trust"
)

func TestEveryWriteArrivesWithoutWaitingForTheNext(t *testing.T) {
	config, refusals := trust.NewKey().TLS(), make(chan error, 1)
	listener := Secure(check.Must(net.Listen("tcp", "127.0.0.1:0")), config, func(_ net.Addr, err error) { refusals <- err })
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = disk.Copy(conn, conn) }() // the client sees what goes wrong
		}
	}()
	conn, text := check.Must(Dial(t.Context(), listener.Addr().String(), config)), sample.Prose(1, 40*recordSize)
	defer conn.Close()
	rapid.Check(t, func(t *rapid.T) {
		sent := text[:rapid.IntRange(1, 39).Draw(t, "records")*recordSize+rapid.IntRange(-1, 1).Draw(t, "more")]
		written, echo := make(chan error), make([]byte, len(sent))
		go func() { _, err := conn.Write(sent); written <- err }()
		check.Must(io.ReadFull(conn, echo))
		check.OK(t, <-written)
		check.Equal(t, string(echo) == string(sent), true)
	})

	_, err := Dial(t.Context(), listener.Addr().String(), trust.NewKey().TLS())
	check.Is(t, err, trust.ErrOtherKey)
	check.Fails(t, check.Receive(t, refusals))
}
