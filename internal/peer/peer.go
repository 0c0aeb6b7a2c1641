// Package peer makes calls from one runner to another.
//
// A call ends when its node goes down or restarts, and a stream also when it makes no progress.
// Any failure to get an answer is a job.Unavailable error that names the node.
package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

const (
	// routePrefix starts every route between runners.
	routePrefix = "/peer/1/"
	// nodeHeader guards against another node that has taken over an address.
	nodeHeader = "Urmia-Node"
	// Stall is how long a stream may make no progress.
	Stall = 30 * time.Second
)

// A Client calls other runners.
type Client struct {
	Self      uuid.UUID
	Transport http.RoundTripper
	View      *naming.View
}

// call is one request, and the reader of its answer.
type call struct {
	node     naming.Node
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	body     io.ReadCloser
}

func (c *Client) begin(ctx context.Context, node naming.Node) *call {
	k := &call{node: node}
	k.ctx, k.cancel = c.View.WhileUp(ctx, node)
	k.watchdog = time.AfterFunc(Stall, func() {
		k.cancel(job.Errorf(job.Unavailable, "node %s made no progress for %v", node.Name, Stall))
	})
	k.watchdog.Stop()
	return k
}

func (k *call) send(transport http.RoundTripper, route string, body io.Reader, upgrade bool) error {
	request, err := http.NewRequestWithContext(k.ctx, http.MethodPost, wire.URL(k.node.Addr, routePrefix+route), body)
	if err == nil {
		request.Header.Set(nodeHeader, k.node.ID.String())
		if upgrade {
			request.Header.Set("Connection", "Upgrade")
			request.Header.Set("Upgrade", "urmia")
		}
		k.body, err = wire.Do(transport, request)
	}
	if err != nil {
		err = k.explain(err)
		k.cancel(err)
	}
	return err
}

func (k *call) explain(err error) error {
	var answer *job.Error
	switch {
	case err == nil, errors.As(err, &answer):
		return err
	case k.ctx.Err() != nil:
		return context.Cause(k.ctx)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return job.Errorf(job.Unavailable, "node %s does not answer at %s, its --advertise address: %v", k.node.Name, k.node.Addr, op.Err)
	}
	return job.Errorf(job.Unavailable, "node %s: %v", k.node.Name, err)
}

func (k *call) Read(p []byte) (int, error) {
	k.watchdog.Reset(Stall)
	defer k.watchdog.Stop()
	n, err := k.body.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, k.explain(err)
}

func (k *call) Close() error {
	defer k.cancel(nil)
	return k.body.Close()
}

// Call sends a request and decodes the reply. The node may take as long as it needs.
func (c *Client) Call(ctx context.Context, node naming.Node, route string, request, reply any) error {
	return c.Send(ctx, node, route, bytes.NewReader(codec.Marshal(request)), reply)
}

// Send is Call with a body that is streamed.
func (c *Client) Send(ctx context.Context, node naming.Node, route string, body io.Reader, reply any) error {
	k := c.begin(ctx, node)
	if err := k.send(c.Transport, route, body, false); err != nil {
		return err
	}
	defer k.Close()
	data, err := io.ReadAll(k)
	if err != nil {
		return err
	}
	return codec.Unmarshal(data, reply)
}

// A Stream is an answer of several files.
type Stream struct {
	*frames.Reader
	io.Closer
}

// Fetch sends a request whose answer is a stream.
func (c *Client) Fetch(ctx context.Context, node naming.Node, route string, request any) (*Stream, error) {
	k := c.begin(ctx, node)
	k.watchdog.Reset(Stall)
	defer k.watchdog.Stop()
	if err := k.send(c.Transport, route, bytes.NewReader(codec.Marshal(request)), false); err != nil {
		return nil, err
	}
	return &Stream{frames.NewReader(k), k}, nil
}

// Connect turns a request into a two-way connection, which is closed when ctx or the node ends.
func (c *Client) Connect(ctx context.Context, node naming.Node, route string, request any) (io.ReadWriteCloser, error) {
	k := c.begin(ctx, node)
	if err := k.send(c.Transport, route, bytes.NewReader(codec.Marshal(request)), true); err != nil {
		return nil, err
	}
	context.AfterFunc(k.ctx, func() { _ = k.body.Close() })
	conn, upgraded := k.body.(io.ReadWriter)
	if !upgraded {
		return nil, errors.Join(job.Errorf(job.Internal, "node %s did not accept the connection", node.Name), k.Close())
	}
	return struct {
		io.ReadWriter
		io.Closer
	}{conn, k}, nil
}
