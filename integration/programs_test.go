package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/model"
)

// python is Debian's, which has NumPy and which a contained task can read.
const python = "/usr/bin/python3"

// A place runs jobs on the files in a directory, and leaves there what they save.
type place struct {
	t   *testing.T
	dir string
	// try runs a job. Its inputs are below in/, and it may save as model.npz.
	try func(args ...string) outcome
}

func (p place) write(name, content string) {
	check.OK(p.t, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o755))
	check.OK(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o755))
}

func (p place) build(example string) {
	build := exec.Command("go", "build", "-o", p.dir, "../examples/"+example)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	begin(p.t, build)().succeeded(p.t)
}

func (p place) python(args ...string) string {
	cmd := exec.Command(python, args...)
	cmd.Dir = p.dir
	return begin(p.t, cmd)().succeeded(p.t)
}

func embeddedAndOnThreeRunners(t *testing.T, test func(*testing.T, place)) {
	t.Parallel()
	in := func(t *testing.T, dir string, cmd *exec.Cmd) outcome {
		cmd.Dir = dir
		return begin(t, cmd)()
	}
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		test(t, place{t, dir, func(args ...string) outcome {
			return in(t, dir, exec.Command(binary, append([]string{"run"}, args...)...))
		}})
	})
	t.Run("cluster", func(t *testing.T) {
		c, dir := startCluster(t), t.TempDir()
		test(t, place{t, dir, func(args ...string) outcome {
			in(t, dir, c.Command("put", "in", "in"))
			ran := in(t, dir, c.Command(append([]string{"job", "submit", "-o"}, args...)...))
			in(t, dir, c.Command("get", "model.npz", "."))
			return ran
		}})
	})
}

func TestAGoProgramWithItsOwnServers(t *testing.T) {
	embeddedAndOnThreeRunners(t, func(t *testing.T, p place) {
		p.build("cooccur")
		for i := range 6 {
			p.write(fmt.Sprint("in/", i), strings.Repeat("salt pepper\nbread butter\nbread butter\nbread salt\nsalt pepper\n", 100))
		}
		check.Equal(t, p.try("-t", "./cooccur", "-s", "cooccur", "--workers", "4", "--servers", "3", "-r", "@sort", "in").succeeded(t),
			"bread\tbutter\t1200\nbutter\tbread\t1200\npepper\tsalt\t1200\nsalt\tpepper\t1200\n")

		dyingServer := `case $URMIA_PS in *'"is_server":true'*) echo no room >&2; exit 3;; esac; ./cooccur`
		p.try("-t", dyingServer, "-s", "cooccur", "--servers", "3", "in").failed(t, "server ", "status 3", "no room")
	})
}

func TestAParallelSweep(t *testing.T) {
	embeddedAndOnThreeRunners(t, func(t *testing.T, p place) {
		p.build("sweep")
		alone := begin(t, exec.Command(filepath.Join(p.dir, "sweep")))().succeeded(t)
		check.Contains(t, alone, "400 trials")
		check.Contains(t, p.try("-t", "./sweep", "-s", "sweep", "--workers", "5", "--servers", "2", "--save", "model.npz").succeeded(t), "400 trials")
		tables := check.Must(model.ReadTables(check.Must(os.ReadFile(filepath.Join(p.dir, "model.npz")))))
		converged := make([]float32, 10)
		for i, loss := range tables[1].Values {
			if check.Equal(t, loss > 0, true); loss < 1e-6 {
				converged[i%10]++
			}
		}
		check.Equal(t, tables[0].Values, converged)
	})
}

