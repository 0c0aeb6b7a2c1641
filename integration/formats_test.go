package integration

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/ps/model"
)

// The archive is a stopped one-node runner's, under a key of zeros. It must never be made again: a
// new format gets an archive of its own.
func TestFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1)
	r := c.Runners[0]
	r.Stop()
	check.OK(t, errors.Join(os.RemoveAll(r.DataDir), os.Remove(c.KeyFile), trust.Key{}.Save(c.KeyFile), os.Mkdir(r.DataDir, 0o711)))
	begin(t, exec.Command("tar", "-xzf", "testdata/format1.tar.gz", "--no-same-owner", "-C", r.DataDir))().succeeded(t)
	check.OK(t, r.Start())
	c.api = check.Must(c.Client(c.Addr()))

	check.Equal(t, c.urmia("cat", "small", "large") == "small\n"+strings.Repeat("large\n", 50_000), true)
	check.Contains(t, c.urmia("model", "predict", "urmia:linear.npz", "urmia:rows"), "spam\t0.", "\nham\t0.")
	table := check.Must(model.ReadTables([]byte(c.urmia("cat", "tables.npz"))))[0]
	check.Equal(t, [2]any{table.Keys, table.Values}, [2]any{[]uint64{7}, []float32{1.5}})

	jobs := check.Must(c.api.Jobs(t.Context()))
	ended, open := jobs[0].ID, jobs[3].ID
	c.urmia("job", "close", open.String())
	for _, id := range []uuid.UUID{ended, open} {
		_, result := c.await(id)
		check.Equal(t, result, "50001\n")
	}
}
