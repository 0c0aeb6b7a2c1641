package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/urmia/urmia/job"
)

// A trial takes one cluster to a limit, and prints lines of a table.
type trial struct {
	name string
	run  func(*bench)
}

var trials = []trial{
	{"A million objects", millionObjects}, {"200 jobs at once", manyJobs}, {"50 runners", manyRunners},
	{"10,000 jobs in a row", jobsInARow}, {"A node's death", death}, {"Checkpoints", checkpoints},
}

func (b *bench) runTrials(wanted *regexp.Regexp) error {
	fmt.Println("| Trial | Figure | Measured |\n|---|---|--:|")
	for _, t := range trials {
		if wanted.MatchString(t.name) {
			b.trial = t.name
			if err := b.guarded(func() { t.run(b) }); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return nil
}

// show prints a line of the table. The first of a trial has its name.
func (b *bench) show(figure, format string, args ...any) {
	fmt.Printf("| %s | %s | %s |\n", b.trial, figure, fmt.Sprintf(format, args...))
	b.trial = ""
}

func timed(work func()) string {
	started := time.Now()
	work()
	return rounded(time.Since(started))
}

func (c cluster) figure(name string) int { return must(c.zooKeeper.Figure("zk_" + name)) }

// load returns the requests and the transactions that ZooKeeper has had.
func (c cluster) load() (requests, writes int) {
	return c.figure("packets_received"), c.figure("cnt_updatelatency")
}

// expect runs a job, insists on its result, and removes it.
func (c cluster) expect(want, input string, phases ...job.Phase) {
	ctx := context.Background()
	id := must(c.api.Submit(ctx, job.Request{Definition: job.Definition{Phases: phases}, Inputs: job.Texts(input)})).ID
	var got strings.Builder
	if ok(c.api.Result(ctx, must(c.api.Wait(ctx, id, nil)), &got)); got.String() != want {
		panic(fmt.Errorf("the result is %q, and not %q", got.String(), want))
	}
	ok(c.api.RemoveJob(ctx, id))
}

func (c cluster) peak() (most job.Size) {
	for _, r := range c.Runners {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID())))), "VmHWM:")
		var kibibytes job.Size
		must(fmt.Sscan(rest, (*int64)(&kibibytes)))
		most = max(most, kibibytes<<10)
	}
	return most
}

func (b *bench) ones(count int) string {
	return filepath.Join(b.dir, b.files(fmt.Sprint("ones-", count), count, "", func(uint64) []byte { return []byte("1\n") }))
}

var addUp = []job.Phase{{Map: "cat"}, {Reduce: "@sum"}}

func millionObjects(b *bench) {
	c, ctx, dir := b.startRunners(3), context.Background(), b.ones(10_000)
	b.show("`put`, 10,000 at a time", "%s", timed(func() {
		for i := range 100 {
			must(c.api.PutFiles(ctx, []string{dir}, fmt.Sprint("all/", i), 0))
		}
	}))
	b.show("In ZooKeeper", "%d nodes, %v", c.figure("znode_count"), job.Size(c.figure("approximate_data_size")))
	b.show("`-r @sum` over all", "%s", timed(func() { c.expect("1000000\n", "all", job.Phase{Reduce: "@sum"}) }))
	b.show("`check` of every copy", "%s", timed(func() {
		if health := must(c.api.Check(ctx, job.Check{Below: "all"}, func(p job.Problem) error { return fmt.Errorf("%+v", p) })); health.Objects != 1e6 {
			panic(fmt.Errorf("%+v", health))
		}
	}))
	b.show("A runner's peak memory", "%v", c.peak())
}

func manyJobs(b *bench) {
	c := b.startRunners(3)
	must(c.api.PutFiles(context.Background(), []string{b.ones(30)}, "in", 0))
	b.show("All of them, 30 tasks each", "%s", timed(func() {
		var jobs sync.WaitGroup
		for range 200 {
			jobs.Go(func() { c.expect("30\n", "in", addUp...) })
		}
		jobs.Wait()
	}))
	b.show("A runner's peak memory", "%v", c.peak())
}

