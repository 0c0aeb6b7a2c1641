package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/learn"
)

// many is a command's largest number of arguments when there is no limit.
const many = -1

// leaf completes a command that has no subcommands. It parses the flags itself, because the
// library stops at the first argument and cannot mix a flag's short and long names.
func leaf(command *cli.Command, least, most int, action func(ctx context.Context, args []string) error) *cli.Command {
	command.SkipFlagParsing, command.HideHelpCommand = true, true
	command.Action = func(c *cli.Context) error {
		args, err := parseFlags(command.Flags, c.Args().Slice())
		unknown, isUnknown := errors.AsType[unknownOption](err)
		switch {
		case errors.Is(err, flag.ErrHelp):
			cli.HelpPrinter(c.App.Writer, cli.CommandHelpTemplate, command)
			return nil
		case isUnknown && slices.ContainsFunc(c.Args().Slice(), func(word string) bool { return learn.HasOption(word, string(unknown)) }):
			return wrongCall("%s is an option of the learner, and goes within its quotes, as in -t '@logistic --epochs 5'", string(unknown))
		case err != nil:
			return usageError(c, err, true)
		case len(args) < least || most != many && len(args) > most:
			return wrongCall("usage: %s %s", command.HelpName, command.ArgsUsage)
		}
		if err := job.RefuseURLs(selectFileArguments(command, args)...); err != nil {
			return err
		}
		return action(c.Context, args)
	}
	return command
}

// selectFileArguments returns the arguments that a command's usage line calls FILE or MODEL.
func selectFileArguments(command *cli.Command, args []string) []string {
	switch {
	case strings.Contains(command.ArgsUsage, "FILE"):
		return args
	case strings.HasPrefix(command.ArgsUsage, "MODEL"):
		return args[:1]
	}
	return nil
}

// pathPlaceholder matches the usage text of an option whose value is a local path.
var pathPlaceholder = regexp.MustCompile("`(FILE|DIR|PATH|JOB.json)`")

// parseFlags sets flags in the order written, wherever they stand, and returns the arguments.
func parseFlags(flags []cli.Flag, words []string) (args []string, err error) {
	set, switches := flag.NewFlagSet("", flag.ContinueOnError), map[string]bool{}
	takesPath := map[string]bool{}
	for _, f := range flags {
		if err := f.Apply(set); err != nil {
			return nil, err
		}
		for _, name := range f.Names() {
			switches[name] = !f.(cli.DocGenerationFlag).TakesValue()
			takesPath[name] = pathPlaceholder.MatchString(f.(cli.DocGenerationFlag).GetUsage())
		}
	}
	given := map[string]bool{}
	defer func() { err = cmp.Or(err, setFromEnvironment(flags, set, given)) }()
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		if word == "--" {
			return append(args, words...), nil
		}
		if len(word) < 2 || word[0] != '-' {
			args = append(args, word)
			continue
		}
		spelt, value, hasValue := strings.Cut(word, "=")
		switch name := strings.TrimLeft(spelt, "-"); {
		case name == "h" || name == "help":
			return nil, flag.ErrHelp
		case set.Lookup(name) == nil && len(name) > 1 && word[1] != '-' && switches[name[:1]]: // -lr
			words = append([]string{word[:2], "-" + word[2:]}, words...)
			continue
		case set.Lookup(name) == nil:
			return nil, unknownOption(spelt)
		case !hasValue && switches[name]:
			value = "true"
		case !hasValue && len(words) == 0:
			return nil, fmt.Errorf("%s needs a value", spelt)
		case !hasValue:
			value, words = words[0], words[1:]
		}
		if err := job.RefuseURLs(value); err != nil && takesPath[strings.TrimLeft(spelt, "-")] {
			return nil, fmt.Errorf("%s: %w", spelt, err)
		}
		given[strings.TrimLeft(spelt, "-")] = true
		if err := set.Set(strings.TrimLeft(spelt, "-"), value); err != nil {
			return nil, fmt.Errorf("%s %s: %w", spelt, value, err)
		}
	}
	return args, nil
}

// clusterLeaf completes a command that talks to a cluster.
func clusterLeaf(command *cli.Command, least, most int, action func(context.Context, *client.Client, []string) error) *cli.Command {
	var config client.Config
	command.Flags = append(command.Flags, clusterFlags(&config)...)
	return leaf(command, least, most, func(ctx context.Context, args []string) error {
		cluster, err := client.New(config)
		if err != nil {
			return err
		}
		defer cluster.Close()
		return action(ctx, cluster, args)
	})
}

type unknownOption string

func (o unknownOption) Error() string { return "there is no option " + string(o) }
