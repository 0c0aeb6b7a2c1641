package launch

import (
	"cmp"
	"fmt"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The Landlock ABIs that introduced what Urmia relies on.
const (
	abiRename   = 2 // moving files between directories can be allowed
	abiTruncate = 3 // truncation can be denied
	abiSignals  = 6 // signals can be kept inside the sandbox
)

// landlockConfigs has the rights of each ABI, from ABI 1 on.
var landlockConfigs = []landlock.Config{
	landlock.V1, landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6,
	landlock.V7, landlock.V8, landlock.V9, landlock.V10, landlock.V11,
}

// selectABI returns the Landlock ABI to use, or the reason why it cannot contain tasks.
func (c *Confinement) selectABI() (int, error) {
	abi, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return 0, fmt.Errorf("the kernel offers no Landlock (%w)", err)
	}
	abi = min(abi, cmp.Or(c.MaxABI, len(landlockConfigs)))
	if abi < abiRename {
		return 0, fmt.Errorf("the kernel has Landlock ABI %d, which denies moving a file between a task's own "+
			"directories; ABI %d (Linux 5.19) is required", abi, abiRename)
	}
	if c.User == nil && abi < abiSignals {
		return 0, fmt.Errorf("the kernel has Landlock ABI %d, which lets a task signal a runner of the same user; "+
			"ABI %d (Linux 6.12) or a runner started as root is required", abi, abiSignals)
	}
	return abi, nil
}

func (c *Confinement) enforce() error {
	abi, err := c.selectABI()
	if err != nil {
		return err
	}
	// When memory runs out, the kernel then ends a task and not the runner. Tasks inherit this.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	if c.PrivateSharedMemory {
		if err := mountSharedMemory(); err != nil {
			return err
		}
		c.Write = append(c.Write, SharedMemoryDirectory)
	}
	var rules []landlock.Rule
	allow := func(paths []string, forFile, forDir func(...string) landlock.FSRule) {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				rules = append(rules, forDir(path))
			} else if err == nil {
				rules = append(rules, forFile(path))
			}
		}
	}
	allow(c.Read, landlock.ROFiles, landlock.RODirs)
	allow(c.Write,
		func(paths ...string) landlock.FSRule {
			return landlock.RWFiles(paths...).WithResolveUnix().WithIoctlDev()
		},
		func(paths ...string) landlock.FSRule {
			return landlock.RWDirs(paths...).WithResolveUnix().WithIoctlDev().WithRefer()
		})
	config := landlockConfigs[abi-1].BestEffort()
	config.HandledAccessNet = 0 // tasks may use the network
	if err := config.Restrict(rules...); err != nil {
		return fmt.Errorf("contain the task: %w", err)
	}
	if abi < abiTruncate {
		if err := installTruncateFilter(); err != nil {
			return err
		}
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
