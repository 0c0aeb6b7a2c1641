package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// Each script asks the program what may follow the words so far, and otherwise offers files.
var completionScripts = map[string]string{
	"bash": `_urmia() { mapfile -t COMPREPLY < <(urmia completion -- words "${COMP_WORDS[@]:1:COMP_CWORD}"); }
complete -o default -F _urmia urmia`,
	"zsh": `#compdef urmia
_urmia() { local -a offers=(${(f)"$(urmia completion -- words "${(@)words[2,CURRENT]}")"}); compadd -a offers || _files; }
compdef _urmia urmia`,
	"fish": `complete -c urmia -a '(urmia completion -- words (commandline -opc)[2..] (commandline -ct)"")'`,
}

func completionCommand() *cli.Command {
	return leaf(&cli.Command{
		Name: "completion", Usage: "print a script that completes commands and options", ArgsUsage: "bash | zsh | fish",
		Description: examples(`source <(urmia completion bash)`),
	}, 1, many, func(_ context.Context, args []string) error {
		lines := []string{completionScripts[args[0]]}
		if args[0] == "words" && len(args) > 1 {
			lines = completions(&cli.Command{Subcommands: app().Commands}, args[1:])
		} else if lines[0] == "" {
			return wrongCall("the shells are bash, zsh and fish")
		}
		for _, line := range lines {
			fmt.Println(line)
		}
		return nil
	})
}

// completions returns what the last of the words may become.
func completions(command *cli.Command, words []string) (offers []string) {
	if below := command.Command(words[0]); below != nil && len(words) > 1 {
		return completions(below, words[1:])
	}
	last := words[len(words)-1]
	for _, below := range command.Subcommands {
		offers = append(offers, below.Name)
	}
	for i := 0; i < len(command.Flags) && strings.HasPrefix(last, "-"); i++ {
		offers = append(offers, "--"+command.Flags[i].Names()[0])
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, last) })
}
