package coord

import (
	"testing"

	"github.com/urmia/urmia/internal/check"
)

func TestEpochSession_CountsPersistentWrites(t *testing.T) {
	s := NewEmbedded().Session()
	counted := check.Must(StartEpoch(s, "/epoch", 41))
	check.OK(t, counted.Write(Create("/a", nil)))
	check.OK(t, counted.Write())
	check.Is(t, counted.Write(Create("/a", nil)), ErrExists)
	check.OK(t, counted.Write(CreateEphemeral("/lease", nil)))
	check.OK(t, counted.Write(DeleteEphemeral("/lease", 0)))
	check.Equal(t, counted.Epoch(), 44)
	check.Equal(t, check.Must(ReadEpoch(s, "/epoch")), 44)
}

func TestStartEpoch_FencesEarlierSession(t *testing.T) {
	tree := NewEmbedded()
	earlier := check.Must(StartEpoch(tree.Session(), "/epoch", 0))
	check.OK(t, earlier.Write())
	later := check.Must(StartEpoch(tree.Session(), "/epoch", 0))
	check.Equal(t, later.Epoch(), earlier.Epoch()+1)
	check.Is(t, earlier.Write(Create("/late", nil)), ErrSessionLost)
	check.Is(t, later.Write(Check("/late", AnyVersion)), ErrNoNode)
}
