package learn

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/pstest"
	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// A setup is how a test trains. The zero value is one worker with no memory to keep rows in.
type setup struct {
	run     pstest.Transport
	workers int
	memory  int64
	from    *model.Predictor
}

// try returns the model as its file gives it back.
func (s setup) try(t *testing.T, call string, texts ...string) (*model.Predictor, error) {
	var from *model.Model
	if s.from != nil {
		from = s.from.Model
	}
	options, err := Parse(strings.Fields(call), from)
	if err != nil {
		return nil, err
	}
	training := &Training{Options: options, Memory: s.memory, Dir: t.TempDir(), Inputs: func(context.Context) records.Inputs { return records.Texts(texts...) }}
	config, run := Config(), s.run
	if config.Workers, config.Servers = max(s.workers, 1), 2; run == nil {
		run = ps.Run
	}
	if err := training.Run(t.Context(), func(ctx context.Context, work func(*ps.Worker) error) error { return run(ctx, config, work) }); err != nil {
		return nil, err
	}
	return reopened(t, training.Model), nil
}

func reopened(t *testing.T, m *model.Model) *model.Predictor {
	var saved bytes.Buffer
	check.OK(t, m.Write(&saved))
	return check.Must(model.Open(saved.Bytes()))
}

func (s setup) train(t *testing.T, call string, texts ...string) *model.Predictor {
	t.Helper()
	m, err := s.try(t, call, texts...)
	check.OK(t, err)
	return m
}

func predict(t *testing.T, m *model.Predictor, text string) string {
	var out strings.Builder
	check.OK(t, m.Predict(&out, records.Texts(text), 2))
	return out.String()
}

// score returns a model's accuracy, RMSE or hit rate.
func score(m *model.Predictor, text string, top int) float64 {
	metrics := check.Must(m.Eval(records.Texts(text), top, 2))
	if top > 0 {
		return metrics[len(metrics)-2].Value
	}
	return metrics[1].Value
}

func atLeast(t *testing.T, what string, got, least float64) {
	t.Helper()
	if !(got >= least) {
		t.Errorf("%s: got %.4f, want at least %.4f", what, got, least)
	}
}

// pieces cuts lines into several inputs, so that several workers get some.
func pieces(text string, count int) (texts []string) {
	lines := slices.Collect(strings.Lines(text))
	for some := range slices.Chunk(lines, (len(lines)+count-1)/count) {
		texts = append(texts, strings.Join(some, ""))
	}
	return texts
}

func sorted(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// classes returns rows whose two named features give their class away.
func classes(seed uint64, rows, count int) string {
	var text strings.Builder
	for random := rand.New(rand.NewPCG(seed, 0)); rows > 0; rows-- {
		class := random.IntN(count)
		fmt.Fprintf(&text, "%d low-bits-%d high%d:%d noise:%.2f\n", class, class%4, class/4, 1000*(1+random.IntN(2)), random.Float64())
	}
	return text.String()
}

func TestAnyTwoLabelsAreLearntAlike(t *testing.T) {
	relabel := func(seed uint64, rows int, labels [2]string) string {
		return strings.NewReplacer("\n0 ", "\n"+labels[0]+" ", "\n1 ", "\n"+labels[1]+" ").Replace("\n" + string(sample.Rows(seed, rows)))
	}
	for _, call := range []string{"@logistic --epochs 5", "@pa --epochs 5"} {
		var first []float64
		for _, labels := range [][2]string{{"0", "1"}, {"-1", "+1"}, {"1", "2"}, {"ham", "spam"}} {
			m := setup{}.train(t, call, relabel(1, 3000, labels))
			if first == nil {
				first = m.Weights
			}
			check.Equal(t, m.Weights, first)
			check.Contains(t, predict(t, m, "6:9\n0:9\n"), labels[1]+"\t", "\n"+labels[0]+"\t0.0")
			atLeast(t, call, score(m, relabel(2, 1000, labels), 0), 0.9)
		}
	}
}

func TestOrderAndWorkersMatterLittle(t *testing.T) {
	rows, unseen := string(sample.Rows(1, 6000)), string(sample.Rows(2, 2000))
	many, unseenOfMany := classes(1, 2000, 16), classes(2, 300, 16)
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		for _, call := range []string{"@logistic --epochs 1", "@logistic --epochs 8", "@pa --epochs 1", "@pa --epochs 8"} {
			alone := score(setup{}.train(t, call, rows), unseen, 0)
			for _, s := range []setup{{run: run, memory: 1 << 20}, {run: run, workers: 3}} {
				least, leastOfMany := alone-0.03, 0.99
				if s.workers > 1 { // their luck differs from run to run, most in one short pass
					least, leastOfMany = map[bool]float64{true: 0.75, false: 0.9}[strings.HasSuffix(call, " 1")], 0.8
				}
				atLeast(t, call, score(s.train(t, call, pieces(rows, 20)...), unseen, 0), least)
				atLeast(t, call+" sorted", score(s.train(t, call, pieces(sorted(rows), 2)...), unseen, 0), least)
				m := s.train(t, call, pieces(sorted(many), 5)...)
				check.Equal(t, fmt.Sprint(m.Labels), "[0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]")
				atLeast(t, call+" of 16", score(m, unseenOfMany, 0), leastOfMany)
			}
		}
	})
}