func TestANumPyNetwork(t *testing.T) {
	// Each class lights two of twenty values.
	rows := func(seed uint64, count int) (text string) {
		random := rand.New(rand.NewPCG(seed, 0))
		for range count {
			class := random.IntN(10)
			text += strconv.Itoa(class)
			for i := range 20 {
				text += fmt.Sprint(",", random.IntN(100)+map[bool]int{true: 150}[i%10 == class])
			}
			text += "\n"
		}
		return text
	}
	embeddedAndOnThreeRunners(t, func(t *testing.T, p place) {
		p.write("network.py", string(check.Must(os.ReadFile("../examples/network/network.py"))))
		p.write("test.csv", rows(99, 300))
		for i := range 6 {
			p.write(fmt.Sprint("in/", i), rows(uint64(i), 300))
		}
		train := func(epochs string, more ...string) string {
			p.try(append([]string{"-t", python + " network.py " + epochs, "-s", "network.py", "--workers", "3", "--save", "model.npz", "in"}, more...)...).succeeded(t)
			return p.python("network.py", "score", "model.npz", "test.csv")
		}
		accuracy := train("10")
		if accuracy < "0.95" {
			t.Fatalf("the accuracy is %s", accuracy)
		}
		check.Equal(t, train("0", "--from", "model.npz"), accuracy)
	})
}

func TestThePythonClient(t *testing.T) {
	embeddedAndOnThreeRunners(t, func(t *testing.T, p place) {
		p.write("client.py", string(check.Must(os.ReadFile("testdata/client.py"))))
		p.write("in/rows", "a\nb\nc\n")
		check.Equal(t, p.try("-t", python+" client.py", "-s", "client.py", "--workers", "2", "--servers", "3", "-m", "tr a-z A-Z", "-r", "@sort", "--save", "model.npz", "in").succeeded(t),
			"A\nB\nC\n")
		check.Equal(t, p.python("-c", `import numpy; m = numpy.load("model.npz"); print(m["rows.keys"].tolist(), m["rows"].tolist(), m["cube"].shape)`),
			"[0, 18446744073709551615] [[2.0, 4.0], [6.0, 8.0]] (40, 50, 100)\n")
		p.try("-t", "true", "--save", "model.npz", "in").failed(t, "made no tables")
		check.Equal(t, p.try("-t", "cat", "--header", "in").succeeded(t), "b\nc\n")
		// This is a Go worker's first message, after which it must not just exit.
		p.try("-t", python+` -c 'import urmia; w = urmia.Worker(); w._send(9, flags=4); w._receive()'`, "in").failed(t, "exited before ps.Run")
		p.try("-t", python+` -c 'import urmia; urmia.Worker().table("t", size=3).push([5], [1])'`, "in").failed(t, "t has 3 keys")
	})
}

func TestTwoTrainingsWithMoreWorkersThanSlotsShareNothing(t *testing.T) {
	c, g := startCluster(t, "--slots", "1"), newGate(t)
	count := python + ` -c 'import urmia; w = urmia.Worker(); t = w.table("t"); t.push([1], [1]); w.end_round(); print(t.pull([1])[0, 0])'`
	first := c.submit("-t", count+" | { cat; "+g.before("true")+"; }", "--workers", "4")
	second := c.submit("-t", g.before(count), "--workers", "5")
	for range 9 {
		g.next()
	}
	running := check.Must(c.api.Status(t.Context(), first)).Phases[0].Training
	check.Equal(t, *running, job.Training{Started: true, Round: 1, Ready: true, Tables: []string{"t (rows of 1, sum)"}, Pushes: 4, Pulls: 4})
	g.open()
	_, result := c.await(first)
	check.Equal(t, result, strings.Repeat("4.0\n", 4))
	_, result = c.await(second)
	check.Equal(t, result, strings.Repeat("5.0\n", 5))
	check.Contains(t, c.urmia("job", "status", second.String()), "training: round 1, ready, 5 pushes, 5 pulls")
}

func TestAProgramStartsAgainWhenAServerIsLost(t *testing.T) {
	c, g := startCluster(t, quickLoss...), newGate(t)
	count := python + ` -c 'import urmia; w = urmia.Worker(); t = w.table("t"); t.push(range(9), [1] * 9); w.end_round(); print(t.pull(range(9)).sum())'`
	id := c.submit("-t", count+"; "+g.before("true"), "--workers", "3", "--servers", "3")
	for range 3 {
		g.next()
	}
	c.Runner("n2").Kill()
	g.open()
	_, result := c.await(id)
	check.Equal(t, result, strings.Repeat("27.0\n", 3))
}
