package naming

import (
	"context"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

func newNode(name string) Node { return Node{ID: uuid.New(), Incarnation: uuid.New(), Name: name} }

func TestANodesLife(t *testing.T) {
	tree := coord.NewEmbedded()
	observer, first, second := tree.Session(), tree.Session(), tree.Session()
	defer observer.Close()
	check.OK(t, Join(observer, newNode("observer")))
	view := check.Must(Watch(observer))

	_, changed := view.Cluster()
	a := newNode("a")
	check.OK(t, Join(first, a))
	check.Receive(t, changed)
	check.Equal(t, check.Must(view.Fresh()).Runs(a.ID, a.Incarnation), true)
	call, cancel := view.WhileUp(t.Context(), a)
	defer cancel(nil)

	check.Is(t, Join(second, newNode("a")), job.Conflict)
	check.Is(t, Forget(observer, "a"), job.Conflict)

	// The old session still lives, as it does after kill -9.
	restarted := a
	restarted.Incarnation = uuid.New()
	check.OK(t, Join(second, restarted))
	check.Receive(t, call.Done())
	check.Fails(t, context.Cause(call), "node a is down")
	first.Close()
	check.Equal(t, check.Must(view.Fresh()).Runs(a.ID, restarted.Incarnation), true)

	second.Close()
	check.Equal(t, check.Must(view.Fresh())[a.ID], restarted)
	check.OK(t, Forget(observer, "a"))
	check.Equal(t, len(check.Must(view.Fresh())), 1)
	check.Is(t, Forget(observer, "a"), job.NotFound)
}

func TestAWipedDiskIsANewNodeAndARenamedOneIsNot(t *testing.T) {
	tree := coord.NewEmbedded()
	old, s := tree.Session(), tree.Session()
	defer s.Close()
	check.OK(t, Join(old, newNode("a")))
	old.Close()

	wiped := newNode("a")
	check.OK(t, Join(s, wiped))
	wiped.Name, wiped.Up = "b", true
	check.OK(t, Join(s, wiped))
	check.Equal(t, check.Must(Watch(s)).Now(), Cluster{wiped.ID: wiped})
}
