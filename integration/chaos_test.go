package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/clustertest"
	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

var (
	chaosRounds = flag.Int("rounds", len(faults), "rounds of TestChaos; each has one fault, and all kinds come in turn")
	chaosSeed   = flag.Uint64("seed", 1, "seed of TestChaos")
)

// A storm is three runners and a ZooKeeper ensemble, with a proxy on every way to or from a runner.
type storm struct {
	*cluster
	random   *rand.Rand
	ensemble []*zktest.Server
	root     string
	// doors leads to each runner, and toZooKeeper from it.
	doors       map[string]*zktest.Proxy
	toZooKeeper map[string][]*zktest.Proxy
	history     *history
	// stopClients ends the round's concurrent puts, gets and removes.
	stopClients func()
	// wasRestored is set if the round's jobs may have failed because ZooKeeper was restored.
	wasRestored bool
}

// A fault strikes a runner, and returns once it is over.
type fault struct {
	name   string
	strike func(*storm, *clustertest.Runner)
}

var faults = []fault{
	{"kill", func(s *storm, r *clustertest.Runner) {
		if r.Kill(); s.random.IntN(2) == 0 {
			s.awaitDown(r)
		}
		check.OK(s.t, r.Start())
	}},
	{"pause", func(s *storm, r *clustertest.Runner) {
		r.Signal(syscall.SIGSTOP)
		s.awaitDown(r)
		r.Signal(syscall.SIGCONT)
	}},
	{"partition", func(s *storm, r *clustertest.Runner) { s.cutOff(r, append(s.toZooKeeper[r.Name], s.doors[r.Name])) }},
	{"expire", func(s *storm, r *clustertest.Runner) { s.cutOff(r, s.toZooKeeper[r.Name]) }},
	{"kill the leader", func(s *storm, _ *clustertest.Runner) {
		leader := s.leader()
		check.OK(s.t, leader.Kill())
		s.leader()
		check.OK(s.t, leader.Resume())
	}},
	{"drop replies", func(s *storm, r *clustertest.Runner) {
		for range 3 {
			for _, proxy := range append(s.toZooKeeper[r.Name], s.doors[r.Name]) {
				proxy.DropNextReply()
			}
			_ = s.api.Put(s.t.Context(), "pace", strings.NewReader("x"), 0) // it only gives the replies time to come
		}
	}},
	{"break during recovery", (*storm).breakDuringRecovery},
	{"restore the ensemble", (*storm).restoreEnsemble},
	{"corrupt", func(s *storm, r *clustertest.Runner) {
		for _, path := range check.Must(filepath.Glob(r.DataDir + "/blobs/*")) {
			// A blob may be collected at any moment, and must not be made again here.
			if s.random.IntN(4) == 0 {
				_ = os.Remove(path)
			} else if info, err := os.Stat(path); err == nil && info.Sys().(*syscall.Stat_t).Nlink == 1 {
				damage(path, s.random.Int64N(info.Size()))
			}
		}
	}},
}

func (s *storm) leader() (leader *zktest.Server) {
	check.Eventually(s.t, "ZooKeeper has a leader", func() bool {
		for _, server := range s.ensemble {
			if _, err := server.Ask("srvr", "Mode: leader"); err == nil {
				leader = server
			}
		}
		return leader != nil
	})
	return leader
}

func (s *storm) cutOff(r *clustertest.Runner, ways []*zktest.Proxy) {
	for _, on := range []bool{true, false} {
		for _, way := range ways {
			way.Partition(on)
		}
		if on {
			s.awaitDown(r)
		}
	}
}

func (s *storm) awaitDown(r *clustertest.Runner) {
	other := s.Runners[0]
	if other == r {
		other = s.Runners[1]
	}
	api := check.Must(s.Client(other.Addr))
	defer api.Close()
	check.Eventually(s.t, r.Name+" counts as down", func() bool {
		nodes, _ := api.Nodes(s.t.Context())
		return slices.ContainsFunc(nodes, func(node job.Node) bool { return node.Name == r.Name && !node.Up })
	})
}

func (s *storm) awaitAllUp() {
	for _, r := range s.Runners {
		api := check.Must(s.Client(s.doors[r.Name].Addr))
		check.Eventually(s.t, r.Name+" sees all nodes up", func() bool {
			nodes, err := api.Nodes(s.t.Context())
			return err == nil && !slices.ContainsFunc(nodes, func(node job.Node) bool { return !node.Up })
		})
		api.Close()
	}
}

