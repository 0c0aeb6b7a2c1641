package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// An environmentFlag has the value of its variable, unless it is given. A list's has several.
type environmentFlag struct {
	cli.DocGenerationFlag
	isList bool
}

func fromEnvironment(flags []cli.Flag, lists ...string) []cli.Flag {
	for i, f := range flags {
		flags[i] = environmentFlag{f.(cli.DocGenerationFlag), slices.Contains(lists, f.Names()[0])}
	}
	return flags
}

func (environmentFlag) IsVisible() bool { return true }

func setFromEnvironment(flags []cli.Flag, set *flag.FlagSet, given map[string]bool) error {
	for _, f := range flags {
		name := f.Names()[0]
		variable := "URMIA_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		f, inherits := f.(environmentFlag)
		values := []string{os.Getenv(variable)}
		if !inherits || given[name] || values[0] == "" {
			continue
		} else if f.isList {
			values = filepath.SplitList(values[0])
		}
		for _, value := range values {
			if err := set.Set(name, value); err != nil && !f.TakesValue() {
				return fmt.Errorf("%s=%s: give true or false", variable, value)
			} else if err != nil {
				return fmt.Errorf("%s=%s: %w", variable, value, err)
			}
		}
	}
	return nil
}
