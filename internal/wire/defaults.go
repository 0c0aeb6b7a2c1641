package wire

import (
	"cmp"
	"os"
	"path/filepath"
)

// What lets a user's commands find that user's runner unaided.
const (
	DefaultPort = "7420"
	// KeyFile and AddrFile are in a runner's data directory.
	KeyFile  = "key"
	AddrFile = "address"
)

// DefaultDataDir returns the data directory of a runner that was given none.
func DefaultDataDir() string {
	home, _ := os.UserHomeDir() // without a home, the directory is relative
	return filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "urmia")
}
