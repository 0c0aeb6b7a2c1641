package boltfile

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"go.etcd.io/bbolt"
)

// Opening a file for writing traverses its pages in a goroutine whose panic cannot be recovered from. A
// child process therefore does the same first: a copy of this program, started under verifierName.
const (
	verifierName = "urmia-verify-database"
	// maxVerifierStack ends the traversal of pages that refer to each other.
	maxVerifierStack = 16 << 20
)

func init() {
	if len(os.Args) != 2 || os.Args[0] != verifierName {
		return
	}
	debug.SetMaxStack(maxVerifierStack)
	if err := recoverFromCorruption(func() error { return traversePages(os.Args[1]) }); err != nil {
		fmt.Fprintln(os.Stderr, strings.TrimPrefix(err.Error(), ErrCorrupt.Error()+": "))
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would run hooks that are meant for the program itself
}

func traversePages(path string) error {
	goroutineCount := runtime.NumGoroutine()
	db, err := openGuarded(path, bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return err
	}
	// Open also returns if its goroutine has panicked. That goroutine never exits, but ends the process.
	for runtime.NumGoroutine() > goroutineCount {
		runtime.Gosched()
	}
	return db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

func verifyInChildProcess(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err // this is no sign of corruption
	}
	defer file.Close()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	verifier := &exec.Cmd{Path: program, Args: []string{verifierName, path}}
	output, err := verifier.CombinedOutput()
	if _, hasFailed := errors.AsType[*exec.ExitError](err); !hasFailed {
		return err
	}
	firstLine, _, _ := strings.Cut(string(output), "\n")
	return fmt.Errorf("%w: %.200q", ErrCorrupt, strings.TrimPrefix(firstLine, "panic: "))
}
