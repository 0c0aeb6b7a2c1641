package integration

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/job"
)

func TestAllReducersSeeTheSameAttempt(t *testing.T) {
	c, g := startCluster(t, quickLoss...), newGate(t)
	c.putParts(12)
	// Each try of a map writes other keys, and says which try it was.
	id := c.submit("-m", `try=$RANDOM$RANDOM; seq 300 | sed "s/$/.$try\t$URMIA_INDEX $try/"`,
		"-r", g.before("cut -f2"), "--reducers", "9", "-r", "@count", "in")
	for range 3 { // all of n1's reducers have then read the first attempts
		g.nextOn("n1").release()
	}
	g.nextOn("n2")
	c.Runner("n2").Kill()
	g.open()
	status, result := c.await(id)
	check.Equal(t, [3]any{strings.Count(result, "\n"), strings.Count(result, "\t300\n"), status.Reruns > 0}, [3]any{12, 12, true})
}

func TestAFinalSortOutlivesANodeThatItMergesFrom(t *testing.T) {
	c := startCluster(t, quickLoss...)
	var all []string
	for i := range 6 { // several ranges
		text := string(sample.Records(uint64(i), 45_000))
		c.put(fmt.Sprint("in/", i), text)
		all = slices.AppendSeq(all, strings.Lines(text))
	}
	id := c.submit("--open", "-m", "cat", "-r", "@sort", "in")
	var status job.Status
	check.Eventually(t, "the maps are committed", func() bool {
		status = check.Must(c.api.Status(t.Context(), id))
		return status.Phases[0].Tasks == 6 && !slices.ContainsFunc(status.Batches, func(b job.Batch) bool { return b.Running })
	})
	c.Runner(slices.Max(slices.Collect(maps.Keys(status.Phases[0].Nodes)))).Kill()
	c.urmia("job", "close", id.String())
	status, result := c.await(id)
	slices.Sort(all)
	check.Equal(t, [3]any{result == strings.Join(all, ""), status.Reruns > 0, status.Phases[1].OutputBytes}, [3]any{true, true, int64(len(result))})
}

func TestReducersGoToTheirBytesAndCountsMoveInPlaceOfLines(t *testing.T) {
	c := startCluster(t, "--slots", "1")
	keys := [3]string{}
	for key := 'z'; key >= 'a'; key-- {
		keys[xxhash.Sum64String(string(key))%3] = string(key)
	}
	for reducer, key := range keys {
		check.OK(t, os.WriteFile(filepath.Join(c.Runners[(reducer+1)%3].ExportDir, "keys"), []byte(strings.Repeat(key+"\n", 10_000)), 0o644))
	}
	status, result := c.await(c.submit("-r", "wc -l", "--reducers", "3", "/nodes/*/files"))
	check.Equal(t, result, "10000\n10000\n10000\n")
	check.Equal(t, status.Phases[0].RemoteBytes, 0)

	status, result = c.await(c.submit("-m", "cat", "-r", "@count", "/nodes/*/files"))
	check.Equal(t, strings.Count(result, "\t10000\n"), 3)
	check.Equal(t, status.Phases[1].RemoteBytes < 100, true)
}

func TestIdleHoldersTakeWaitingBatches(t *testing.T) {
	c, g := startCluster(t, "--slots", "1"), newGate(t)
	for i := range 30 {
		check.OK(t, c.api.Put(t.Context(), fmt.Sprint("in/", i), strings.NewReader("x\n"), 3))
	}
	id := c.submit("-m", "if [ $URMIA_NODE = n3 ]; then "+g.before("cat")+"; else cat; fi", "-r", "wc -l", "in")
	// Of its ten tasks, n3 keeps the four of the batch that it has started.
	check.Eventually(t, "the others have done the rest", func() bool {
		return check.Must(c.api.Status(t.Context(), id)).Phases[0].Tasks == 26
	})
	g.open()
	status, result := c.await(id)
	check.Equal(t, [4]any{result, status.Reruns, status.Phases[0].RemoteBytes, len(g.arrivals)}, [4]any{"30\n", 0, int64(0), 4})
}

func TestATaskTakesItsCPUs(t *testing.T) {
	t.Parallel()
	lock := filepath.Join(t.TempDir(), "lock")
	alone := fmt.Sprintf("mkdir %s; cat; rmdir %[1]s", lock)
	run := exec.Command(binary, "run", "--slots", "3", "--range", "1:60", "-m", alone, "--cpus", "2", "-r", "wc -l")
	check.Equal(t, begin(t, run)().succeeded(t), "60\n")
}

func TestOneHeavyKeyNeedsNoMoreMemory(t *testing.T) {
	t.Parallel()
	const size = 300 << 20
	line := "heavy\t" + strings.Repeat("v", 1017)
	// The reducer's grandparent is urmia, which has fed it all by then.
	reducer := `wc -c; grep VmHWM /proc/$(awk '/PPid/ {print $2}' /proc/$PPID/status)/status`
	run := exec.Command(binary, "run", "--memory", "16MiB", "--range", "1:10", "-m",
		fmt.Sprintf(`yes "$([ $URMIA_INPUT = 1 ] && echo light || echo heavy)%s" | head -c %d`, line[5:], size/10), "-r", reducer, "--reducers", "1")
	found := regexp.MustCompile(`(\d+)\nVmHWM:\s+(\d+) kB`).FindStringSubmatch(begin(t, run)().succeeded(t))
	check.Equal(t, found[1], strconv.Itoa(size))
	if peak := check.Must(strconv.Atoi(found[2])) << 10; peak > size/2 {
		t.Fatalf("the peak was %d bytes", peak)
	}
}

func TestAListingOfManyNamesIsComplete(t *testing.T) {
	c, dir := startCluster(t), t.TempDir()
	const count = 100_001
	check.OK(t, os.WriteFile(filepath.Join(dir, "0"), nil, 0o644))
	for i := 1; i < count; i++ {
		check.OK(t, os.Symlink("0", filepath.Join(dir, strconv.Itoa(i))))
	}
	check.Must(c.api.PutFiles(t.Context(), []string{dir}, "many", 1))
	check.Equal(t, strings.Count(c.urmia("ls", "many"), "\n"), count)
}
