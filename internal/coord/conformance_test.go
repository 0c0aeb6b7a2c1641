package coord

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/zktest"
)

var server *zktest.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = zktest.Start(); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func dial(t *testing.T, servers string, timeout time.Duration) Session {
	s, err := DialZooKeeper(t.Context(), ZooKeeper{Servers: servers, Password: "secret", SessionTimeout: timeout})
	check.OK(t, err)
	t.Cleanup(s.Close)
	return s
}

func newRoot() string { return "/" + uuid.NewString() }

// implementations each give two sessions on one new tree.
var implementations = map[string]func(*testing.T) (Session, Session){
	"zookeeper": func(t *testing.T) (Session, Session) {
		servers := server.Addr + newRoot()
		return dial(t, servers, time.Minute), dial(t, servers, time.Minute)
	},
	"memory": func(*testing.T) (Session, Session) {
		tree := NewEmbedded()
		return tree.Session(), tree.Session()
	},
	"file": func(t *testing.T) (Session, Session) {
		tree := check.Must(OpenEmbedded(filepath.Join(t.TempDir(), "tree")))
		t.Cleanup(func() { check.OK(t, tree.Close()) })
		return tree.Session(), tree.Session()
	},
	"sealed": func(*testing.T) (Session, Session) {
		tree := NewEmbedded()
		return Sealed(tree.Session(), []byte("key")), Sealed(tree.Session(), []byte("key"))
	},
}

var conformance = map[string]func(t *testing.T, a, b Session){
	"versions count writes": func(t *testing.T, a, b Session) {
		check.OK(t, a.Write(Create("/x", []byte("one"))))
		check.OK(t, a.Write(Set("/x", []byte("two"), 0)))
		check.OK(t, b.Sync())
		check.Equal(t, check.Must(b.Get("/x")), Node{Data: []byte("two"), Version: 1})
	},
	"each conflict has its error and path": func(t *testing.T, a, _ Session) {
		check.OK(t, Ensure(a, "/x", "/x/y"))
		check.Is(t, a.Write(Create("/x", nil)), ErrExists)
		check.Is(t, a.Write(Create("/no/y", nil)), ErrNoNode)
		check.Is(t, a.Write(Set("/x", nil, 3)), ErrBadVersion)
		check.Is(t, a.Write(Check("/x", 3)), ErrBadVersion)
		check.Is(t, a.Write(Delete("/x/y", 3)), ErrBadVersion)
		check.Is(t, a.Write(Delete("/x", AnyVersion)), ErrNotEmpty)
		check.Fails(t, a.Write(Check("/x", 0), Check("/gone", AnyVersion)), "/gone: no such node")
	},
	"a failed write changes nothing": func(t *testing.T, a, _ Session) {
		check.OK(t, Ensure(a, "/d", "/d/old"))
		err := a.Write(Create("/d/new", nil), Set("/d", []byte("x"), 0), Delete("/d/old", 0), Check("/gone", 0))
		check.Is(t, err, ErrNoNode)
		check.Equal(t, check.Must(a.Children("/d")), []string{"old"})
		check.Equal(t, check.Must(a.Get("/d")), Node{})
	},
	"children come sorted": func(t *testing.T, a, _ Session) {
		check.OK(t, Ensure(a, "/d", "/d/z", "/d/10", "/d/a", "/d/9"))
		check.Equal(t, check.Must(a.Children("/d")), []string{"10", "9", "a", "z"})
	},
	"watches fire, and are shared": func(t *testing.T, a, b Session) {
		check.OK(t, Ensure(a, "/d"))
		for _, step := range []struct {
			op             Op
			data, children bool
		}{
			{Set("/d", nil, 0), true, false},
			{Create("/d/x", nil), false, true},
			{Delete("/d/x", 0), false, true},
			{Delete("/d", 1), true, true},
		} {
			_, data, err := a.Watch("/d")
			check.OK(t, err)
			_, again, _ := a.Watch("/d")
			check.Equal(t, again == data, true)
			_, children, err := a.WatchChildren("/d")
			check.OK(t, err)
			check.OK(t, b.Write(step.op))
			check.OK(t, a.Sync())
			check.Equal(t, []bool{fired(data), fired(children)}, []bool{step.data, step.children})
		}
		_, _, err := a.Watch("/d")
		check.Is(t, err, ErrNoNode)
	},
	"a closed session loses its nodes and its rights": func(t *testing.T, a, b Session) {
		check.OK(t, a.Write(Create("/stays", nil), CreateEphemeral("/goes", nil)))
		_, own, err := a.Watch("/stays")
		check.OK(t, err)
		a.Close()
		check.Receive(t, own)
		check.Is(t, context.Cause(a.Context()), ErrSessionLost)
		check.Is(t, a.Write(Create("/late", nil)), ErrSessionLost)
		check.Must(AwaitChange(t.Context(), b, "/goes"))
		check.OK(t, b.Write(Check("/stays", 0)))
	},
	"an oversized write is refused and harms nobody": func(t *testing.T, a, _ Session) {
		check.Is(t, a.Write(Create("/big", make([]byte, 2<<20))), ErrTooLarge)
		check.OK(t, a.Write(Create("/big", make([]byte, WriteBudget))))
	},
	"racing writers each count once": func(t *testing.T, a, b Session) {
		check.OK(t, Ensure(a, "/n"))
		var writers sync.WaitGroup
		for _, s := range []Session{a, a, b, b} {
			writers.Go(func() {
				for done := 0; done < 20; {
					node := check.Must(s.Get("/n"))
					if s.Write(Set("/n", append([]byte{1}, node.Data...), node.Version)) == nil {
						done++
					}
				}
			})
		}
		writers.Wait()
		check.Equal(t, len(check.Must(a.Get("/n")).Data), 80)
	},
	"a tree too large for one write is deleted": func(t *testing.T, a, _ Session) {
		ops := []Op{Create("/t", nil), Create("/t/deep", nil)}
		for i := range 4000 {
			ops = append(ops, Create(fmt.Sprint("/t/deep/", i), nil))
		}
		check.OK(t, WriteInParts(a, ops))
		check.OK(t, DeleteTree(a, "/t"))
		check.Is(t, a.Write(Check("/t", AnyVersion)), ErrNoNode)
	},
}

