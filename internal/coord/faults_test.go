//go:build !race

// The ZooKeeper client has a data race of its own when it reconnects.

package coord

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/zktest"
)

func proxied(t *testing.T) *zktest.Proxy {
	proxy := check.Must(zktest.NewProxy(server.Addr))
	t.Cleanup(proxy.Close)
	return proxy
}

func TestFaultLostReplyAppliesOnce(t *testing.T) {
	proxy := proxied(t)
	s := dial(t, proxy.Addr+newRoot(), time.Minute)
	check.OK(t, Ensure(s, "/n"))
	for i := range 5 {
		proxy.DropNextReply()
		check.OK(t, s.Write(Set("/n", nil, AnyVersion), Create(fmt.Sprint("/n/", i), nil)))
	}
	check.Equal(t, check.Must(s.Get("/n")).Version, 5)

	proxy.DropNextReply()
	check.Is(t, s.Write(Create("/n", nil)), ErrExists)
}

func TestFaultPartitionEndsTheSessionForGood(t *testing.T) {
	proxy, root := proxied(t), newRoot()
	cutOff, other := dial(t, proxy.Addr+root, time.Second), dial(t, server.Addr+root, time.Minute)
	check.OK(t, cutOff.Write(CreateEphemeral("/live", nil)))

	proxy.Partition(true)
	check.Is(t, cutOff.Write(Create("/late", nil)), ErrSessionLost)
	check.Must(AwaitChange(t.Context(), other, "/live"))
	proxy.Partition(false)
	check.Is(t, cutOff.Write(Create("/late", nil)), ErrSessionLost)
	check.Is(t, other.Write(Check("/late", AnyVersion)), ErrNoNode)
}

func TestFaultSessionAndWatchesOutliveARestart(t *testing.T) {
	servers := server.Addr + newRoot()
	s := dial(t, servers, time.Minute)
	check.OK(t, s.Write(CreateEphemeral("/live", nil)))
	_, changed, err := s.Watch("/live")
	check.OK(t, err)

	check.OK(t, server.Kill())
	check.OK(t, server.Resume())
	check.OK(t, dial(t, servers, time.Minute).Write(Set("/live", nil, 0)))
	check.Receive(t, changed)
	check.OK(t, s.Write(Check("/live", 1)))
}

func TestFaultSilentAndUnknownServersAreSkipped(t *testing.T) {
	silent := proxied(t)
	silent.Partition(true)
	_, err := DialZooKeeper(t.Context(), ZooKeeper{Servers: silent.Addr, SessionTimeout: 300 * time.Millisecond})
	check.Fails(t, err, "no ZooKeeper server answered at "+silent.Addr)

	s := dial(t, check.Must(zktest.FreeAddr())+", "+silent.Addr+", "+server.Addr+newRoot(), 6*time.Second)
	check.OK(t, s.Sync())
}

func TestFaultWatch_ConnectionBreaksDuringRecovery(t *testing.T) {
	proxy, root := proxied(t), newRoot()
	watcher, writer := dial(t, proxy.Addr+root, time.Minute), dial(t, server.Addr+root, time.Minute)
	check.OK(t, Ensure(watcher, "/queue"))
	_, changed, err := watcher.WatchChildren("/queue")
	check.OK(t, err)

	proxy.DropSetWatches(true)
	proxy.Disconnect()
	check.OK(t, writer.Write(Create("/queue/item", nil)))
	// The reply raises the client's last zxid past the missed event.
	check.OK(t, watcher.Write(Create("/other", nil)))
	proxy.DropSetWatches(false)
	proxy.Disconnect()
	check.Receive(t, changed)
}

func TestFaultSession_UsesGrantedTimeout(t *testing.T) {
	check.Equal(t, dial(t, server.Addr+newRoot(), time.Hour).Timeout(), time.Minute)
}

func TestFaultWrite_EnsembleRestoredWithinSessionTimeout(t *testing.T) {
	ensemble, err := zktest.StartEnsemble()
	var addresses []string
	for _, member := range ensemble {
		t.Cleanup(func() { check.OK(t, member.Close()) })
		addresses = append(addresses, member.Addr)
	}
	if errors.Is(err, zktest.ErrNotInstalled) {
		t.Skip(err)
	}
	check.OK(t, err)
	servers := strings.Join(addresses, ",") + newRoot()
	plain := dial(t, servers, time.Minute)
	reader := check.Must(StartEpoch(dial(t, servers, time.Minute), "/reader", 0))
	idle := check.Must(StartEpoch(dial(t, servers, time.Minute), "/idle", 0))
	check.OK(t, plain.Write(Create("/before", nil)))
	check.OK(t, zktest.BackUp(ensemble...))
	check.OK(t, plain.Write(Create("/lost", nil)))
	check.OK(t, reader.Write(Create("/lost-too", nil)))
	check.OK(t, zktest.Restore(ensemble...))

	check.Is(t, plain.Write(Create("/after", nil)), ErrRolledBack)
	_, err = reader.Get("/before")
	check.Is(t, err, ErrRolledBack)
	check.Is(t, context.Cause(reader.Context()), ErrRolledBack)
	check.Is(t, idle.Write(Check("/after", AnyVersion)), ErrNoNode)
	check.OK(t, idle.Write(Check("/before", AnyVersion)))
}
