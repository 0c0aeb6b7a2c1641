package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/launch"
	"github.com/urmia/urmia/internal/task"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
)

// taskConfig decides who tasks are and what they may touch, and proves that it works.
func (d *daemon) taskConfig(ctx context.Context) (config task.Config, err error) {
	path := cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
	config = task.Config{Node: d.Name, Slots: d.Slots, Memory: int64(d.Memory), Env: []string{"PATH=" + path}, Scratch: true, Contain: !d.Uncontained}
	if config.User, err = taskUser(d.TaskUser); err != nil {
		return config, err
	}
	if config.Dir, err = d.makeTaskDir(config.User); err != nil {
		return config, err
	}
	own := []string{d.KeyFile, cmp.Or(d.ZooKeeperKey, d.KeyFile), d.DataDir, config.Dir}
	secrets := append(slices.Clone(own), wire.DefaultDataDir())
	read, write := launch.SystemPaths(path)
	var exported []string
	for name, dir := range d.Exports {
		dir, _ = launch.RealPath(dir) // it was opened a moment ago
		if !slices.Equal(launch.Excluding([]string{dir}, own), []string{dir}) {
			return config, job.Errorf(job.Invalid, "export %s would let jobs read the cluster key or the runner's own files", name)
		}
		exported = append(exported, dir)
	}
	for _, extra := range slices.Concat(d.TaskRead, d.TaskWrite) {
		if _, err := os.Stat(extra); err != nil {
			return config, fmt.Errorf("--task-read or --task-write: %w", err)
		}
	}
	config.Read = launch.Excluding(slices.Concat(read, exported, d.TaskRead), secrets)
	config.Write = launch.Excluding(slices.Concat(write, d.TaskWrite), slices.Concat(secrets, exported))
	// A private directory would hide the files that the operator has put in the shared one.
	usesSharedMemory := slices.ContainsFunc(slices.Concat(config.Read, config.Write, own), func(path string) bool {
		return strings.HasPrefix(path+"/", launch.SharedMemoryDirectory+"/") || path == "/dev"
	})
	var sharedMemoryErr error
	if config.Contain && !usesSharedMemory {
		config.PrivateSharedMemory = true
		sharedMemoryErr = tryTask(ctx, config)
		if sharedMemoryErr == nil {
			return config, nil
		}
		config.PrivateSharedMemory = false
	}
	if err := tryTask(ctx, config); err != nil && config.Contain {
		return config, fmt.Errorf("cannot contain tasks: %w. With --no-containment, tasks can do all that their user can", err)
	} else if err != nil {
		return config, fmt.Errorf("cannot run tasks: %w", err)
	}
	if sharedMemoryErr != nil {
		d.Log.Warn().Err(sharedMemoryErr).Msg("tasks have no /dev/shm, because the runner cannot mount a private " +
			"one; --task-write /dev/shm lets all jobs share the host's")
	}
	return config, nil
}

func taskUser(name string) (*launch.User, error) {
	if os.Geteuid() != 0 {
		if name != "" {
			return nil, job.Errorf(job.Invalid, "--task-user needs a runner that is started as root")
		}
		return nil, nil
	}
	account, err := user.Lookup(cmp.Or(name, "nobody"))
	if err != nil {
		return nil, fmt.Errorf("find the user for tasks (--task-user): %w", err)
	}
	groups, _ := account.GroupIds() // fewer groups are only fewer rights
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, _ := strconv.ParseInt(text, 10, 64)
		ids = append(ids, uint32(id))
	}
	if ids[0] == 0 {
		return nil, job.Errorf(job.Invalid, "tasks cannot run as root")
	}
	return &launch.User{UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

// makeTaskDir makes an empty directory for jobs' files: beside the blobs, so that inputs can be
// linked and not copied, unless the tasks' user could not get there.
func (d *daemon) makeTaskDir(taskUser *launch.User) (string, error) {
	data, err := launch.RealPath(d.DataDir)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(data, "tasks")
	for above := data; taskUser != nil && above != "/"; above = filepath.Dir(above) {
		if info, err := os.Stat(above); err != nil || info.Mode()&0o001 == 0 {
			// A copy of the data directory has the same node id, and must not empty this directory.
			dir = filepath.Join("/var/tmp", "urmia-"+uuid.NewSHA1(d.data.Node, []byte(data)).String())
		}
	}
	if err := disk.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil || taskUser == nil {
		return dir, err
	}
	return dir, os.Chmod(dir, 0o711)
}

func tryTask(ctx context.Context, config task.Config) error {
	launcher, err := launch.Start(config.NewConfinement())
	if err != nil {
		return err
	}
	defer launcher.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	result, err := launcher.Run(ctx, launch.Task{Stages: [][]string{{"bash", "-c", ":"}}, Env: config.Env, Dir: "/"}, null, null, nil)
	if err == nil && (result.Stopped != "" || result.Statuses[0] != 0) {
		return errors.New(cmp.Or(result.Stopped, "bash fails: "+string(result.Stderr)))
	}
	return err
}