func fired(changed Changed) bool {
	select {
	case <-changed:
		return true
	default:
		return false
	}
}

func TestConformance(t *testing.T) {
	for implementation, open := range implementations {
		for rule, test := range conformance {
			t.Run(implementation+"/"+rule, func(t *testing.T) {
				a, b := open(t)
				test(t, a, b)
			})
		}
	}
}

func TestFileKeepsPersistentNodesOnly(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tree")
	tree := check.Must(OpenEmbedded(file))
	check.OK(t, tree.Session().Write(Create("/a", nil), Create("/a-b", nil), Create("/a/b", nil),
		Set("/a/b", []byte("x"), 0), CreateEphemeral("/a/live", nil), Create("/a/c", nil), Delete("/a/c", 0)))
	check.OK(t, tree.Close())

	tree = check.Must(OpenEmbedded(file))
	check.Equal(t, check.Must(tree.Session().Children("/a")), []string{"b"})
	check.Equal(t, check.Must(tree.Session().Get("/a/b")), Node{Data: []byte("x"), Version: 1})
	check.OK(t, tree.Close())
}

func TestSealRefusesForgedAndMovedRecords(t *testing.T) {
	raw := NewEmbedded().Session()
	trusted := Sealed(raw, []byte("key"))
	check.OK(t, trusted.Write(Create("/real", []byte("job"))))
	check.OK(t, raw.Write(Create("/bare", []byte("job")), Create("/moved", check.Must(raw.Get("/real")).Data)))
	check.OK(t, Sealed(raw, []byte("other")).Write(Create("/other", []byte("job"))))
	for _, path := range []string{"/bare", "/moved", "/other"} {
		_, err := trusted.Get(path)
		check.Is(t, err, ErrForged)
	}
}

func TestZooKeeperRefusesAnotherPassword(t *testing.T) {
	servers := server.Addr + newRoot()
	dial(t, servers, time.Minute)
	_, err := DialZooKeeper(t.Context(), ZooKeeper{Servers: servers, Password: "wrong", SessionTimeout: time.Minute})
	check.Is(t, err, errDenied)
}
