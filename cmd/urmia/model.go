package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

const (
	aboutModelArguments = "MODEL and each FILE are local, or urmia:NAME for an object. A FILE may be -.\n\n"
	defaultTop          = 10
)

func modelCommand() *cli.Command {
	return group("model", "use a trained model", infoCommand(), predictCommand(), evalCommand(), recommendCommand())
}

// A modelCall is a command's model, and its other arguments.
type modelCall struct {
	name job.Text
	data []byte
	args []string
	// getInputs returns the arguments as files.
	getInputs func(includeHidden bool) records.Inputs
}

func (c modelCall) open() (*model.Predictor, error) {
	predictor, err := model.Open(c.data)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", c.name, err)
	}
	predictor.QuoteNames = term.IsTerminal(int(os.Stdout.Fd()))
	return predictor, nil
}

func infoCommand() *cli.Command {
	var asJSON bool
	return withModel(&cli.Command{Name: "info", Usage: "describe a model", ArgsUsage: "MODEL", Flags: []cli.Flag{jsonFlag(&asJSON)}}, 1, 1, func(c modelCall) error {
		meta, err := model.ReadMeta(c.data)
		if err != nil {
			return fmt.Errorf("%v: %w", c.name, err)
		} else if asJSON {
			return printJSON(os.Stdout, meta)
		}
		t := newTable("")
		t.row("learner", job.Text(meta.Learner))
		for _, table := range meta.Tables {
			t.row("table", job.Text(table.String()))
		}
		if meta.Learner != model.Program {
			m, err := c.open()
			if err != nil {
				return err
			}
			for name, value := range m.Facts() {
				t.row(name, job.Text(fmt.Sprint(value)))
			}
		}
		return t.print()
	})
}

func headerFlag(into *bool) cli.Flag {
	return toggle("header", "pass over each file's first line; a table's header needs no flag", into)
}

func hiddenFlag(into *bool) cli.Flag {
	return toggle("hidden", "include names that start with a dot in globs and directories", into)
}

func predictCommand() *cli.Command {
	var header, hidden bool
	return withModel(&cli.Command{
		Name: "predict", Usage: "print a line for each row: its label and a probability, or its rating", ArgsUsage: "MODEL FILE...",
		Description: "With two classes the probability is that of the positive one, and otherwise that of the label.\n" + aboutModelArguments +
			examples(`urmia model predict model.npz test.libsvm`, `urmia model predict urmia:models/clicks.npz today.csv.gz`),
		Flags: []cli.Flag{headerFlag(&header), hiddenFlag(&hidden)},
	}, 2, many, func(c modelCall) error {
		m, err := c.open()
		if err != nil {
			return err
		}
		m.SkipFirst = header
		return m.Predict(os.Stdout, c.getInputs(hidden), runtime.GOMAXPROCS(0))
	})
}

func evalCommand() *cli.Command {
	var asJSON, header, hidden bool
	var top int
	return withModel(&cli.Command{
		Name: "eval", Usage: "score a model on rows whose labels or ratings are known", ArgsUsage: "MODEL FILE...",
		Description: aboutModelArguments + examples(`urmia model eval model.npz test.libsvm`, `urmia model eval --top 20 films.npz ratings.csv`),
		Flags: []cli.Flag{jsonFlag(&asJSON), headerFlag(&header), hiddenFlag(&hidden),
			option("top k", "for ratings, also score each user's first `K` recommendations (default: 10 if they are implicit)", atLeast(1, &top))},
	}, 2, many, func(c modelCall) error {
		m, err := c.open()
		if err != nil {
			return err
		}
		if m.SkipFirst = header; m.Settings.Implicit && top == 0 {
			top = defaultTop
		}
		metrics, err := m.Eval(c.getInputs(hidden), top, runtime.GOMAXPROCS(0))
		if err != nil {
			return err
		}
		t, object := newTable(""), map[string]float64{}
		for _, metric := range metrics {
			object[strings.ReplaceAll(strings.ToLower(metric.Name), " ", "_")] = metric.Value
			if !asJSON {
				t.row(metric.Name, metric.String())
			}
		}
		if asJSON {
			return printJSON(os.Stdout, object)
		}
		return t.print()
	})
}

func recommendCommand() *cli.Command {
	top, all := defaultTop, false
	var lists []string
	return withModel(&cli.Command{
		Name: "recommend", Usage: "print each user's best items that the user has not rated: user, item and score", ArgsUsage: "MODEL USER...",
		Description: "MODEL is local, or urmia:NAME for an object.\n\n" +
			examples(`urmia model recommend films.npz alice bob`, `urmia model recommend --all --top 3 films.npz`),
		Flags: []cli.Flag{
			option("top k", "`K` items for each user (default: 10)", atLeast(1, &top)),
			option("users", "take users from `FILE`, one a line; - is standard input", appended(&lists)),
			toggle("all", "take all users of the model", &all),
		},
	}, 1, many, func(c modelCall) error {
		users, err := listedInputs(c.args, lists)
		if err != nil {
			return err
		} else if len(users)+len(lists) == 0 && !all {
			return wrongCall("give some users, --users FILE or --all")
		}
		m, err := c.open()
		if err != nil {
			return err
		}
		if all {
			users = append(users, strings.Split(strings.TrimSuffix(string(m.Users.Names), "\n"), "\n")...)
		}
		strangers, err := m.Recommend(os.Stdout, users, top, runtime.GOMAXPROCS(0))
		if strangers > 0 {
			note(fmt.Sprintf("the model does not know %d of the users, who get the items that are liked best in general", strangers))
		}
		return err
	})
}

// withModel completes a command whose first argument is a model.
func withModel(command *cli.Command, least, most int, action func(modelCall) error) *cli.Command {
	var config client.Config
	command.Flags = append(command.Flags, clusterFlags(&config)...)
	return leaf(command, least, most, func(ctx context.Context, args []string) error {
		c := modelCall{name: job.Text(args[0]), args: args[1:]}
		err := fileReader{config: config}.readFiles(ctx, args[:1], func(_ string, r io.Reader) error {
			if c.data != nil {
				return wrongCall("%v is more than one file", c.name)
			}
			var data bytes.Buffer
			if file, isFile := r.(*os.File); isFile {
				if info, err := file.Stat(); err == nil {
					data.Grow(int(info.Size()) + bytes.MinRead)
				}
			}
			if _, err := data.ReadFrom(r); err != nil {
				return err
			}
			var err error
			if c.data, err = decode.Decompress(data.Bytes()); err != nil {
				return fmt.Errorf("%v: %w", c.name, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		c.getInputs = func(includeHidden bool) records.Inputs {
			reader := fileReader{config: config, options: metadata.MatchOptions{SkipHidden: !includeHidden}}
			return func(visit func(string, func(io.Writer) error) error) error {
				return reader.readText(ctx, c.args, visit)
			}
		}
		return action(c)
	})
}
