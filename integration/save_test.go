package integration

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/job"
)

// A jobBackend runs jobs on local files in dir, or on objects if cluster is not nil.
type jobBackend struct {
	t       *testing.T
	dir     string
	cluster *cluster
}

func forEachBackend(t *testing.T, test func(*testing.T, jobBackend)) {
	t.Parallel()
	t.Run("run", func(t *testing.T) { test(t, jobBackend{t: t, dir: t.TempDir()}) })
	t.Run("cluster", func(t *testing.T) {
		test(t, jobBackend{t: t, dir: t.TempDir(), cluster: startClusterAt(t, "", 1)})
	})
}

func (b jobBackend) runCommand(args ...string) outcome {
	command := exec.Command(binary, args...)
	if b.cluster != nil {
		command = b.cluster.Command(args...)
	}
	command.Dir = b.dir
	return begin(b.t, command)()
}

func (b jobBackend) runJob(args ...string) outcome {
	if b.cluster == nil {
		return b.runCommand(append([]string{"run"}, args...)...)
	}
	return b.runCommand(append([]string{"job", "submit", "-o"}, args...)...)
}

func (b jobBackend) writeLocalFile(name, content string) {
	path := filepath.Join(b.dir, name)
	check.OK(b.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check.OK(b.t, os.WriteFile(path, []byte(content), 0o755))
}

// writeFile writes a file or an object, and returns the argument that names it for -s and --from.
func (b jobBackend) writeFile(name, content string) (argument string) {
	if b.cluster == nil {
		b.writeLocalFile(name, content)
		return name
	}
	b.cluster.put(name, content)
	return client.ObjectPrefix + name
}

const missingFile = "(missing)"

// readFile returns the content of a file or an object, or missingFile.
func (b jobBackend) readFile(name string) string {
	var content bytes.Buffer
	var err error
	if b.cluster == nil {
		var data []byte
		data, err = os.ReadFile(filepath.Join(b.dir, name))
		content.Write(data)
	} else {
		err = b.cluster.api.Cat(b.t.Context(), &content, name)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, job.NotFound) {
		return missingFile
	}
	check.OK(b.t, err)
	return content.String()
}

// readCompressedFile decodes a file once, with the codec that its name selects.
func (b jobBackend) readCompressedFile(name string) string {
	b.t.Helper()
	decoder := decode.Reader(strings.TrimSuffix(name, job.PartialSuffix), strings.NewReader(b.readFile(name)))
	content, err := io.ReadAll(decoder)
	check.OK(b.t, err)
	return string(content)
}

func checkUsageError(t *testing.T, result outcome, parts ...string) {
	t.Helper()
	check.Contains(t, result.stderr, parts...)
	check.Equal(t, result.exit, 2)
}

const failOnB = `read x; [ $x != b ]; echo $x`

func TestSave_CompressedName(t *testing.T) {
	forEachBackend(t, func(t *testing.T, b jobBackend) {
		b.writeFile("in/a", "a\n")
		b.writeFile("in/b", "b\n")
		expectedOutput := ""
		if b.cluster != nil {
			expectedOutput = "a\nb\n"
		}
		for _, name := range []string{"out.gz", "out.zst", "out.bz2", "out.xz", "out.lz4"} {
			check.Equal(t, b.runJob("-r", "@sort", "--save", name, "in").succeeded(t), expectedOutput)
			check.Equal(t, b.readCompressedFile(name), "a\nb\n")
		}

		b.runJob("-m", "cat", "--save", "each/{}.gz", "in").succeeded(t)
		check.Equal(t, b.readCompressedFile("each/b.gz"), "b\n")
		b.runJob("-m", "gzip", "--save", "each/{}.gz", "in").succeeded(t)
		check.Equal(t, b.readCompressedFile("each/b.gz"), "b\n")

		output := b.runJob("-m", "gzip", "--save", "once.gz", "in").succeeded(t)
		check.Equal(t, b.readCompressedFile("once.gz"), "a\nb\n")
		if b.cluster != nil {
			check.Equal(t, output, b.readFile("once.gz"))
		}

		b.runJob("-m", failOnB, "--keep-going", "--save", "some.gz", "in").failed(t)
		check.Equal(t, b.readCompressedFile("some.gz.partial"), "a\n")
		b.runJob("-m", "true", "--save", "empty.gz", "in").succeeded(t)
		check.Equal(t, b.readCompressedFile("empty.gz"), "")
	})
}

func TestSave_NamesAFileThatTheJobReads(t *testing.T) {
	forEachBackend(t, func(t *testing.T, b jobBackend) {
		b.writeFile("rows", "1 a\n0 b\n1 a\n0 b\n")
		script := b.writeFile("lib/rows", "cat\n")
		for _, save := range []string{"lib/rows", "./lib/../lib/rows", "lib/", "lib/{.}"} {
			checkUsageError(t, b.runJob("-m", "cat", "-s", script, "--save", save, "rows"), "would replace", "lib/rows")
		}
		check.Equal(t, b.readFile("lib/rows"), "cat\n")

		b.writeFile("report.partial", "a\n")
		checkUsageError(t, b.runJob("-m", "cat", "--save", "report", "report.partial"), "report.partial")

		model := b.writeFile("m.npz", "")
		b.runJob("-t", "@pa", "--save", "m.npz", "rows").succeeded(t)
		checkUsageError(t, b.runJob("-m", "@predict "+model, "--save", "m.npz", "rows"), "would replace", "m.npz")
		b.runJob("-t", "@pa", "--from", model, "--save", "m.npz", "rows").succeeded(t)
	})
}

func TestSave_KeepGoingWithFailedTask(t *testing.T) {
	forEachBackend(t, func(t *testing.T, b jobBackend) {
		b.writeFile("in/a", "a\n")
		b.writeFile("in/b", "b\n")
		readReports := func() []string { return []string{b.readFile("report"), b.readFile("report.partial")} }

		b.runJob("-m", failOnB, "--keep-going", "--save", "report", "in").failed(t, "saved as", "report.partial")
		check.Equal(t, readReports(), []string{missingFile, "a\n"})
		b.runJob("-m", "cat", "--save", "report", "in").succeeded(t)
		check.Equal(t, readReports(), []string{"a\nb\n", missingFile})
		b.runJob("-m", failOnB, "--keep-going", "--save", "report", "in").failed(t)
		check.Equal(t, readReports(), []string{"a\nb\n", "a\n"})

		unsaved := b.runJob("-m", failOnB, "--keep-going", "in")
		unsaved.failed(t, "lacks the output of 1 failed task")
		check.Equal(t, unsaved.stdout, "a\n")

		b.writeFile("taken.partial/file", "")
		b.runJob("-m", "cat", "--keep-going", "--save", "taken", "in").failed(t, "taken.partial")
		b.runJob("-m", "cat", "--save", "taken", "in").succeeded(t)
	})
}

func TestMetrics_PartialResultCountsAsFailed(t *testing.T) {
	t.Parallel()
	monitorAddr := check.Must(zktest.FreeAddr())
	c := startClusterAt(t, "", 1, "--monitor", monitorAddr)
	c.try("job", "submit", "-w", "--keep-going", "-m", "false", "--range", "1:1").failed(t)
	check.OK(t, c.Runners[0].AwaitLog(`"message":"job ends"`, 1))
	response, err := http.Get("http://" + monitorAddr + "/metrics")
	check.OK(t, err)
	defer response.Body.Close()
	check.Contains(t, string(check.Must(io.ReadAll(response.Body))),
		`urmia_jobs_ended_total{state="failed"} 1`, `urmia_jobs_ended_total{state="done"} 0`)
}

func TestNames_URLIsRefused(t *testing.T) {
	forEachBackend(t, func(t *testing.T, b jobBackend) {
		const url = "s3://bucket/x"
		b.writeFile("in", "a\n")
		b.writeFile("s3:/bucket/x", "a\n")
		b.writeLocalFile("s3:/bucket/x", "a\n")
		b.writeLocalFile("job.json", `{"phases": [{"map": "cat"}], "save": "gs://bucket/x"}`)
		for _, args := range [][]string{
			{"-m", "cat", "--save", url, "in"}, {"-m", "cat", "--save", "s3://bucket/out/", "in"}, {"-m", "cat", url},
			{"-m", "cat", "-s", url, "in"}, {"-m", "cat", "-s", "urmia:" + url, "in"}, {"-m", "@predict " + url, "in"},
			{"-t", "@pa", "--from", url, "in"}, {"-f", "job.json", "in"}, {"-f", url}, {"-m", "cat", "--inputs", url},
		} {
			checkUsageError(t, b.runJob(args...), "is a URL")
		}
		if b.cluster == nil {
			checkUsageError(t, b.runCommand("model", "info", url), "is a URL")
			checkUsageError(t, b.runCommand("runner", "--listen", "127.0.0.1:0", "--data", url), "is a URL")
			return
		}
		for _, args := range [][]string{
			{"put", "job.json", url}, {"put", "job.json", "s3://bucket/"}, {"put", "-", url}, {"put", url, "x"},
			{"get", "in", url}, {"get", url, "x"}, {"cat", url}, {"ls", url}, {"rm", url}, {"check", url},
		} {
			checkUsageError(t, b.runCommand(args...), "is a URL")
		}
		check.Equal(t, b.readFile("s3:/bucket/x"), "a\n")
	})
}

func TestErrors_ControlCharactersAreEscaped(t *testing.T) {
	forEachBackend(t, func(t *testing.T, b jobBackend) {
		const name = "x\x1b[2J\x9b\u202e\r"
		results := []outcome{b.runJob("-m", "cat", "--inputs", name), b.runJob("--" + name), b.runJob("-f", name)}
		if b.cluster != nil {
			b.writeFile("tree/"+name+"/file", "")
			b.writeLocalFile("copy/tree/"+name, "")
			results = append(results, b.runCommand("get", "tree", "copy"))
		}
		for _, result := range results {
			check.Contains(t, result.stderr, `x\x1b[2J\x9b\u202e\r`)
			check.Equal(t, strings.Contains(result.stderr, "\x1b"), false)
		}
	})
}
