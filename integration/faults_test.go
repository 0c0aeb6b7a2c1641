package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/job"
)

// Commands talk to n1 first, so that is the driver, and the runner that a wait depends on.
func TestARunnerIsKilledDuringTheMap(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"n1", "n2"} {
		t.Run(victim, func(t *testing.T) {
			c, g := startCluster(t, quickLoss...), newGate(t)
			want := c.putParts(30)
			wait := begin(t, c.Command("job", "submit", "-o", "-m", g.before("cat"), "-r", "cat", "in"))
			// Some of its batches are committed by now, and their outputs go with it.
			for range 5 {
				g.nextOn(victim).release()
			}
			task := g.nextOn(victim)
			c.Runner(victim).Kill()
			check.Receive(t, task.gone)
			g.open()
			check.Equal(t, wait().succeeded(t), want)
		})
	}
}

func TestARunnerIsKilledDuringTheReduce(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"driver", "reducer", "source"} {
		t.Run(victim, func(t *testing.T) {
			c, g := startCluster(t, quickLoss...), newGate(t)
			want := c.putParts(30)
			// The outputs are too large for any buffer, so they are still being fetched.
			id := c.submit("-m", `cat; head -c 3000000 /dev/zero | tr '\0' x; echo`, "-r", g.before("grep line"), "in")
			node := g.next().node
			switch victim {
			case "driver":
				node = "n1"
			case "source":
				node = map[string]string{"n1": "n2", "n2": "n3", "n3": "n2"}[node]
			}
			c.Runner(node).Kill()
			g.open()
			_, result := c.await(id)
			check.Equal(t, result, want)
		})
	}
}

func TestANodeDiesAfterTheOthersHaveFinished(t *testing.T) {
	c, g := startCluster(t, quickLoss...), newGate(t)
	want := c.putParts(30)
	id := c.submit("-m", "if [ $URMIA_NODE = n3 ]; then "+g.before("cat")+"; else cat; fi", "in")
	g.next()
	check.Eventually(t, "n1 and n2 have done their shares", func() bool {
		return check.Must(c.api.Status(t.Context(), id)).Phases[0].Tasks >= 19
	})
	c.Runner("n3").Kill()
	status, result := c.await(id)
	check.Equal(t, result, want)
	check.Equal(t, [2]any{status.Reruns > 0, status.Phases[0].Tasks}, [2]any{true, 30})
}

func TestAJobGoesAroundANodeThatAdvertisesAWrongAddress(t *testing.T) {
	c := startCluster(t, quickLoss...)
	wrong := c.Runner("n3")
	wrong.Stop()
	wrong.Args = append(wrong.Args, "--advertise", check.Must(zktest.FreeAddr()))
	check.OK(t, wrong.Start())
	check.Contains(t, c.urmia("nodes"), "n3    up,unreachable")
	status, result := c.await(c.submit("-m", "cat", "-r", "@sum", "--range", "1:40"))
	check.Equal(t, result, "820\n")
	check.Contains(t, status.RerunCause, "node n3", "--advertise")
}

func TestAStatusShowsBatchesThatAreUnderWay(t *testing.T) {
	c, g := startCluster(t), newGate(t)
	id, held := c.submit("-m", "if [ $URMIA_INPUT = 1 ]; then "+g.before("true")+"; fi", "--range", "1:90"), g.next()
	_, err := c.api.Wait(t.Context(), id, func(status job.Status) {
		if status.Phases[0].Tasks == 89 && slices.ContainsFunc(status.Batches, func(b job.Batch) bool { return b.Running && b.Tasks > 0 }) {
			check.OK(t, c.api.CancelJob(t.Context(), id))
		}
	})
	check.OK(t, err)
	check.Receive(t, held.gone)
}

func TestARunnerIsKilledDuringTraining(t *testing.T) {
	c := startCluster(t, quickLoss...)
	c.putRows()
	id := c.submit("-t", "@logistic --epochs 100", "--servers", "3", "--save", "model.npz", "rows")
	check.OK(t, c.Runner("n1").AwaitLog("starting a train batch", 1))
	c.Runner("n1").Kill()
	status, _ := c.await(id)
	check.Equal(t, status.Reruns > 0, true)
	c.checkModel()
}

func TestAFrozenRunnerIsFenced(t *testing.T) {
	c, g := startCluster(t, quickLoss...), newGate(t)
	want := c.putParts(12)
	id := c.submit("--open", "-m", g.before("cat"), "in")
	g.nextOn("n1")
	c.Runner("n1").Signal(syscall.SIGSTOP)
	g.open()
	others := check.Must(c.Client(c.Runner("n2").Addr))
	check.Eventually(t, "the others have done all tasks", func() bool {
		return check.Must(others.Status(t.Context(), id)).Phases[0].Tasks == 12
	})
	c.Runner("n1").Signal(syscall.SIGCONT)
	check.OK(t, c.Runner("n1").AwaitLog(`"message":"ready"`, 2))
	c.urmia("job", "close", id.String())
	_, result := c.await(id)
	check.Equal(t, result, want)
}

func TestAWaitLeavesAFrozenRunner(t *testing.T) {
	c, g := startCluster(t, quickLoss...), newGate(t)
	want := c.putParts(12)
	wait := begin(t, c.Command("job", "submit", "-o", "-m", g.before("cat"), "in"))
	g.nextOn("n1").release()
	g.nextOn("n1")
	c.Runner("n1").Signal(syscall.SIGSTOP)
	g.open()
	check.Equal(t, wait().succeeded(t), want)
}

