package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/job"
)

var decoders = []string{"zcat", "gunzip", "bzcat", "bunzip2", "xzcat", "unxz", "zstdcat", "unzstd", "lz4cat", "unlz4"}

// withHint adds to a job's failure its likely cause, if the command shows a mistake that newcomers make.
func withHint(err error, request job.Request, status job.Status, onCluster bool) error {
	if err == nil || len(status.Failures) == 0 || status.Failures[0].Exit == 0 {
		return err
	}
	failure := status.Failures[0]
	phase := request.Phases[failure.Phase-1]
	words := strings.FieldsFunc(phase.Command(), func(r rune) bool { return strings.ContainsRune(" \t\n'\"|;<=", r) })
	if slices.Contains(words, "{}") && !slices.Contains(words, "xargs") && !slices.Contains(words, "find") {
		return fmt.Errorf("%w\nhint: a command's {} is not filled in; the input is on standard input, and in \"$URMIA_INPUT_FILE\"", err)
	}
	decodes := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(decoders, word) })
	if decodes && !phase.Raw && decode.Needed(string(failure.Input)) {
		return fmt.Errorf("%w\nhint: a compressed input arrives decoded, unless the phase has --raw", err)
	}
	for _, word := range words {
		sent := slices.ContainsFunc(phase.Files, func(file job.Text) bool { return filepath.Base(string(file)) == filepath.Base(word) })
		if info, missing := os.Stat(word); onCluster && !sent && !filepath.IsAbs(word) && missing == nil && info.Mode().IsRegular() {
			return fmt.Errorf("%w\nhint: the nodes do not have %v; send it with -s %[2]v", err, job.Text(word))
		}
	}
	if onCluster && strings.Contains(string(failure.Stderr), "SemLock") {
		return fmt.Errorf("%w\nhint: this runner cannot mount a private /dev/shm; "+
			"its --task-write /dev/shm lets all jobs share the host's", err)
	}
	if onCluster && strings.Contains(string(failure.Stderr), "Permission denied") {
		return fmt.Errorf("%w\nhint: a task may write only its own directory, which is $TMPDIR; a runner's --task-read and --task-write allow more", err)
	}
	return err
}

// withUploadHint explains the refusal of a job whose input is a local file.
func withUploadHint(err error, inputs []job.Text) error {
	if !errors.Is(err, job.NotFound) {
		return err
	}
	for _, input := range inputs {
		if !strings.Contains(err.Error(), filepath.Clean(string(input))+":") {
			continue
		}
		if _, missing := inplace.ListLocal(string(input)); missing == nil {
			return fmt.Errorf("%w\nhint: %v is on this machine; a cluster reads what 'urmia put' has stored, or a runner's --export", err, input)
		}
	}
	return err
}

// withObjectHint explains that a file which is not here may be on the cluster, if there is one.
func withObjectHint(err error, name string, config client.Config) error {
	if !errors.Is(err, job.NotFound) {
		return err
	}
	cluster, none := client.New(config)
	if none != nil {
		return err
	}
	cluster.Close()
	return fmt.Errorf("%w\nhint: for an object, write %v", err, job.Text(client.ObjectPrefix+name))
}
