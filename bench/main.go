// Command bench times Urmia and its peers in turn on generated data, checks that their results
// agree, and prints the table of docs/performance.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urmia/urmia/internal/clustertest"
)

// A bench is one run of the benchmark.
type bench struct {
	dir     string // data is kept here between runs
	urmia   string
	python  string
	trial   string
	missing map[string]string // how to install each peer that was not found
	// closers end what the current row has started.
	closers []func() error
}

func main() {
	if addr, keyFile, isServer := strings.Cut(os.Getenv(serverRole), ","); isServer {
		playServer(addr, keyFile)
		return
	}
	only := flag.String("only", "", "run the rows whose names match this `regexp`")
	dir := flag.String("data", filepath.Join(os.TempDir(), "urmia-bench"), "keep generated data in `dir`")
	python := flag.String("python", "python3", "the `program` that has Dask, DuckDB, Spark and Vowpal Wabbit")
	scale := flag.Bool("scale", false, "measure one cluster at its limits, and not the rows")
	flag.Parse()
	b := &bench{dir: *dir, python: *python, missing: map[string]string{}}
	if err := b.run(*only, *scale); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only string, scale bool) error {
	wanted, err := regexp.Compile(only)
	if err == nil {
		err = os.MkdirAll(b.dir, 0o755)
	}
	if err == nil {
		b.urmia, err = clustertest.Build(b.dir, false)
	}
	if err != nil {
		return err
	}
	if scale {
		return b.runTrials(wanted)
	}
	fmt.Println("| Work | System | Time | Peak memory | Time ÷ the first |\n|---|---|--:|--:|--:|")
	for _, r := range rows {
		if wanted.MatchString(r.name) {
			if err := b.guarded(func() { ok(compare(r, r.found(b))) }); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	for _, peer := range slices.Sorted(maps.Keys(b.missing)) {
		fmt.Printf("\n%s was not found: %s\n", peer, b.missing[peer])
	}
	return nil
}

// guarded returns what work panics with, and ends what it has started.
func (b *bench) guarded(work func()) (err error) {
	defer func() {
		for _, closer := range slices.Backward(b.closers) {
			err = errors.Join(err, closer())
		}
		if b.closers = nil; err == nil {
			err, _ = recover().(error)
		}
	}()
	work()
	return nil
}

func (r row) found(b *bench) []contender {
	return slices.DeleteFunc(r.contenders(b), func(c contender) bool { return c.run == nil })
}

// must ends the row on an error. It keeps a row's set-up as short as its description.
func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}