func TestRatingsAreFactorizedByAnyWorkers(t *testing.T) {
	ratings, unseen := string(sample.Ratings(1, 5000)), string(sample.Ratings(2, 500))
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		for _, texts := range [][]string{{ratings}, pieces(sorted(ratings), 7)} {
			m := setup{run: run, workers: 3}.train(t, "@mf --rank 5 --epochs 30 --holdout 0.1", texts...)
			atLeast(t, "RMSE", 0.1, max(score(m, unseen, 0), *m.Holdout))
			check.Equal(t, [2]int{len(m.Users.Bias), len(m.Items.Bias)}, [2]int{100, 60})

			var best strings.Builder
			check.Must(m.Recommend(&best, []string{"user-number-7"}, 100, 2))
			for item := range 60 {
				rated := strings.Contains(ratings, fmt.Sprintf("user-number-7 item%d ", item))
				check.Equal(t, strings.Contains(best.String(), fmt.Sprintf("\titem%d\t", item)), !rated)
			}
		}
	})
}

func TestAStrangerGetsTheMeanAndTheKnownBias(t *testing.T) {
	m := setup{}.train(t, "@mf", "007 a 5\n007 b 4\n7 a 2\n7 b 1\n")
	check.Equal(t, string(m.Users.Names), "007\n7\n")
	check.Equal(t, predict(t, m, "x y\n007 y\nx b\n"), fmt.Sprintf("3.000000\n%f\n%f\n", 3+float64(m.Users.Bias[0]), 3+float64(m.Items.Bias[1])))
	atLeast(t, "the biases", float64(m.Users.Bias[0]-m.Users.Bias[1]), 0.1)
}

func TestImplicitFeedbackFindsAUsersKindOfItem(t *testing.T) {
	var clicks, unseen strings.Builder
	for user, random := 0, rand.New(rand.NewPCG(1, 0)); user < 200; user++ {
		for i, item := range random.Perm(15)[:9] {
			fmt.Fprintf(map[bool]*strings.Builder{true: &unseen, false: &clicks}[i == 0], "%d,%d\n", user, 10*item+user%10)
		}
	}
	for _, workers := range []int{1, 3} {
		atLeast(t, "hit rate", score(setup{workers: workers}.train(t, "@mf --implicit --rank 16 --epochs 30", clicks.String()), unseen.String(), 10), 0.9)
	}
}

func TestMondayThenTuesdayEqualsBothAtOnce(t *testing.T) {
	ratings := [2]string{string(sample.Ratings(1, 300)), string(sample.Ratings(2, 3000))}
	rows := [2]string{string(sample.Rows(1, 20)), string(sample.Rows(2, 900)) + "1 new-feature:4\n"}
	for call, days := range map[string][2]string{
		"@logistic --l1 0.1 --rate 0.2": rows, "@pa --variant PA-II": rows, "@logistic": {classes(1, 200, 5), classes(2, 200, 5)},
		"@pa": {classes(1, 200, 5), classes(2, 200, 5)}, "@mf --rank 3 --seed 4": ratings, "@mf --implicit": ratings,
	} {
		monday := setup{}.train(t, call+" --epochs 1", days[0])
		got := setup{from: monday}.train(t, strings.Fields(call)[0], days[1])
		for _, both := range [][]string{days[:], {days[0] + days[1]}} {
			want := setup{}.train(t, call+" --epochs 1", both...)
			want.Loss = got.Loss
			check.Equal(t, got.Model, want.Model)
		}
	}
}

func TestSeveralWorkersGoOnFromAModel(t *testing.T) {
	for _, learner := range []string{"@logistic", "@pa"} {
		monday := setup{}.train(t, learner+" --epochs 20", classes(1, 300, 2))
		gentle := setup{workers: 3, from: monday}.train(t, learner+" --epochs 1 --rate 1e-6", "7 other\n8 else\n")
		check.Equal(t, score(gentle, classes(2, 50, 2), 0), 1)
		tuesday := setup{workers: 3, from: monday}.train(t, learner, pieces(strings.Repeat("7 other\n8 else\n", 20), 4)...)
		check.Equal(t, score(tuesday, "7 other\n8 else\n", 0), 1)
	}
	monday := setup{}.train(t, "@mf --epochs 30", string(sample.Ratings(1, 5000)))
	tuesday := setup{workers: 3, from: monday}.train(t, "@mf --epochs 2", "newcomer item1 3\nuser-number-1 novelty 3\n")
	atLeast(t, "RMSE", 0.1, score(tuesday, string(sample.Ratings(2, 500)), 0))
	check.Equal(t, [3]int{len(tuesday.Users.Bias), len(tuesday.Items.Bias), len(tuesday.Seen)}, [3]int{101, 61, len(monday.Seen) + 2})
	_, err := setup{from: monday}.try(t, "@mf --rank 2", "a b 1\n")
	check.Fails(t, err, "keeps its rank")
}

