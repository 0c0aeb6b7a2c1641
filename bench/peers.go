package main

import (
	"bufio"
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/clustertest"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/job"
)

//go:embed peers/*.py
var scripts embed.FS

// script returns the path of a copy of one of the Python programs.
func (b *bench) script(name string) string {
	path := filepath.Join(b.dir, name)
	ok(os.WriteFile(path, must(scripts.ReadFile("peers/"+name)), 0o755))
	return path
}

// ifInstalled returns c if a program from a Debian package is there.
func (b *bench) ifInstalled(program string, c contender) contender {
	if _, err := exec.LookPath(program); err != nil {
		b.missing[program], c.run = "apt-get install "+program, nil
	}
	return c
}

// A pythonPeer is a system that a script in peers/ drives.
type pythonPeer struct{ name, module, packages string }

var (
	dask   = pythonPeer{"Dask", "distributed", "dask distributed"}
	duckDB = pythonPeer{"DuckDB", "duckdb", "python-duckdb"}
	spark  = pythonPeer{"Spark", "pyspark", "pyspark"}
	numPy  = pythonPeer{"NumPy", "numpy", "numpy"}
	wabbit = pythonPeer{"Vowpal Wabbit", "vowpalwabbit", "vowpalwabbit 'setuptools<80'"}
)

func (b *bench) has(peer pythonPeer) bool {
	found := exec.Command(b.python, "-c", "import "+peer.module).Run() == nil
	if !found {
		b.missing[peer.name] = "micromamba create -p DIR -c conda-forge " + peer.packages + ", then make bench PYTHON=DIR/bin/python"
	}
	return found
}

// warm is a peer that is started before the clock is, and given one piece of work to warm up on.
// It times itself, so that Python's start does not count either.
func (b *bench) warm(peer pythonPeer, args ...string) contender {
	if !b.has(peer) {
		return contender{}
	}
	b.script("serve.py")
	cmd := exec.Command(b.python, append([]string{b.script("with_" + peer.module + ".py")}, args...)...)
	cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "LC_ALL=C", "PYSPARK_PYTHON="+b.python, "SPARK_LOCAL_IP=127.0.0.1")
	log := must(os.Create(filepath.Join(b.dir, peer.module+".log")))
	cmd.Stderr = log
	requests, answers := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	ok(cmd.Start())
	b.closers = append(b.closers, log.Close, cmd.Wait, requests.Close)
	read := func() (seconds float64) {
		if _, err := fmt.Fscanln(answers, &seconds); err != nil {
			panic(fmt.Errorf("%s failed; see %s: %w", peer.name, log.Name(), err))
		}
		return seconds
	}
	read()
	return contender{peer.name, func() measure {
		out := filepath.Join(b.dir, "output")
		defer os.RemoveAll(out)
		must(fmt.Fprintln(requests, out))
		elapsed := time.Duration(read() * float64(time.Second))
		return measure{elapsed: elapsed, result: digestOf(out)}
	}}
}

// A cluster is three runners and ZooKeeper, which all share this machine's cores.
type cluster struct {
	*clustertest.Cluster
	api       *client.Client
	zooKeeper *zktest.Server
}

// startCluster starts a cluster that has the data directories as objects.
func (b *bench) startCluster(data ...string) cluster {
	c := b.startRunners(3)
	for _, dir := range data {
		must(c.api.PutFiles(context.Background(), []string{filepath.Join(b.dir, dir)}, dir, 0))
	}
	return c
}

func (b *bench) startRunners(count int, flags ...string) cluster {
	zooKeeper := must(zktest.StartLocal())
	b.closers = append(b.closers, zooKeeper.Close)
	started := must(clustertest.Start(b.urmia, zooKeeper.Addr, count, flags...))
	b.closers = append(b.closers, started.Close)
	return cluster{started, must(started.Client(started.Addr())), zooKeeper}
}

// shell is a command that talks to the cluster.
func (c cluster) shell(b *bench, name, command string) contender {
	return b.shell(name, "export "+strings.Join(c.Env(), " ")+"; "+command)
}

// job is a contender that submits a job from the Go client, and reads its result.
func (c cluster) job(input string, phases ...job.Phase) contender {
	return contender{"three runners, Go client", func() (m measure) {
		ctx, started := context.Background(), time.Now()
		receipt := must(c.api.Submit(ctx, job.Request{Definition: job.Definition{Phases: phases}, Inputs: job.Texts(input)}))
		ok(c.api.Result(ctx, must(c.api.Wait(ctx, receipt.ID, nil)), &m.result))
		if m.elapsed = time.Since(started); m.result.Size > 1<<20 {
			ok(c.api.RemoveJob(ctx, receipt.ID))
		}
		return m
	}}
}
