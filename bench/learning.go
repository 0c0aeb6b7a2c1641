package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// once makes a file of the data directory with a command, unless an earlier run has.
func (b *bench) once(file, command string) string {
	ok(b.command(fmt.Sprintf("test -f %s || { %s > partial && mv partial %[1]s; }", file, command)).Run())
	return file
}

// scored adds to a contender what a pattern finds in the output of a command that is not timed.
func (b *bench) scored(c contender, measured, command, pattern string) contender {
	if c.run == nil {
		return c
	}
	return contender{c.name, func() measure {
		m := c.run()
		found := regexp.MustCompile(pattern + `[ =]+([0-9.]+)`).FindSubmatch(must(b.command(command).CombinedOutput()))
		if found == nil {
			panic(fmt.Errorf("%s did not print its %s", command, measured))
		}
		m.score = fmt.Sprintf(": %s %.4f", measured, must(strconv.ParseFloat(string(found[1]), 64)))
		return m
	}}
}

// trainers train on a planted model's rows, under `urmia run` and on three runners.
func (b *bench) trainers(data, learner, measured string) []contender {
	c, job := b.startCluster(data+"/train"), fmt.Sprintf("-t '%s' --save model.npz %s/train > /dev/null", learner, data)
	return []contender{
		b.scored(b.shell("`urmia run`", "urmia run "+job), measured, "urmia model eval model.npz "+data+"/test", measured),
		b.scored(c.shell(b, "three runners", "urmia job submit -w "+job), measured,
			strings.Join(c.Env(), " ")+" urmia model eval urmia:model.npz "+data+"/test", measured),
	}
}

// wabbit is Vowpal Wabbit on the clicks, which are put in its format before the clock starts.
func (b *bench) wabbit(name, part, options string) contender {
	if !b.has(wabbit) {
		return contender{}
	}
	return b.shell(name, b.wabbitCommand(part, "--quiet "+options))
}

func (b *bench) wabbitCommand(part, options string) string {
	rows := b.once(fmt.Sprintf("%s/%s.vw", b.clicks(), part), fmt.Sprintf("sed 's/ / | /' %s/%s/*", b.clicks(), part))
	return fmt.Sprintf("%s -m vowpalwabbit --loss_function logistic -d %s %s", b.python, rows, options)
}

// libmf runs LIBMF's programs, which no registry has, if they are on the path.
func (b *bench) libmf(command string) contender {
	if _, err := exec.LookPath("mf-train"); err != nil {
		b.missing["LIBMF"] = "put its mf-train and mf-predict, built with AVX, on the path"
		return contender{}
	}
	return b.shell("LIBMF", command+" > /dev/null")
}

func (b *bench) libmfTraining() contender {
	rows := b.once(b.ratings()+"/train.txt", "cat "+b.ratings()+"/train/*")
	return b.libmf(fmt.Sprintf("mf-train -k 32 -t 10 -l2 0.02 -s %d --quiet %s model.mf", runtime.NumCPU(), rows))
}

func logisticRow(name string, passes int, wabbitOptions string) row {
	return row{"Logistic regression, 2 million rows, " + name, 5, func(b *bench) []contender {
		peer := b.wabbit(wabbit.name, "train", "-b 22 -f model.vw "+wabbitOptions)
		return append(b.trainers(b.clicks(), fmt.Sprint("@logistic --epochs ", passes), "log loss"),
			b.scored(peer, "log loss", b.wabbitCommand("test", "-t -i model.vw"), "average loss"))
	}}
}

// afterTraining has the trainers make their models, and returns the contenders that use them.
func afterTraining(trainers []contender, users ...contender) []contender {
	for _, trainer := range trainers {
		if trainer.run != nil {
			trainer.run()
		}
	}
	return users
}

var learningRows = []row{
	logisticRow("one pass", 1, ""),
	logisticRow("five passes", 5, "--passes 5 --holdout_off -k --cache_file vw.cache"),
	{"Factorization, 9.5 million ratings, rank 32, ten epochs", 5, func(b *bench) []contender {
		return append(b.trainers(b.ratings(), "@mf", "RMSE"), b.scored(b.libmfTraining(), "RMSE", "mf-predict ratings/test/000000 model.mf /dev/null", "RMSE"))
	}},
	{"Predict 2 million rows", 5, func(b *bench) []contender {
		rows := b.clicks() + "/train"
		return afterTraining([]contender{b.shell("", "urmia run -t @logistic --save model.npz "+rows), b.wabbit("", "train", "-b 22 -f model.vw")},
			b.shell("`urmia model predict`", "urmia model predict model.npz "+rows+" > predictions"),
			b.shell("`@predict` under `urmia run`", "urmia run -m '@predict model.npz' "+rows+" > predictions"),
			b.wabbit(wabbit.name, "train", "-t -i model.vw -p predictions"))
	}},
	{"Predict 9.5 million ratings", 3, func(b *bench) []contender {
		return afterTraining([]contender{b.shell("", "urmia run -t @mf --save model.npz "+b.ratings()+"/train"), b.libmfTraining()},
			b.shell("`urmia model predict`", "urmia model predict model.npz ratings/train > predictions"),
			b.libmf("mf-predict ratings/train.txt model.mf predictions"))
	}},
	{"Recommend 10 of 10,000 items to 70,000 users", 3, func(b *bench) []contender {
		contenders := afterTraining([]contender{b.shell("", "urmia run -t @mf --save model.npz "+b.ratings()+"/train")},
			b.shell("`urmia model recommend`", "urmia model recommend --all model.npz > predictions"))
		if b.has(numPy) {
			contenders = append(contenders, b.shell(numPy.name, b.python+" "+b.script("recommend.py")+" model.npz > predictions"))
		}
		return contenders
	}},
}