func TestOneSeedGivesOneModelInAnyMemory(t *testing.T) {
	for call, text := range map[string][]byte{"@logistic": sample.Rows(1, 5000), "@pa": sample.Rows(1, 5000), "@mf": sample.Ratings(1, 5000)} {
		call += " --epochs 3 --holdout 0.2"
		m := setup{}.train(t, call, string(text))
		check.Equal(t, setup{memory: 300_000}.train(t, call, string(text)).Model, m.Model)
		check.Equal(t, setup{}.train(t, call+" --seed 1", string(text)).Loss == m.Loss, false)
		atLeast(t, "rows held out", 150, math.Abs(float64(m.Rows)-4000))
	}
}

func TestScaleDoesNotMatter(t *testing.T) {
	for _, learner := range []string{"@logistic", "@pa"} {
		usual := predict(t, setup{}.train(t, learner, strings.Repeat("1 1:1\n0 2:1\n", 50)), "1:1\n2:1\n")
		check.Equal(t, predict(t, setup{}.train(t, learner, strings.Repeat("1 1:1e-30\n0 2:5e19\n", 50)), "1:1e-30\n2:5e19\n")[:6], usual[:6])
	}
	huge := strings.ReplaceAll(string(sample.Ratings(1, 5000)), "\n", "e19\n")
	atLeast(t, "RMSE", 1e18, score(setup{}.train(t, "@mf", huge), huge, 0))
}

func TestARepeatedFeatureAddsUp(t *testing.T) {
	check.Equal(t, setup{}.train(t, "@logistic", "1 a b a\n0 b:2 c b\n").Model, setup{}.train(t, "@logistic", "1 a:2 b\n0 b:3 c\n").Model)
}

func TestL1LeavesOutWhatSaysNothing(t *testing.T) {
	m := setup{}.train(t, "@logistic --l1 20 --epochs 5", classes(1, 1000, 2))
	check.Equal(t, string(m.Names[:12]), "high0\nnoise\n")
	check.Equal(t, [4]bool{m.Weights[0] == 0, m.Weights[1] == 0, m.Weights[2] == 0, m.Weights[3] == 0}, [4]bool{true, true, false, false})
}

func TestWhatCannotBeLearntIsAnError(t *testing.T) {
	var amounts strings.Builder
	for i := range 1100 {
		fmt.Fprintln(&amounts, float64(i)/7, "1:1")
	}
	for _, c := range [][3]string{
		{"@logistic", "# nothing\n", "no rows"}, {"@mf", "", "no rows"}, {"@pa --label y", "y,a\n", "no rows"},
		{"@logistic", "1 1:1\n+1 2:1\n", "needs two"}, {"@pa", "1 1:1\nnan 1:1\n", "text1:2"}, {"@pa", amounts.String(), "text1:1001: there are more than 1000"},
		{"@logistic", "My export\n1 1:1\n0 2:1\n", "--header"}, {"@mf", "1 2 3\n1 2 inf\n", "text1:2"},
		{"@mf --rate 1000", string(sample.Ratings(1, 500)), "diverged"}, {"@logistic --epochs 2 --rate 1e9 --l2 0", string(sample.Rows(1, 500)), "diverged"},
		{"@logistic --columns a:cat", "1 a\n", "--label"}, {"@pa --label y --columns b:cat", "y,a\n1,2\n", `no feature column "b"`},
		{"@logistic --rank 3", "", "--l1"}, {"@mf --epochs 0", "", "from 1"}, {"@svm", "", "@pa"},
	} {
		for _, workers := range []int{1, 3} {
			_, err := setup{workers: workers}.try(t, c[0], c[1])
			check.Fails(t, err, c[2])
		}
	}
}

func TestHowAFileWasSavedDoesNotChangeTheModel(t *testing.T) {
	ratings := string(sample.Ratings(1, 70_000))
	table := "user_id,item,rating\n" + strings.ReplaceAll(string(sample.Ratings(1, 12_000)), " ", ",")
	for call, texts := range map[string][2]string{
		"@mf --rank 2":             {ratings, "user::item::rating::time\r\n" + strings.NewReplacer(" ", "::", "\n", "::99\r\n").Replace(ratings)},
		"@logistic --label rating": {table, "Title\n" + strings.NewReplacer(",", "; ", "\n", "\r\n").Replace(table)},
	} {
		call += " --epochs 3 --holdout 0.1"
		check.Equal(t, reflect.DeepEqual(setup{}.train(t, call, texts[0]).Model, setup{}.train(t, call, texts[1]).Model), true)
	}
}

