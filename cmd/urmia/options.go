package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
)

// A setter is a flag's value that acts each time that the flag is given.
type setter func(string) error

func (s setter) Set(value string) error { return s(value) }

func (s setter) String() string { return "" }

// A switchFlag is an option that takes no value: it is set to "true".
type switchFlag struct{ *cli.GenericFlag }

func (switchFlag) TakesValue() bool { return false }

func (f switchFlag) String() string { return cli.FlagStringer(f) }

// option makes a flag that takes a value. Names are separated by spaces.
func option(names, usage string, set func(string) error) *cli.GenericFlag {
	all := strings.Fields(names)
	return &cli.GenericFlag{Name: all[0], Aliases: all[1:], Usage: usage, Value: setter(set)}
}

func duration(name, usage string, into *time.Duration, byDefault time.Duration) cli.Flag {
	return option(name, fmt.Sprintf("%s (default: %v)", usage, byDefault), (*job.Duration)(into).Set)
}

func text[T ~string](into *T) func(string) error {
	return func(value string) error {
		*into = T(value)
		return nil
	}
}

func appended[T ~string](into *[]T) func(string) error {
	return func(value string) error {
		*into = append(*into, T(value))
		return nil
	}
}

func atLeast(least int, into *int) func(string) error {
	return func(value string) (err error) {
		if *into, err = strconv.Atoi(value); err != nil || *into < least {
			return fmt.Errorf("give a whole number, %d or more", least)
		}
		return nil
	}
}

func positiveSize(into *job.Size) func(string) error {
	return func(value string) error {
		if err := into.Set(value); err != nil || *into > 0 {
			return err
		}
		return errors.New("give a size above 0")
	}
}

// capacityFlags say how much of the machine tasks may use.
func capacityFlags(slots *int, memory *job.Size) []cli.Flag {
	return []cli.Flag{
		option("slots", "run `N` tasks at once (default: one for each core)", atLeast(1, slots)),
		option("memory", "sort and count in `SIZE` of memory (default: a quarter of the machine's, or the cgroup's)", positiveSize(memory)),
	}
}

func toggle(names, usage string, into *bool) cli.Flag {
	all := strings.Fields(names)
	return &cli.BoolFlag{Name: all[0], Aliases: all[1:], Usage: usage, Destination: into, DisableDefaultText: true}
}

func clusterFlags(config *client.Config) []cli.Flag {
	return []cli.Flag{
		option("addr", "the runners to try, as `HOST:PORT,...` (default: $URMIA_ADDR, or your own runner)", text(&config.Addr)),
		option("key-file", "the cluster key `FILE` (default: $URMIA_KEY_FILE, or your own runner's)", text(&config.KeyFile)),
	}
}
