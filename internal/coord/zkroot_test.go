package coord

import (
	"io"
	"log"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/urmia/urmia/internal/check"
)

func dialWithPassword(t *testing.T, root, password string) error {
	config := ZooKeeper{Servers: server.Addr + root, Password: password, SessionTimeout: time.Minute}
	s, err := DialZooKeeper(t.Context(), config)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Write(Create("/x", nil))
}

func connectAsAdministrator(t *testing.T) *zk.Conn {
	conn, _, err := zk.Connect([]string{server.Addr}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	check.OK(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestDial_ClustersWithDifferentKeysShareAParent(t *testing.T) {
	teams := newRoot()
	check.OK(t, dialWithPassword(t, teams+"/prod", "prod"))
	check.OK(t, dialWithPassword(t, teams+"/staging", "staging"))
	check.Is(t, dialWithPassword(t, teams+"/prod", "staging"), errDenied)
}

func TestDial_SharesAPrivateParent(t *testing.T) {
	teams := newRoot()
	check.Must(connectAsAdministrator(t).Create(teams, nil, 0, zk.DigestACL(zk.PermAll, aclUser, "prod")))
	check.OK(t, dialWithPassword(t, teams+"/prod", "prod"))
	check.OK(t, dialWithPassword(t, teams+"/staging", "staging"))
}

func TestDial_WritableRootBelowReadOnlyParent(t *testing.T) {
	apps, conn := newRoot(), connectAsAdministrator(t)
	check.Must(conn.Create(apps, nil, 0, zk.WorldACL(zk.PermAll)))
	check.Must(conn.Create(apps+"/urmia", nil, 0, zk.WorldACL(zk.PermAll)))
	check.Must(conn.SetACL(apps, zk.WorldACL(zk.PermRead), -1))
	check.OK(t, dialWithPassword(t, apps+"/urmia", "secret"))
	check.Is(t, dialWithPassword(t, apps+"/other", "secret"), errDenied)
}

func TestParseConnectString(t *testing.T) {
	servers, root, err := parseConnectString(" a:1, b ,[::1]/teams/prod/ ")
	check.OK(t, err)
	check.Equal(t, servers, []string{"a:1", "b:2181", "[::1]:2181"})
	check.Equal(t, root, "/teams/prod")
	for _, text := range []string{"a:1/prod,b:1/prod", "a:1 b:1", "/prod", "a:port"} {
		_, _, err := parseConnectString(text)
		check.Fails(t, err, "--zk: invalid")
	}
}
