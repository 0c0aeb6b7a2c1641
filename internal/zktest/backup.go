package zktest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

func (s *Server) backupDir() string { return filepath.Join(s.dir, "backup") }

// BackUp copies the data of running local servers, which it pauses meanwhile. It replaces any earlier backup.
func BackUp(servers ...*Server) error {
	for _, s := range servers {
		if err := s.process.Process.Signal(syscall.SIGSTOP); err != nil {
			return err
		}
		defer s.process.Process.Signal(syscall.SIGCONT)
	}
	for _, s := range servers {
		if err := os.RemoveAll(s.backupDir()); err != nil {
			return err
		}
		// cp keeps the preallocated transaction logs sparse.
		if output, err := exec.Command("cp", "-a", s.DataDir(), s.backupDir()).CombinedOutput(); err != nil {
			return fmt.Errorf("copy %s: %w: %s", s.DataDir(), err, output)
		}
	}
	return nil
}

// Restore kills the servers, replaces their data with the backup, and returns once they serve again.
func Restore(servers ...*Server) error {
	for _, s := range servers {
		if err := s.Kill(); err != nil {
			return err
		}
	}
	for _, s := range servers {
		if err := os.RemoveAll(s.DataDir()); err != nil {
			return err
		}
		if err := os.Rename(s.backupDir(), s.DataDir()); err != nil {
			return err
		}
		if err := s.launch(); err != nil {
			return err
		}
	}
	for _, s := range servers {
		if err := s.awaitServing(); err != nil {
			return err
		}
	}
	return nil
}
