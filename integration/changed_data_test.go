package integration

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/wire"
)

func TestExports_ChangedOnAnotherNode(t *testing.T) {
	c := startCluster(t)
	b := jobBackend{t: t, dir: t.TempDir(), cluster: c}
	path := filepath.Join(c.Runner("n2").ExportDir, "a.txt")
	for _, content := range []string{"a\n", "b\n"} {
		check.OK(t, os.WriteFile(path, []byte(content), 0o644))
		b.checkRunsOnce("export rewritten", "-m", printJobID, "/nodes/n2/files")
	}

	createSparseFile(t, path)
	proxy := startPausingProxy(t, c.Runner("n2").Addr)
	wait := begin(t, c.Command("get", "--addr", proxy.addr, "/nodes/n2/files/a.txt", b.dir))
	check.Receive(t, proxy.paused)
	file := check.Must(os.OpenFile(path, os.O_WRONLY, 0))
	defer file.Close()
	check.Must(file.WriteString("other\n"))
	proxy.resume()
	wait().failed(t, "a.txt", "rewritten while it was read")
	check.Equal(t, len(check.Must(os.ReadDir(b.dir))), 0)
}

func TestPut_ReusedRequestID(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1)
	transport := wire.NewTransport(check.Must(trust.LoadKey(c.KeyFile)).TLS())
	defer transport.CloseIdleConnections()
	url := wire.URL(c.Addr(), "/v1/objects/put?request="+uuid.NewString())
	for _, content := range []string{"first", "second", "first"} {
		var body bytes.Buffer
		stream := frames.NewWriter(&body)
		check.OK(t, stream.File(wire.FileHeader{Name: "/tester/stor/x"}, func(w io.Writer) error {
			_, err := io.WriteString(w, content)
			return err
		}))
		check.OK(t, stream.Close(nil))
		answer, err := wire.Do(transport, check.Must(http.NewRequest(http.MethodPost, url, &body)))
		check.OK(t, err)
		check.OK(t, answer.Close())
	}
	check.Equal(t, c.urmia("cat", "x"), "second")
}

func TestSave_CompressedModel(t *testing.T) {
	forEachBackend(t, func(t *testing.T, b jobBackend) {
		b.writeFile("rows", "1 a\n0 b\n1 a\n0 b\n")
		model := b.writeFile("m.npz.gz", "")
		b.runJob("-t", "@pa", "--save", "m.npz.gz", "rows").succeeded(t)
		check.Equal(t, b.readCompressedFile("m.npz.gz")[:2], "PK")
		b.runJob("-t", "@pa", "--from", model, "rows").succeeded(t)
		check.Contains(t, b.runCommand("model", "info", model).succeeded(t), "learner")
	})
}