func TestAStoppedRunnerHandsOverAtOnce(t *testing.T) {
	c, g := startCluster(t, "--session-timeout", "60s"), newGate(t)
	want := c.putParts(12)
	id := c.submit("-m", g.before("cat"), "in")
	task := g.nextOn("n1")
	check.Equal(t, c.Runner("n1").Stop(), 0)
	check.Receive(t, task.gone)
	check.Contains(t, c.urmia("nodes"), "n1    down")
	g.open()
	_, result := c.await(id)
	check.Equal(t, result, want)
}

func TestTheSubmitterIsKilled(t *testing.T) {
	c, g := startCluster(t), newGate(t)
	want := c.putParts(6)
	submitter := c.Command("job", "submit", "-o", "-m", g.before("cat"), "in")
	wait := begin(t, submitter)
	g.next()
	check.OK(t, submitter.Process.Kill())
	wait()
	g.open()
	_, result := c.await(check.Must(c.api.Jobs(t.Context()))[0].ID)
	check.Equal(t, result, want)
}

func TestZooKeeperRestarts(t *testing.T) {
	t.Parallel()
	for name, timeout := range map[string]string{"within the sessions": "60s", "after the sessions": "4s"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := check.Must(zktest.Start())
			t.Cleanup(func() { check.OK(t, own.Close()) })
			c, g := startClusterAt(t, own.Addr, 3, "--session-timeout", timeout), newGate(t)
			want := c.putParts(30)
			wait := begin(t, c.Command("job", "submit", "-o", "-m", g.before("cat"), "-r", "cat", "in"))
			for range 10 {
				g.next().release()
			}
			check.OK(t, own.Kill())
			g.open()
			for _, r := range c.Runners {
				if timeout == "4s" {
					check.OK(t, r.AwaitLog("not joined", 1))
				}
			}
			check.OK(t, own.Resume())
			check.Equal(t, wait().succeeded(t), want)
		})
	}
}

func TestOneNodeKeepsItsObjectsAndJobs(t *testing.T) {
	t.Parallel()
	c, g := startClusterAt(t, "", 1), newGate(t)
	want := c.putParts(6)
	ended := c.submit("-w", "-r", "cat", "in")
	wait := begin(t, c.Command("job", "submit", "-o", "-m", g.before("cat"), "in"))
	task := g.next()
	c.Runners[0].Kill()
	check.Receive(t, task.gone)
	g.open()
	check.OK(t, c.Runners[0].Start())
	check.Equal(t, wait().succeeded(t), want)
	check.Equal(t, c.urmia("job", "result", ended.String()), want)
	check.Equal(t, c.urmia("cat", "in"), want)
}

func TestUnreachableInputsFailByName(t *testing.T) {
	c := startCluster(t, "--holder-wait", "200ms")
	check.OK(t, c.api.Put(t.Context(), "single", strings.NewReader("x\n"), 1))
	c.put("safe", "safe\n")
	for _, r := range c.Runners {
		check.OK(t, os.WriteFile(filepath.Join(r.ExportDir, "log"), []byte("log\n"), 0o644))
	}
	holder := c.holders("single")[0]
	c.Runner(holder).Stop()

	c.try("job", "submit", "-o", "-m", "cat", "safe", "single").failed(t, "/tester/stor/single", "node "+holder+" is down")
	c.try("cat", "single").failed(t, "/tester/stor/single", "node "+holder+" is down")
	c.try("job", "submit", "-o", "-m", "cat", "/nodes/*/files/log").failed(t, "/nodes/*/files/log", "node "+holder+" is down")
	partial := c.try("job", "submit", "-o", "--keep-going", "-m", "cat", "safe", "single", "/nodes/*/files/log")
	partial.failed(t, "/tester/stor/single", "/nodes/*/files/log")
	check.Equal(t, partial.stdout, "safe\nlog\nlog\n")
}

func TestAJobWaitsForAHolderToComeBack(t *testing.T) {
	c := startCluster(t)
	check.OK(t, c.api.Put(t.Context(), "single", strings.NewReader("x\n"), 1))
	holder := c.Runner(c.holders("single")[0])
	holder.Stop()
	id := c.submit("-m", "cat", "single")
	check.OK(t, holder.Start())
	_, result := c.await(id)
	check.Equal(t, result, "x\n")
}

func TestARequestWhoseReplyIsLostAppliesOnce(t *testing.T) {
	c := startCluster(t)
	c.putParts(2)
	proxy := check.Must(zktest.NewProxy(c.Runners[0].Addr))
	defer proxy.Close()
	api, ctx := check.Must(c.Client(proxy.Addr)), t.Context()
	loseReply := func() {
		check.Must(api.Nodes(ctx)) // so that the handshake is over
		proxy.DropNextReply()
	}
	loseReply()
	request := job.Request{Definition: job.Definition{Phases: []job.Phase{{Map: "cat"}}}, Inputs: job.Texts("in/000"), Open: true}
	id := check.Must(api.Submit(ctx, request)).ID
	loseReply()
	check.Must(api.AddInputs(ctx, id, "in/001"))
	loseReply()
	check.OK(t, api.CloseJob(ctx, id))
	_, result := c.await(id)
	check.Equal(t, fmt.Sprint(len(check.Must(api.Jobs(ctx))), " job: ", result), "1 job: line 0\nline 1\n")
	loseReply()
	check.OK(t, api.Remove(ctx, []string{"in/000"}, false))
}
