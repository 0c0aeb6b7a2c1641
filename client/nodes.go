package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/urmia/urmia/job"
)

// Nodes lists the cluster's nodes.
func (c *Client) Nodes(ctx context.Context) (nodes []job.Node, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/nodes", nil, &nodes)
	return nodes, err
}

// NodesWithVitals is Nodes that also asks each node about its load and its disk.
func (c *Client) NodesWithVitals(ctx context.Context) (nodes []job.Node, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/nodes?vitals=true", nil, &nodes)
	return nodes, err
}

// ForgetNode removes a node that is down from the cluster's list. The error is job.Conflict if the
// node has the only replica of an object.
func (c *Client) ForgetNode(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/v1/nodes/"+url.PathEscape(name), nil, nil)
}

// ForceForgetNode is ForgetNode even if objects are lost with the node.
func (c *Client) ForceForgetNode(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/v1/nodes/"+url.PathEscape(name)+"?force=true", nil, nil)
}

// DrainNode moves all copies off a node, which then takes no more, and returns how many it made.
// Unless oneCopy is set, it refuses to leave objects with a single node.
func (c *Client) DrainNode(ctx context.Context, name string, oneCopy bool) (int, error) {
	var health job.Health
	err := c.call(ctx, http.MethodPut, "/v1/nodes/"+url.PathEscape(name)+"/drain?one_copy="+strconv.FormatBool(oneCopy), nil, &health)
	return health.Copied, err
}

// UndrainNode lets a node hold copies again.
func (c *Client) UndrainNode(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/v1/nodes/"+url.PathEscape(name)+"/drain", nil, nil)
}

// Vitals returns the figures of the runner that answers.
func (c *Client) Vitals(ctx context.Context) (vitals job.Vitals, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/vitals", nil, &vitals)
	return vitals, err
}
