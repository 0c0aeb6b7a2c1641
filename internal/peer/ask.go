package peer

import (
	"context"
	"sync"
	"time"

	"github.com/urmia/urmia/naming"
)

// Ask is Call for a node that may be this one, where serve answers.
func Ask[Request, Reply any](ctx context.Context, c *Client, node naming.Node, route string, serve func(Request) (Reply, error), request Request) (reply Reply, err error) {
	if node.ID == c.Self {
		return serve(request)
	}
	err = c.Call(ctx, node, route, request, &reply)
	return reply, err
}

// AskContext is Ask for a route that OnCallContext serves.
func AskContext[Request, Reply any](
	ctx context.Context, c *Client, node naming.Node, route string,
	serve func(context.Context, Request) (Reply, error), request Request,
) (Reply, error) {
	serveLocally := func(request Request) (Reply, error) { return serve(ctx, request) }
	return Ask(ctx, c, node, route, serveLocally, request)
}

// glance keeps a node that does not answer from holding up what is only shown.
const glance = 2 * time.Second

// AskAll asks several nodes at once. One that has not answered soon has the zero reply.
func AskAll[Request, Reply any](ctx context.Context, c *Client, nodes []naming.Node, route string, serve func(Request) (Reply, error), request Request) []Reply {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	replies := make([]Reply, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { replies[i], _ = Ask(ctx, c, node, route, serve, request) })
	}
	calls.Wait()
	return replies
}