func TestWorkersThatHoldDifferentLabelsMixThem(t *testing.T) {
	rows, unseen := sorted(string(sample.Rows(1, 8000))), string(sample.Rows(2, 2000))
	shares := pieces(rows, 3)
	for _, call := range []string{"@pa --epochs 8", "@pa --epochs 8 --variant pa", "@logistic --epochs 8"} {
		options, config := check.Must(Parse(strings.Fields(call), nil)), Config()
		config.Workers = len(shares)
		var trained *model.Model
		// Each worker is as if on a node of its own.
		check.OK(t, ps.Run(t.Context(), config, func(w *ps.Worker) error {
			own := &Training{Options: options, Memory: 1 << 24, Inputs: func(context.Context) records.Inputs { return records.Texts(shares[w.Index()]) }}
			err := own.Run(w.Context(), func(_ context.Context, work func(*ps.Worker) error) error { return work(w) })
			if w.Index() == 0 {
				trained = own.Model
			}
			return err
		}))
		atLeast(t, call, score(reopened(t, trained), unseen, 0), 0.93)
	}
}

func TestFeaturesFarFromZeroAreLearnt(t *testing.T) {
	var rows strings.Builder
	for random := rand.New(rand.NewPCG(1, 0)); rows.Len() < 50_000; {
		year, latitude := random.IntN(20), random.Float64()
		fmt.Fprintf(&rows, "%v year:%d latitude:%.3f\n", float64(year) > 20*latitude, 2000+year, 40+latitude)
	}
	for _, learner := range []string{"@logistic", "@pa"} {
		atLeast(t, learner, score(setup{}.train(t, learner+" --epochs 10", rows.String()), rows.String(), 0), 0.97)
	}
}

func TestOutliersDoNotUpsetAFactorization(t *testing.T) {
	var counts strings.Builder
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		fmt.Fprintf(&counts, "%d %d %.0f\n", random.IntN(200), random.IntN(50), math.Exp(2+2*random.NormFloat64()))
	}
	m := setup{workers: 6}.train(t, "@mf", pieces(counts.String(), 6)...)
	atLeast(t, "the deviation beside the RMSE", 1.2*m.Ratings.Deviation(), m.Loss)
}

func TestATrainingGoesOnFromItsCheckpoint(t *testing.T) {
	for call, text := range map[string]string{"@logistic": string(sample.Rows(1, 2000)), "@pa": sorted(classes(1, 1000, 3)), "@mf": string(sample.Ratings(1, 4000))} {
		for _, workers := range []int{1, 3} {
			options := check.Must(Parse(strings.Fields(call+" --epochs 100000 --holdout 0.1"), nil))
			run := func(ctx context.Context, training *Training) error {
				config := Config()
				config.Workers, training.Memory = workers, 1<<24
				training.Inputs = func(context.Context) records.Inputs { return records.Texts(pieces(text, 5)...) }
				return training.Run(ctx, func(ctx context.Context, work func(*ps.Worker) error) error { return ps.Run(ctx, config, work) })
			}
			var checkpoint *model.Predictor
			ctx, lose := context.WithCancel(t.Context())
			check.Is(t, run(ctx, &Training{Options: options, Checkpoint: func(m *model.Model) { checkpoint = reopened(t, m); lose() }}), context.Canceled)
			done := checkpoint.Unfinished.Latest()
			checkpoint.Epochs = done.Number + 2
			resumed := &Training{Options: options.Resume(checkpoint.Model)}
			check.OK(t, run(t.Context(), resumed))

			// Every row counts once in each epoch, and the same rows are held out.
			m := resumed.Model
			check.Equal(t, [3]int{resumed.Learning.Resumed, m.Rows, len(m.Seen)}, [3]int{done.Number, int(checkpoint.Unfinished.Rows), len(checkpoint.Seen)})
			atLeast(t, "steps beyond those of the epochs", 0.001*m.State.Steps, math.Abs(m.State.Steps-float64(m.Rows*m.Epochs)))
			atLeast(t, "the loss at the checkpoint", 1.5**done.Holdout+0.05, *m.Holdout)
		}
	}
}

func TestTheLossCountsEachRowOnce(t *testing.T) {
	coinTosses := strings.Repeat("0 a\n1 a\n", 500)
	m := setup{workers: 3}.train(t, "@logistic --epochs 8 --rate 1e-6", pieces(coinTosses, 3)...)
	atLeast(t, "the loss's error", 0.01, math.Abs(m.Loss-math.Ln2))
}
