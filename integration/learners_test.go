package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/job"
)

// eval scores model.npz on a text.
func (p place) eval(text string) (metrics map[string]float64) {
	p.write("unseen", text)
	cmd := exec.Command(binary, "model", "eval", "--json", "model.npz", "unseen")
	cmd.Dir = p.dir
	check.OK(p.t, json.Unmarshal([]byte(begin(p.t, cmd)().succeeded(p.t)), &metrics))
	return metrics
}

func TestATableIsLearntAndPredicted(t *testing.T) {
	// The ids that are multiples of three are clicked, which no magnitude tells.
	var large, labels strings.Builder
	large.WriteString("event_id,note,ad_id\r\n")
	for i := range 150_000 {
		fmt.Fprintf(&large, "%d,\"a note\nof two lines\",%d\r\n", i, i%40)
		fmt.Fprintln(&labels, i%40%3 == 0)
	}
	embeddedAndOnThreeRunners(t, func(t *testing.T, p place) {
		sorted := [2]string{"event_id,note,clicked,ad_id\n", "clicked\tad_id\tnote\n"}
		for ad := range 400 { // one label in each file
			if ad%40%3 == 0 {
				sorted[0] += fmt.Sprintf("%d,x,true,%d\n", ad, ad%40)
			} else {
				sorted[1] += fmt.Sprintf("false\t%d\tx\n", ad%40)
			}
		}
		p.write("in/a", sorted[0])
		p.write("in/b", sorted[1])
		check.Contains(t, p.try("-t", "@logistic --label clicked --columns event_id:skip", "--save", "model.npz", "in").succeeded(t), "ad_id:cat", "400 rows")

		p.write("in/c", large.String())
		check.Equal(t, p.try("-m", "@predict model.npz", "-m", "@field 1", "in/c").succeeded(t) == labels.String(), true)
	})
}

func TestRatingsAreFactorizedAndTrainedOn(t *testing.T) {
	embeddedAndOnThreeRunners(t, func(t *testing.T, p place) {
		for i := range 6 {
			p.write(fmt.Sprint("in/", i), "user item rating\n"+string(sample.Ratings(uint64(i), 800)))
		}
		p.try("-t", "@mf --epochs 1 --rank 8", "--workers", "3", "--save", "model.npz", "in").succeeded(t)
		early := p.eval(string(sample.Ratings(9, 500)))["rmse"]
		p.try("-t", "@mf --epochs 40", "--from", "model.npz", "--workers", "3", "--save", "model.npz", "in").succeeded(t)
		late := p.eval(string(sample.Ratings(9, 500)))["rmse"]
		check.Equal(t, [2]bool{early > 0.3, late < 0.15}, [2]bool{true, true})
		check.Equal(t, p.python("-c", `import numpy; m = numpy.load("model.npz"); print(m["user_factors"].shape, len(m["items"].tobytes().split()))`), "(100, 8) 60\n")
	})
}

func TestAnOpenJobLearnsAsInputsArrive(t *testing.T) {
	c := startCluster(t, quickLoss...)
	c.putRows()
	id := c.submit("--open", "-t", "@logistic --epochs 10 --holdout 0.05", "--save", "model.npz", "rows/0", "rows/1")
	hasRead := func(rows int64) {
		check.Eventually(t, fmt.Sprint(rows, " rows are read"), func() bool {
			learning := check.Must(c.api.Status(t.Context(), id)).Phases[0].Learning
			return learning != nil && learning.Rows == rows
		})
	}
	hasRead(1000)
	c.urmia("job", "add", id.String(), "rows/[2-6]")
	hasRead(3500)
	c.Runner("n3").Kill()
	c.urmia("job", "add", id.String(), "rows/[7-9]", "rows/1?")
	hasRead(6000)
	c.urmia("job", "close", id.String())
	c.await(id)
	check.Contains(t, c.urmia("job", "status", id.String()), "epoch 1/10: log loss 0.", "epoch 10/10", "held out 0.")
	c.checkModel()
}

func TestAWaitShowsTheLossWhileTheTrainingRuns(t *testing.T) {
	c := startCluster(t)
	c.putRows()
	id := c.submit("-t", "@pa --epochs 100000", "rows")
	status, err := c.api.Wait(t.Context(), id, func(status job.Status) {
		if status.State == job.Running && status.Phases[0].Learning.Latest().Number > 1 {
			check.OK(t, c.api.CancelJob(t.Context(), id))
		}
	})
	check.OK(t, err)
	check.Equal(t, [2]any{status.State, status.Phases[0].Learning.Measure}, [2]any{job.Cancelled, "hinge loss"})
}

func TestATrainingResumesFromItsCheckpoint(t *testing.T) {
	c := startCluster(t, quickLoss...)
	c.putRows()
	id := c.submit("-t", "@logistic --epochs 100000", "rows")
	check.Eventually(t, "there is a checkpoint", func() bool { return c.try("ls", "/tester/jobs/"+id.String()+"/checkpoint-1.npz").exit == 0 })
	c.Runner("n1").Kill()
	check.Eventually(t, "the training has gone on from it", func() bool {
		learning := check.Must(c.api.Status(t.Context(), id)).Phases[0].Learning
		return learning != nil && learning.Resumed > 0 && learning.Latest().Number > learning.Resumed && learning.Rows == 6000
	})
	c.urmia("job", "cancel", id.String())
	check.Eventually(t, "the checkpoint has gone", func() bool { return c.try("ls", "/tester/jobs/"+id.String()).exit == 1 })
}

func TestCheckpoints_AtMostTwoOnDisk(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, zooKeeper.Addr, 2)
	// With this many features a checkpoint is a blob file, while each input stays in the index.
	for part := range 5 {
		var rows strings.Builder
		for row := range 2000 {
			fmt.Fprintf(&rows, "%d %d:1\n", row%2, 1+part*2000+row)
		}
		c.put(fmt.Sprint("rows/", part), rows.String())
	}
	c.submit("-t", "@logistic --epochs 100000", "rows")
	seen := map[string]bool{}
	check.Eventually(t, "there have been four checkpoints", func() bool {
		onDisk := map[string]bool{}
		for _, path := range c.blobs() {
			onDisk[filepath.Base(path)] = true
		}
		check.Equal(t, len(onDisk) <= 2, true)
		maps.Copy(seen, onDisk)
		return len(seen) >= 4
	})
}