func manyRunners(b *bench) {
	var c cluster
	b.show("Start", "%s", timed(func() { c = b.startRunners(50, "--slots", "1", "--session-timeout", "60s") }))
	must(c.api.PutFiles(context.Background(), []string{b.ones(1000)}, "in", 0))
	cost := func(what string, work func()) {
		c.awaitQuiet()
		requests, writes := c.load()
		elapsed := timed(work)
		c.awaitQuiet()
		moreRequests, moreWrites := c.load()
		b.show(what, "%s; %d requests to ZooKeeper, %d of them writes", elapsed, moreRequests-requests, moreWrites-writes)
	}
	cost("A job of 1,000 tasks on all", func() { c.expect("1000\n", "in", addUp...) })
	cost("A job of one task", func() { c.expect("1\n", "in/000000", addUp...) })
	for range 100 {
		must(c.api.Submit(context.Background(), job.Request{Definition: job.Definition{Phases: addUp}, Open: true}))
	}
	cost("A runner leaves, with 100 jobs open", func() { c.Runners[49].Stop() })
}

// awaitQuiet returns once ZooKeeper has had no write for longer than a collector pauses.
func (c cluster) awaitQuiet() {
	for last := -1; ; time.Sleep(5 * time.Second) {
		_, writes := c.load()
		if writes == last {
			return
		}
		last = writes
	}
}

func jobsInARow(b *bench) {
	c := b.startRunners(3)
	must(c.api.PutFiles(context.Background(), []string{b.ones(3)}, "in", 0))
	for done := 1; done <= 10_000; done++ {
		if c.expect("3\n", "in", addUp...); done == 1000 || done%5000 == 0 {
			c.awaitQuiet()
			vitals := must(c.api.Vitals(context.Background()))
			b.show(fmt.Sprint("After ", done), "heap %v, %d goroutines, %d watches, %d ZooKeeper nodes",
				job.Size(vitals.Heap), vitals.Goroutines, c.figure("watch_count"), c.figure("znode_count"))
		}
	}
}

// death strikes the driver while the tasks that it has wait for ever. The others are instant.
func death(b *bench) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		c, ctx := b.startRunners(3), context.Background()
		must(c.api.PutFiles(ctx, []string{b.ones(30)}, "in", 0))
		phases := []job.Phase{{Map: "[ $URMIA_NODE != n1 ] || sleep 1000; cat"}, {Reduce: "@sum"}}
		id := must(c.api.Submit(ctx, job.Request{Definition: job.Definition{Phases: phases}, Inputs: job.Texts("in")})).ID
		other := must(c.Client(c.Runners[1].Addr))
		c.awaitQuiet()
		must(c.api.Nodes(ctx)) // ZooKeeper has now just heard from it, which is the worst case
		b.show(fmt.Sprintf("From the driver's being %v to the job's end, with a session timeout of 10 s", strings.Fields(signal.String())[0]), "%s", timed(func() {
			c.Runners[0].Signal(signal)
			ok(must(other.Wait(ctx, id, nil)).Err())
		}))
	}
}

func checkpoints(b *bench) {
	c, ctx := b.startCluster(b.clicks()+"/train"), context.Background()
	definition := job.Definition{Phases: []job.Phase{{Train: "@logistic --epochs 40"}}}
	id := must(c.api.Submit(ctx, job.Request{Definition: definition, Inputs: job.Texts(b.clicks() + "/train")})).ID
	status := must(c.api.Wait(ctx, id, nil))
	ok(status.Err())
	learning, elapsed := status.Phases[0].Learning, status.Ended.Sub(status.Created)
	b.show("40 epochs over 2 million rows", "%s; %d checkpoints took %.1f%%", rounded(elapsed), learning.Checkpoints, 100*float64(learning.CheckpointTime)/float64(elapsed))
}
