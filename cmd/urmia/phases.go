package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/urmia/urmia/job"
)

// A jobCall collects a job from the flags of `run` or `job submit`.
type jobCall struct {
	job.Request
	lists []string
}

func (c *jobCall) flags() []cli.Flag {
	phase := func(names, usage string, field func(*job.Phase) *job.Text) cli.Flag {
		return option(names, usage, func(command string) error {
			c.Phases = append(c.Phases, job.Phase{})
			return text(field(&c.Phases[len(c.Phases)-1]))(command)
		})
	}
	ofPhase := func(names, usage string, set func(*job.Phase, string) error) *cli.GenericFlag {
		return option(names, usage, func(value string) error {
			if len(c.Phases) == 0 {
				return errors.New("this is an option of a phase, and comes after its -m, -r or -t")
			}
			return set(&c.Phases[len(c.Phases)-1], value)
		})
	}
	raw := ofPhase("raw", "phase: do not decode inputs, or add newlines between outputs", func(p *job.Phase, value string) (err error) {
		p.Raw, err = strconv.ParseBool(value)
		return err
	})

	return []cli.Flag{
		phase("map m", "run `CMD` once for each input, which is its standard input; or @words, @field N, @predict MODEL", func(p *job.Phase) *job.Text { return &p.Map }),
		phase("reduce r", "run `CMD` once over all that the phase before wrote; or @count, @sum, @sort, @uniq, @top N, @bottom N", func(p *job.Phase) *job.Text { return &p.Reduce }),
		phase("train t", "train on the same, with `CMD` as each worker; or @logistic, @pa, @mf, with their options within the quotes", func(p *job.Phase) *job.Text { return &p.Train }),

		ofPhase("send s", "phase: send `FILE`, or the object urmia:NAME, to each node once",
			func(p *job.Phase, v string) error { return appended(&p.Files)(v) }),
		ofPhase("init", "phase: run `CMD` once on each node first", func(p *job.Phase, v string) error { return text(&p.Init)(v) }),
		ofPhase("env", "phase: add `KEY=VALUE` to the environment", func(p *job.Phase, v string) error { return appended(&p.Env)(v) }),
		ofPhase("timeout", "phase: fail a task after `DURATION`", func(p *job.Phase, v string) error { return p.Timeout.Set(v) }),
		ofPhase("task-memory", "phase: fail a task that uses more than `SIZE`", func(p *job.Phase, v string) error { return p.TaskMemory.Set(v) }),
		ofPhase("output-limit", "phase: fail a task that writes more than `SIZE` (default: 16GiB and 100 times its input)",
			func(p *job.Phase, v string) error { return p.OutputLimit.Set(v) }),
		ofPhase("ok-exit", "phase: more exit statuses that mean success, as `N,N`", setOKExit),
		ofPhase("retries", "phase: try a failed task `N` more times", func(p *job.Phase, v string) error { return atLeast(0, &p.Retries)(v) }),
		ofPhase("cpus", "phase: each task takes `N` slots", func(p *job.Phase, v string) error { return atLeast(1, &p.CPUs)(v) }),
		switchFlag{raw},
		ofPhase("split", "map: cut plain inputs into pieces of about `SIZE`, at line ends", func(p *job.Phase, v string) error { return positiveSize(&p.Split)(v) }),
		ofPhase("key", "reduce: sort the input by its first `N` tab-separated fields", func(p *job.Phase, v string) error { return atLeast(1, &p.Key)(v) }),
		ofPhase("reducers", "reduce: `N` tasks, each key to one of them; implies --key 1", func(p *job.Phase, v string) error { return atLeast(1, &p.Reducers)(v) }),
		ofPhase("combine", "reduce: shrink sorted lines with `CMD` before they move", func(p *job.Phase, v string) error { return text(&p.Combine)(v) }),
		ofPhase("workers", "train: `N` workers (default: by the data and the slots)", func(p *job.Phase, v string) error { return atLeast(1, &p.Workers)(v) }),
		ofPhase("servers", "train: `N` parameter servers (default: one on each node with workers)",
			func(p *job.Phase, v string) error { return atLeast(1, &p.Servers)(v) }),
		ofPhase("staleness", "train: let a worker lead by `N` rounds; -1 is no bound (default: 0, and 1 for a built-in)", func(p *job.Phase, v string) error {
			p.Staleness = new(int)
			return atLeast(-1, p.Staleness)(v)
		}),
		ofPhase("from", "train: go on from `MODEL`, or from the object urmia:NAME", func(p *job.Phase, v string) error { return text(&p.From)(v) }),

		option("save", "keep the result, or the model, as `NAME`; DIR/ or a pattern such as 'jpg/{.}.jpg' keeps one output for each input", text(&c.Save)),
		toggle("resume", "skip each input whose output this command made from the same version of it", &c.Resume),
		toggle("hidden", "include names that start with a dot in globs and directory inputs", &c.Hidden),
		toggle("header", "each input starts with a header line, which pieces repeat, and a first phase that is built in skips", &c.Header),
		option("range", "take the integers `A:B`, both included, as inputs", func(v string) error {
			c.Range = new(job.Range)
			return c.Range.UnmarshalText([]byte(v))
		}),
		inputsFlag(&c.lists),
		option("file f", "read the job from `JOB.json`; later flags add to it", c.load),
		option("name", "a `LABEL` for the job", text(&c.Name)),
		option("deadline", "fail the job after `DURATION`", c.Deadline.Set),
		toggle("keep-going", "go past failed map tasks and unreachable inputs, list them, and exit 1", &c.KeepGoing),
	}
}

func inputsFlag(lists *[]string) cli.Flag {
	return option("inputs", "take inputs from `FILE`, one a line; - is standard input", appended(lists))
}

func setOKExit(p *job.Phase, list string) error {
	for item := range strings.SplitSeq(list, ",") {
		var status int
		if err := atLeast(0, &status)(strings.TrimSpace(item)); err != nil {
			return err
		}
		p.OKExit = append(p.OKExit, status)
	}
	return nil
}

// load takes a job file, and keeps what flags before it have set.
func (c *jobCall) load(file string) error {
	if len(c.Phases) > 0 {
		return errors.New("a job file comes before any other phases")
	}
	data, err := readText(file)
	if err != nil {
		return err
	}
	c.SourceFiles = append(c.SourceFiles, file)
	return c.Parse(data)
}

// request completes the job with its inputs.
func (c *jobCall) request(args []string) (job.Request, error) {
	inputs, err := listedInputs(args, c.lists)
	c.Inputs = append(c.Inputs, job.Texts(inputs...)...)
	c.SourceFiles = append(c.SourceFiles, c.lists...)
	return c.Request, err
}

func listedInputs(args, lists []string) ([]string, error) {
	for _, list := range lists {
		data, err := readText(list)
		if err != nil {
			return nil, fmt.Errorf("--inputs: %w", err)
		}
		for _, line := range strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' }) {
			if strings.TrimSpace(line) != "" {
				args = append(args, line)
			}
		}
	}
	return args, nil
}

// readText reads a file that a person saved, or standard input, and obeys a byte-order mark.
func readText(name string) ([]byte, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
}