func startStorm(t *testing.T) *storm {
	ensemble := startEnsemble(t)
	s := &storm{random: rand.New(rand.NewPCG(*chaosSeed, 0)), ensemble: ensemble, root: "/" + uuid.NewString(), doors: map[string]*zktest.Proxy{}, toZooKeeper: map[string][]*zktest.Proxy{}}
	s.cluster = startClusterAt(t, "", 0, "--session-timeout", "4s", "--log-level", "info")
	proxy := func(target string) *zktest.Proxy {
		p := check.Must(zktest.NewProxy(target))
		t.Cleanup(p.Close)
		return p
	}
	var doors []string
	for _, name := range []string{"n1", "n2", "n3"} {
		r := check.Must(s.Add(name))
		var servers []string
		for _, server := range ensemble {
			s.toZooKeeper[name] = append(s.toZooKeeper[name], proxy(server.Addr))
			servers = append(servers, s.toZooKeeper[name][len(servers)].Addr)
		}
		s.doors[name] = proxy(r.Addr)
		r.Args, doors = append(r.Args, "--advertise", s.doors[name].Addr, "--zk", strings.Join(servers, ",")+s.root), append(doors, s.doors[name].Addr)
		check.OK(t, r.Start())
	}
	s.api = check.Must(s.Client(strings.Join(doors, ",")))
	return s
}

// insist repeats a request while no runner can serve it.
func (s *storm) insist(request func() error) {
	s.t.Helper()
	var err error
	check.Eventually(s.t, "a runner serves the request", func() bool { err = request(); return !errors.Is(err, job.Unavailable) })
	check.OK(s.t, err)
}

func TestChaos(t *testing.T) {
	t.Parallel()
	t.Logf("seed %d", *chaosSeed)
	s, ctx := startStorm(t), t.Context()
	var log strings.Builder
	for i := range 6 {
		part := string(sample.AccessLog(uint64(i), 600))
		log.WriteString(part)
		s.put(fmt.Sprint("logs/", i), part)
		s.put(fmt.Sprint("rows/", i), string(sample.Rows(uint64(i), 500)))
	}
	counts := strings.Join(reduceInMemory(job.Phase{Reduce: "@count"}, strings.Fields(log.String())), "\n") + "\n"
	sorted := strings.Join(slices.Sorted(strings.Lines(log.String())), "")
	s.history = &history{api: s.api, started: time.Now()}

	for round := range *chaosRounds {
		f, victim, g := faults[round%len(faults)], s.Runners[s.random.IntN(3)], newGate(t)
		t.Logf("round %d: %s, %s", round+1, f.name, victim.Name)
		working, stop := context.WithCancel(ctx)
		var clients sync.WaitGroup
		for client := range 3 {
			random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
			clients.Go(func() { s.history.work(working, client, random) })
		}
		s.wasRestored = false
		s.stopClients = func() {
			stop()
			clients.Wait()
		}
		t.Cleanup(s.stopClients)
		submit := func(input string, phases ...job.Phase) uuid.UUID {
			return check.Must(s.api.Submit(ctx, job.Request{Definition: job.Definition{Phases: phases}, Inputs: job.Texts(input)})).ID
		}
		training := submit("rows", job.Phase{Train: "@logistic --epochs 25", Servers: 3})
		small := submit("logs/0", job.Phase{Map: job.Text(g.before("cat"))}, job.Phase{Reduce: "wc -l"})
		sorting := submit("logs", job.Phase{Map: job.Text(g.before("cat"))}, job.Phase{Reduce: "@sort"})
		// The fault strikes after a random number of the jobs' fifteen tasks have started.
		counting := submit("logs", job.Phase{Map: job.Text(g.before(`tr -s ' ' '\n'`))}, job.Phase{Reduce: job.Text(g.before("cat")), Reducers: 2}, job.Phase{Reduce: "@count"})
		for range s.random.IntN(16) {
			g.next().release()
		}
		g.open()
		f.strike(s, victim)
		s.awaitAllUp()

		s.verifyJob(counting, false, func(result string) bool { return result == counts })
		s.verifyJob(small, false, func(result string) bool { return result == "600\n" })
		s.verifyJob(sorting, false, func(result string) bool { return result == sorted })
		s.verifyJob(training, true, func(result string) bool {
			testRows := records.Texts(string(sample.Rows(99, 1000)))
			metrics := check.Must(check.Must(model.Open([]byte(result))).Eval(testRows, 0, 1))
			return metrics[1].Value > 0.9
		})
		s.stopClients()
		s.history.conclude(s)
		s.insist(func() error {
			_, err := s.api.Check(ctx, job.Check{Repair: true}, func(p job.Problem) error { return job.Errorf(job.Unavailable, "%+v", p) })
			return err
		})
		s.awaitNothingLeft()
	}
}

// verifyJob checks the result or the model of a job, and removes the job. Only a restore may fail it.
func (s *storm) verifyJob(id uuid.UUID, isModel bool, isCorrect func(result string) bool) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*check.Patience)
	defer cancel()
	status, err := s.api.Wait(ctx, id, nil)
	check.OK(s.t, err)
	if s.wasRestored && status.State == job.Failed {
		check.Fails(s.t, status.Err(), "ZooKeeper was restored")
	} else {
		check.OK(s.t, status.Err())
		var result strings.Builder
		s.insist(func() error {
			result.Reset()
			if isModel {
				return s.api.Cat(ctx, &result, string(status.Model))
			}
			return s.api.Result(ctx, status, &result)
		})
		check.Equal(s.t, isCorrect(result.String()), true)
	}
	s.insist(func() error { return s.api.RemoveJob(ctx, id) })
}
