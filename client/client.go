// Package client talks to an Urmia cluster through the HTTP API of any of its runners.
//
// A name without a leading slash is under the owner's own /OWNER/stor/. A request that gets no
// answer is tried again, at the next runner; each that changes something carries an id, and applies
// once. Errors can be tested with errors.Is against the codes of package job.
package client

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"sync/atomic"

	"github.com/urmia/urmia/internal/hostport"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// Config says how to reach a cluster. What it leaves out comes from URMIA_ADDR, URMIA_KEY_FILE and
// URMIA_OWNER, and failing those from the user's own default runner and login name.
type Config struct {
	// Addr is a comma-separated list of runners. Any that is up serves.
	Addr    string
	KeyFile string
	Owner   string
}

// A Client is safe for concurrent use.
type Client struct {
	addrs     []string
	current   atomic.Int32
	owner     string
	transport *http.Transport
}

// New returns a client. It connects when it is first used.
func New(config Config) (*Client, error) {
	c := &Client{owner: cmp.Or(config.Owner, os.Getenv("URMIA_OWNER"))}
	if c.owner == "" {
		c.owner = os.Getenv("USER")
		if account, err := user.Current(); err == nil {
			c.owner = account.Username
		}
	}
	if err := metadata.CheckOwner(c.owner); err != nil {
		return nil, err
	}
	given := cmp.Or(config.KeyFile, os.Getenv("URMIA_KEY_FILE"))
	key, err := trust.LoadKey(cmp.Or(given, filepath.Join(wire.DefaultDataDir(), wire.KeyFile)))
	switch {
	case err == nil:
	case given != "" || !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case config.Addr+os.Getenv("URMIA_ADDR") != "":
		return nil, errors.New("the cluster's key is missing: set URMIA_KEY_FILE, or give --key-file")
	default:
		return nil, errors.New("no cluster to talk to: start `urmia runner`, or set URMIA_ADDR and URMIA_KEY_FILE")
	}
	c.transport = wire.NewTransport(key.TLS())

	own, _ := os.ReadFile(filepath.Join(wire.DefaultDataDir(), wire.AddrFile)) // there may be no such runner
	addresses := cmp.Or(config.Addr, os.Getenv("URMIA_ADDR"), string(own), "127.0.0.1")
	if c.addrs, err = hostport.NormalizeList(addresses, wire.DefaultPort); err != nil {
		return nil, job.Errorf(job.Invalid, "--addr or URMIA_ADDR: %v", err)
	}
	return c, nil
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// FullName returns a name as the cluster knows it.
func (c *Client) FullName(name string) string { return metadata.FullName(c.owner, name) }

func (c *Client) fullNames(names []string) ([]job.Text, error) {
	if err := job.RefuseURLs(names...); err != nil {
		return nil, err
	}
	full := make([]job.Text, len(names))
	for i, name := range names {
		if name == "" { // most likely an unset variable, which must not come to mean everything
			return nil, job.Errorf(job.Invalid, "a name is empty")
		}
		full[i] = job.Text(c.FullName(name))
	}
	return full, nil
}
