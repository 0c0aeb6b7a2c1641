// Package runner wires Urmia's parts into a node. [Serve] is the daemon, `urmia runner`. [Run] is
// the same node with nothing around it, `urmia run`: its coordination is in memory, its inputs are
// local files, and it opens no port.
//
// A daemon's disk, slots and task outputs last as long as its process. All that talks to ZooKeeper
// belongs to one session, and is built again when that is lost (member.go).
package runner

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/boltfile"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/hostport"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/task"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

// stopGrace is how long a stopping runner lets transfers finish.
const stopGrace = 10 * time.Second

// failureGrace is how long a runner whose database has failed waits for its parts to stop.
const failureGrace = 2 * time.Second

// A daemon is what lasts as long as a runner's process.
type daemon struct {
	Config
	self  naming.Node
	data  *dataDir
	key   trust.Key
	blobs *blob.Store
	// epoch is the highest catalog epoch of the sessions so far. The disk may have a lower one.
	epoch        uint64
	exports      *inplace.Exports
	tasks        *task.Host
	transport    *http.Transport
	embedded     *coord.Embedded // nil with ZooKeeper
	door         door
	zkTLS        *tls.Config
	awaitedNodes atomic.Pointer[[]string]    // see metadata.Restore
	view         atomic.Pointer[naming.View] // nil between sessions
}

// Serve runs a node until ctx ends. It then stops its tasks and leaves the cluster at once, so that
// others take over its work without waiting for its session to expire.
func Serve(ctx context.Context, config Config) (err error) {
	if err := config.fillDefaults(); err != nil {
		return err
	}
	d := &daemon{Config: config}
	if d.zkTLS, err = d.zooKeeperTLS(); err != nil {
		return err
	}
	if d.exports, err = inplace.NewExports(d.Name, d.Exports); err != nil {
		return err
	}
	if d.data, err = openDataDir(d.DataDir); err != nil {
		return err
	}
	defer d.data.close()
	d.adjustReserveFile()
	if d.key, d.KeyFile, err = d.data.loadKey(d.KeyFile); err != nil {
		return err
	}
	if d.ZooKeeper == "" {
		d.embedded, err = coord.OpenEmbedded(filepath.Join(d.DataDir, "cluster.db"))
		if errors.Is(err, boltfile.ErrCorrupt) {
			return fmt.Errorf("%w. Move the file away, and start the runner once with --rebuild-catalog", err)
		}
		if err != nil {
			return err
		}
		defer d.embedded.Close()
	}
	ctx = d.Log.With().Str("node", d.Name).Logger().WithContext(ctx)
	if err := d.openBlobStore(ctx); err != nil {
		return err
	}
	defer d.blobs.Close()
	taskConfig, err := d.taskConfig(ctx)
	if err != nil {
		return err
	}
	defer os.Remove(taskConfig.Dir)
	d.tasks = task.NewHost(taskConfig)
	defer d.tasks.Close()
	if d.Monitor != "" {
		monitor, err := d.serveMonitor()
		if err != nil {
			return err
		}
		defer monitor.Close()
	}
	return d.serveUntilDatabaseFails(ctx)
}

// serveUntilDatabaseFails stops the node if one of its database files fails. It waits only briefly then,
// because requests may be blocked on that file.
func (d *daemon) serveUntilDatabaseFails(ctx context.Context) error {
	failures := make(chan error, 2)
	d.blobs.OnFailure(func(err error) { failures <- err })
	if d.embedded != nil {
		d.embedded.OnFailure(func(err error) { failures <- err })
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var serveErr error
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		serveErr = d.listenAndServe(ctx)
	}()
	select {
	case <-stopped:
		return serveErr
	case err := <-failures:
		stop()
		await.AtMost(context.WithoutCancel(ctx), failureGrace, stopped)
		return fmt.Errorf("%w. Start the runner again; it says so if the file must be rebuilt", err)
	}
}

func (d *daemon) listenAndServe(ctx context.Context) error {
	listener, err := (&net.ListenConfig{KeepAliveConfig: wire.KeepAlive}).Listen(ctx, "tcp", d.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	address, err := resolveAdvertisedAddress(d.Advertise, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return job.Errorf(job.Invalid, "--advertise: %v", err)
	}
	directoryLock, err := d.data.identifyLock()
	if err != nil {
		return err
	}
	d.self = naming.Node{
		ID: d.data.Node, Incarnation: uuid.New(), Name: d.Name, Slots: d.Slots, Exports: d.exports.Names(),
		Addr: address, DirectoryLock: directoryLock, Rebuilding: d.RebuildCatalog,
	}
	security := d.key.TLS()
	d.transport = wire.NewTransport(security)
	defer d.transport.CloseIdleConnections()
	server := &http.Server{
		Handler: &d.door, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: stdlog.New(httpLog{zerolog.Ctx(ctx)}, "", 0),
		// Handlers get the logger, and outlive ctx for stopGrace.
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
	}
	limitConnections(server, d.MaxConnections)
	defer server.Close()
	refused := func(from net.Addr, err error) {
		zerolog.Ctx(ctx).Warn().Err(err).Stringer("from", from).Msg("refused a connection")
	}
	go func() { _ = server.Serve(wire.Secure(listener, security, refused)) }() // ends with the listener

	return d.stayJoined(ctx, func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
		defer cancel()
		_ = server.Shutdown(grace) // what is still open is cut
	})
}

// resolveAdvertisedAddress completes the given address with the host and the port that were bound.
func resolveAdvertisedAddress(given string, bound *net.TCPAddr) (string, error) {
	defaultHost := bound.IP.String()
	if bound.IP.IsUnspecified() {
		defaultHost, _ = os.Hostname() // an empty name is refused below
	}
	given = cmp.Or(strings.TrimSpace(given), defaultHost)
	if host, port, err := net.SplitHostPort(given); err == nil && host == "" {
		given = net.JoinHostPort(defaultHost, port)
	}
	address, err := hostport.Normalize(given, strconv.Itoa(bound.Port))
	if err != nil {
		return "", err
	}
	if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr().IsUnspecified() {
		return "", fmt.Errorf("invalid address %q: other nodes cannot connect to the unspecified address", given)
	}
	return address, nil
}

type httpLog struct{ log *zerolog.Logger }

func (l httpLog) Write(message []byte) (int, error) {
	l.log.Warn().Msg(strings.TrimSpace(string(message)))
	return len(message), nil
}
