package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/sample"
)

func TestMapsRunOnTheirDataAndTheReducerOnMostOutput(t *testing.T) {
	c := startCluster(t)
	counts := map[string]int{}
	for i := range 30 {
		log := sample.AccessLog(uint64(i), 100+20*i)
		c.put(fmt.Sprint("logs/", i), string(log))
		check.OK(t, os.WriteFile(filepath.Join(c.Runners[i%3].ExportDir, fmt.Sprint(i, ".log")), log, 0o644))
		for line := range strings.Lines(string(log)) {
			counts[strings.Fields(line)[8]]++
		}
	}
	want := ""
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		want += fmt.Sprintf("%7d %s\n", counts[status], status)
	}

	for _, input := range []string{"logs", "/nodes/*/files/*.log"} {
		status, result := c.await(c.submit("-m", "awk '{print $9}'", "-r", "sort | uniq -c", input))
		check.Equal(t, result, want)
		mapped, reduced := status.Phases[0], status.Phases[1]
		check.Equal(t, [3]int64{int64(mapped.Tasks), int64(len(mapped.Nodes)), mapped.RemoteBytes}, [3]int64{30, 3, 0})
		var most int64
		for _, counters := range mapped.Nodes {
			most = max(most, counters.OutputBytes)
		}
		check.Equal(t, [2]int64{reduced.LocalBytes, reduced.RemoteBytes}, [2]int64{most, mapped.OutputBytes - most})
	}
}

func TestInitRunsOnceOnEachNode(t *testing.T) {
	c := startCluster(t)
	c.putParts(30)
	_, result := c.await(c.submit("-m", `echo $URMIA_NODE $(cat token)`, "--init", "echo $RANDOM$RANDOM >>token", "-r", "sort -u", "in"))
	check.Equal(t, len(strings.Fields(result)), 6)
}

func TestTrainingOnThreeRunners(t *testing.T) {
	c := startCluster(t)
	c.putRows()
	status, _ := c.await(c.submit("-m", "cat", "-t", "@logistic --epochs 10", "--servers", "2", "--save", "model.npz", "rows"))
	check.Equal(t, [2]int64{int64(len(status.Phases[1].Nodes)), status.Phases[1].RemoteBytes}, [2]int64{3, 0})
	c.checkModel()
}

func (c *cluster) putRows() {
	for i := range 12 {
		c.put(fmt.Sprint("rows/", i), string(sample.Rows(uint64(i), 500)))
	}
}

// checkModel insists that model.npz gets unseen rows right.
func (c *cluster) checkModel() {
	unseen := string(sample.Rows(99, 1000))
	c.put("unseen", unseen)
	predictions, right := strings.Split(c.urmia("model", "predict", "urmia:model.npz", "urmia:unseen"), "\n"), 0
	for i, row := range strings.Split(strings.TrimSpace(unseen), "\n") {
		if predictions[i][0] == row[0] {
			right++
		}
	}
	if right < 900 {
		c.t.Fatalf("the model gets %d of 1000 rows right", right)
	}
}
