package learn

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// Options say what to train.
type Options struct {
	model.Meta
	// From is the model to go on from, if there is one.
	From *model.Model
	// Chosen has the types that the user gave to columns.
	Chosen []records.Column
}

// The variants of the passive-aggressive learner.
const (
	plainPA = "pa"
	paI     = "pa1"
	paII    = "pa2"
)

var defaults = map[string]model.Settings{
	model.Logistic: {Rate: 0.1, L2: 1, AutoL2: true},
	model.PA:       {Rate: 0.03, Variant: paI},
	model.MF:       {Rate: 0.1, AutoL2: true, Rank: 32, Negatives: 5},
}

// The limits of the options.
const (
	maxEpochs    = 100_000
	maxRank      = 1024
	maxNegatives = 100
)

// Parse reads a learner's call, such as "@logistic --epochs 5", as words. What it does not set is as
// from has it, if that is not nil.
func Parse(words []string, from *model.Model) (o Options, err error) {
	var known bool
	o.Learner = strings.TrimPrefix(words[0], "@")
	if o.Settings, known = defaults[o.Learner]; !known {
		return o, errors.New("the built-in learners are @logistic, @pa and @mf")
	}
	if o.From = from; from != nil {
		if from.Learner != o.Learner {
			return o, fmt.Errorf("--from: the model is that of @%s", from.Learner)
		}
		o.Meta = from.Meta
		o.Unfinished = nil
	}
	flags := o.flags()
	if err = flags.Parse(words[1:]); err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not an option", flags.Arg(0))
	}
	if err != nil && !strings.HasPrefix(err.Error(), "invalid") {
		var names []string
		flags.VisitAll(func(f *flag.Flag) { names = append(names, strings.TrimSpace("--"+f.Name+" "+f.Usage)) })
		return o, fmt.Errorf("%v; the options within the quotes are %s", err, strings.Join(names, ", "))
	} else if err != nil || from == nil {
		return o, err
	}
	was, is := from.Settings, o.Settings
	if was.Rank != is.Rank || was.Implicit != is.Implicit || (was.Label == "") != (is.Label == "") {
		return o, errors.New("--from: a model keeps its rank, and its kind of rows")
	}
	return o, nil
}

// HasOption reports whether a call is that of a learner with an option, such as "--epochs".
func HasOption(call, option string) bool {
	name, _, _ := strings.Cut(call, " ")
	o, err := Parse([]string{name}, nil)
	return err == nil && o.flags().Lookup(strings.TrimLeft(option, "-")) != nil
}

func (o *Options) flags() *flag.FlagSet {
	s, flags := &o.Settings, flag.NewFlagSet(o.Learner, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("epochs", "N", whole(&s.Epochs, maxEpochs))
	flags.Uint64Var(&s.Seed, "seed", s.Seed, "N")
	flags.Func("rate", "X", between(&s.Rate, 1e-12, 1e12))
	flags.Func("holdout", "FRACTION", between(&s.Holdout, 0, 0.9))
	if o.Learner != model.PA {
		flags.Func("l2", "X", func(text string) error {
			if s.AutoL2 = text == "auto"; s.AutoL2 {
				s.L2 = defaults[o.Learner].L2
				return nil
			}
			return between(&s.L2, 0, 1e12)(text)
		})
	}
	switch o.Learner {
	case model.MF:
		flags.Func("rank", "N", whole(&s.Rank, maxRank))
		flags.BoolVar(&s.Implicit, "implicit", s.Implicit, "")
		flags.Func("negatives", "N", whole(&s.Negatives, maxNegatives))
		return flags
	case model.Logistic:
		flags.Func("l1", "X", between(&s.L1, 0, 1e12))
	case model.PA:
		flags.Func("variant", "pa|pa1|pa2", func(text string) error {
			s.Variant = strings.NewReplacer("-", "", "ii", "2", "i", "1").Replace(strings.ToLower(text))
			if s.Variant != plainPA && s.Variant != paI && s.Variant != paII {
				return errors.New("the variants are pa, pa1 and pa2")
			}
			return nil
		})
	}
	flags.StringVar((*string)(&s.Label), "label", string(s.Label), "COLUMN")
	flags.Func("columns", "NAME:TYPE,...", func(text string) error {
		columns, err := records.ParseColumns(text)
		o.Chosen = append(o.Chosen, columns...)
		return err
	})
	return flags
}

func whole(into *int, most int) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 || *into > most {
			return fmt.Errorf("give a whole number from 1 to %d", most)
		}
		return nil
	}
}

func between(into *float64, least, most float64) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.ParseFloat(text, 64); err != nil || !(*into >= least && *into <= most) {
			return fmt.Errorf("give a number from %v to %v", least, most)
		}
		return nil
	}
}
