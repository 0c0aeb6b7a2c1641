package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

const poolCommand = `/usr/bin/python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))'`

// startRestrictedCluster starts one runner under setpriv with the given options.
func startRestrictedCluster(t *testing.T, options string, flags ...string) *cluster {
	if os.Geteuid() != 0 {
		t.Skip("only root can change a runner's user and capabilities")
	}
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	c := startClusterAt(t, "", 0, flags...)
	// Another user cannot reach the directory that the command was built in.
	program, wrapper := filepath.Join(c.Dir, "urmia"), filepath.Join(c.Dir, "restricted")
	check.OK(t, os.Link(binary, program))
	script := "#!/bin/sh\nexec setpriv " + options + " " + program + ` "$@"` + "\n"
	shell(t, c.Dir, `printf %s "$SCRIPT" >restricted; chmod 755 restricted`, "SCRIPT="+script)
	c.Binary = wrapper
	runner := check.Must(c.Add("n1"))
	c.Binary = binary
	check.OK(t, os.Chown(filepath.Dir(runner.DataDir), 7420, 7420))
	check.OK(t, os.Chown(c.KeyFile, 7420, 7420))
	runner.Env = []string{"HOME=" + filepath.Dir(runner.DataDir)}
	check.OK(t, runner.Start())
	return c
}

func TestSharedMemory_PrivateForEachJob(t *testing.T) {
	for name, options := range map[string]string{"root": "", "user": "--reuid 7420 --regid 7420 --clear-groups"} {
		t.Run(name, func(t *testing.T) {
			c, g := startRestrictedCluster(t, options), newGate(t)
			if strings.Contains(c.Runners[0].Log(), "tasks have no /dev/shm") {
				t.Skip("this machine denies mount namespaces")
			}
			runTask := func(command string) string {
				return c.urmia("job", "submit", "-o", "--range", "1:1", "-m", command)
			}
			check.Equal(t, runTask(poolCommand), "[1, 2]\n")
			check.Equal(t, runTask("grep CapEff /proc/self/status"), "CapEff:\t0000000000000000\n")

			segment := "/dev/shm/" + filepath.Base(c.Dir)
			c.submit("--range", "1:1", "-m", "echo secret >"+segment+"; "+g.before("true"))
			g.next()
			check.Equal(t, runTask("ls -A /dev/shm"), "")
			_, err := os.Stat(segment)
			check.Is(t, err, os.ErrNotExist)
		})
	}
}

func TestSharedMemory_WithoutMountNamespaces(t *testing.T) {
	const options = "--bounding-set=-sys_admin"
	t.Run("denied", func(t *testing.T) {
		c := startRestrictedCluster(t, options)
		check.Contains(t, c.Runners[0].Log(), "tasks have no /dev/shm")
		c.try("job", "submit", "-o", "--range", "1:1", "-m", poolCommand).failed(t, "--task-write /dev/shm")
	})
	t.Run("shared", func(t *testing.T) {
		c := startRestrictedCluster(t, options, "--task-write", "/dev/shm")
		check.Equal(t, c.urmia("job", "submit", "-o", "--range", "1:1", "-m", poolCommand), "[1, 2]\n")
	})
}
