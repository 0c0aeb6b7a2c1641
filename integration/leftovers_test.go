package integration

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/job"
)

// connect opens a plain ZooKeeper session with the cluster's password.
func (c *cluster) connect(server string) *zk.Conn {
	conn, _, err := zk.Connect([]string{server}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	check.OK(c.t, err)
	check.OK(c.t, conn.AddAuth("digest", []byte("urmia:"+check.Must(trust.LoadKey(c.KeyFile)).ZooKeeperPassword())))
	return conn
}

// awaitNothingLeft waits until only the objects, the nodes and the fixed layout remain.
func (s *storm) awaitNothingLeft() {
	conn := s.connect(s.leader().Addr)
	defer conn.Close()
	var left []string
	defer func() {
		if len(left) > 0 {
			s.t.Errorf("left over: %q", left)
		}
	}()
	check.Eventually(s.t, "nothing is left over", func() bool {
		left = nil
		for dir, depth := range map[string]int{"active": 1, "holds": 1, "queues": 2, "removals": 2, "jobs": 2} {
			left = append(left, nodesBelow(conn, s.root+"/1/"+dir, depth)...)
		}
		for _, pattern := range []string{"/*/data/incoming/*", "/*/data/tasks/*/*/*"} {
			left = append(left, check.Must(filepath.Glob(s.Dir+pattern))...)
		}
		for _, r := range s.Runners {
			// One launcher waits for the next job. Any other process is a job's.
			if children := descendants(r.PID()); len(children) > 1 {
				left = append(left, fmt.Sprint("processes ", children))
			}
		}
		if len(left) > 0 {
			return false
		}
		files := 0
		err := s.api.List(s.t.Context(), []string{"/"}, true, func(entry job.Entry) error {
			if strings.Contains(string(entry.Name), "/jobs/") {
				left = append(left, string(entry.Name))
			} else if entry.Size > 32<<10 {
				files += len(entry.Holders)
			}
			return nil
		})
		if blobs := len(s.blobs()); err != nil || blobs != files {
			left = append(left, fmt.Sprintf("%d blobs for %d copies (%v)", blobs, files, err))
		}
		return len(left) == 0
	})
}

func nodesBelow(conn *zk.Conn, path string, depth int) (paths []string) {
	if depth == 0 {
		return []string{path}
	}
	children, _, err := conn.Children(path)
	if err != nil {
		return []string{fmt.Sprint(path, ": ", err)}
	}
	for _, child := range children {
		paths = append(paths, nodesBelow(conn, path+"/"+child, depth-1)...)
	}
	return paths
}

func descendants(pid int) (all []int) {
	for _, list := range check.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		text, _ := os.ReadFile(list) // the thread may have ended
		for word := range strings.FieldsSeq(string(text)) {
			child := check.Must(strconv.Atoi(word))
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}

// damage changes one byte of a blob, unless it has gone.
func damage(path string, at int64) {
	_ = os.Chmod(path, 0o644)
	if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
		defer file.Close()
		var b [1]byte
		check.Must(file.ReadAt(b[:], at))
		check.Must(file.WriteAt([]byte{b[0] + 1}, at))
	}
}
