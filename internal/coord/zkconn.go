package coord

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
)

// errDenied means that an ACL denies the operation to the cluster's password.
var errDenied = errors.New("access denied: ZooKeeper holds a cluster with a different key there, " +
	"or the parent znode's ACL does not allow creating children")

const (
	defaultRoot = "/urmia"
	defaultPort = "2181"
	// layoutVersion is the version of everything stored below the root.
	layoutVersion = "/1"
	aclUser       = "urmia"
	redialPause   = 100 * time.Millisecond
)

// ZooKeeper says where a cluster's tree is.
type ZooKeeper struct {
	// Servers is "host:port,host:port", and may end in a root other than /urmia.
	Servers string
	// TLS is nil for plain connections.
	TLS *tls.Config
	// Password guards every node, through a digest ACL.
	Password       string
	SessionTimeout time.Duration
	Log            zerolog.Logger
}

// DialZooKeeper opens a session. It keeps trying the servers for one session timeout.
func DialZooKeeper(ctx context.Context, config ZooKeeper) (Session, error) {
	serverList, root, err := parseConnectString(config.Servers)
	if err != nil {
		return nil, err
	}
	servers := strings.Join(serverList, ",")
	s := &zkSession{
		id:   uuid.NewString(),
		root: root + layoutVersion,
		acl:  zk.DigestACL(zk.PermAll, aclUser, config.Password),
		tls:  config.TLS,
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.timeout.Store(int64(config.SessionTimeout))
	s.expiry = time.AfterFunc(s.Timeout(), s.lose)
	s.offline = true

	s.conn, _, err = zk.Connect(serverList, s.Timeout(),
		zk.WithDialer(s.dial), zk.WithHostProvider(&hostList{session: s.ctx}),
		zk.WithEventCallback(s.onEvent), zk.WithLogger(debugLogger{config.Log}))
	if err == nil {
		context.AfterFunc(s.ctx, s.Close)
		defer context.AfterFunc(ctx, s.lose)()
		err = s.prepare(config.Password)
	}
	if err != nil {
		s.lose()
		if errors.Is(err, ErrSessionLost) {
			if cause := s.dialErr.Load(); cause != nil {
				err = fmt.Errorf("%v: %w", *cause, err)
			}
			return nil, fmt.Errorf("no ZooKeeper server answered at %s: %w", servers, err)
		}
		return nil, fmt.Errorf("open %s at %s: %w", s.root, servers, err)
	}
	return s, nil
}

// onEvent runs in the client's receive loop, and must not block.
func (s *zkSession) onEvent(event zk.Event) {
	path := strings.TrimPrefix(event.Path, s.root)
	switch event.Type {
	case zk.EventSession:
		s.onState(event.State)
	case zk.EventNodeDataChanged:
		s.watches.fire(watchKey{path: path})
	case zk.EventNodeChildrenChanged:
		s.watches.fire(watchKey{path, true})
	default:
		s.watches.fire(watchKey{path: path}, watchKey{path, true})
	}
}

// onState keeps an expiry timer of our own: a client that is cut off never hears of its expiry.
func (s *zkSession) onState(state zk.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case state == zk.StateExpired:
		s.lose()
	case state == zk.StateHasSession:
		s.offline = false
		s.expiry.Stop()
		s.connectionCount.Add(1)
	case state == zk.StateDisconnected && !s.offline:
		s.offline = true
		s.expiry.Reset(s.Timeout())
		// The client's own restoring of watches misses events if the connection breaks again first.
		s.watches.fireAll()
	}
}

func (s *zkSession) lose() {
	s.end(ErrSessionLost)
	s.watches.close()
}

// dial refuses once the session is lost, or the client would open a new one by itself.
func (s *zkSession) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	if time.Since(s.lastDial) < redialPause {
		await.Pause(s.ctx, redialPause)
	}
	s.lastDial = time.Now()
	dial := (&net.Dialer{Timeout: timeout}).DialContext
	if s.tls != nil { // its handshake needs longer than the client allows for a connection
		dial = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: max(timeout, s.Timeout()/3)}, Config: s.tls}).DialContext
	}
	conn, err := dial(s.ctx, network, address)
	if err != nil {
		if s.ctx.Err() == nil {
			s.dialErr.Store(&err)
		}
		return nil, err
	}
	// Against a silent server the client's handshake would wait several session timeouts.
	timer := time.AfterFunc(s.Timeout()/3, func() { _ = conn.Close() })
	onHandshake := func(granted time.Duration) {
		timer.Stop()
		if granted > 0 { // 0 reports an expired session
			s.timeout.Store(int64(granted))
		}
	}
	return &handshakeConn{Conn: conn, onHandshake: onHandshake}, nil
}

// The server's first reply starts with three big-endian int32: its length, the protocol version, and
// the granted session timeout in milliseconds.
const (
	grantedTimeoutOffset = 8
	handshakePrefixSize  = 12
)

// A handshakeConn reports the granted session timeout, which the client library does not expose.
type handshakeConn struct {
	net.Conn
	onHandshake func(granted time.Duration)
	prefix      []byte
}

func (c *handshakeConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	missingCount := handshakePrefixSize - len(c.prefix)
	if missingCount == 0 {
		return n, err
	}
	c.prefix = append(c.prefix, p[:min(n, missingCount)]...)
	if len(c.prefix) == handshakePrefixSize {
		milliseconds := int32(binary.BigEndian.Uint32(c.prefix[grantedTimeoutOffset:]))
		c.onHandshake(time.Duration(milliseconds) * time.Millisecond)
	}
	return n, err
}

// hostList hands out the servers by name. The default resolves names once, and fails if any does.
type hostList struct {
	session context.Context
	servers []string
	next    int
}

func (h *hostList) Init(servers []string) error {
	h.servers, h.next = servers, rand.IntN(len(servers))
	return nil
}

func (h *hostList) Len() int   { return len(h.servers) }
func (h *hostList) Connected() {}

// Next reports the end of a round only when the session is over: the client then notices that it
// was closed. Otherwise it would pause for a second, and dial has a shorter pause.
func (h *hostList) Next() (server string, roundOver bool) {
	h.next++
	return h.servers[h.next%len(h.servers)], h.session.Err() != nil
}

type debugLogger struct{ log zerolog.Logger }

func (l debugLogger) Printf(format string, args ...any) {
	l.log.Debug().Msgf("zookeeper: "+format, args...)
}
