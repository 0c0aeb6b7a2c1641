package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/urmia/urmia/internal/check"
)

// runScripts runs a directory of scripts, each as an owner of its own. In them, `job` is the shell
// command given here, `exits N CMD...` insists on an exit status, and `keep VAR` stores the output.
func runScripts(t *testing.T, dir, job string, env ...string) {
	tools := t.TempDir()
	check.OK(t, os.WriteFile(filepath.Join(tools, "job"), []byte("#!/bin/sh\n"+job+"\n"), 0o755))
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", dir), RequireUniqueNames: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			e.Setenv("PATH", strings.Join([]string{tools, filepath.Dir(binary), e.Getenv("PATH")}, ":"))
			e.Setenv("GORACE", os.Getenv("GORACE"))
			e.Setenv("URMIA_OWNER", strings.TrimPrefix(filepath.Base(e.WorkDir), "script-"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("exit status %d, want %s", status, args[0])
				}
			},
			"keep": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
			// prints insists on all of the output, given with Go's escapes.
			"prints": func(ts *testscript.TestScript, _ bool, args []string) {
				want, err := strconv.Unquote(fmt.Sprintf(`"%s"`, args[0]))
				if ts.Check(err); ts.ReadFile("stdout") != want {
					ts.Fatalf("the output is %q, want %q", ts.ReadFile("stdout"), want)
				}
			},
		},
	})
}

func TestRun(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"tasks", "local"} {
		t.Run(dir, func(t *testing.T) { runScripts(t, dir, `exec urmia run "$@"`) })
	}
}

func TestCluster(t *testing.T) {
	c := startCluster(t)
	for _, dir := range []string{"tasks", "cluster"} {
		t.Run(dir, func(t *testing.T) { runScripts(t, dir, `urmia put in in && exec urmia job submit -o "$@"`, c.Env()...) })
	}
}
