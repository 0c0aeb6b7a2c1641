package launch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

func TestExcludingAllowsAllButTheSecret(t *testing.T) {
	etc := check.Must(RealPath(t.TempDir()))
	check.OK(t, os.MkdirAll(etc+"/urmia", 0o755))
	check.OK(t, os.MkdirAll(etc+"/ssl", 0o755))
	for _, file := range []string{"/urmia/key", "/urmia/notes"} {
		check.OK(t, os.WriteFile(etc+file, nil, 0o644))
	}
	check.OK(t, os.Symlink(etc+"/urmia", etc+"/link"))
	allowed := Excluding([]string{etc, etc + "/link", etc + "/ssl", etc + "/absent"}, []string{filepath.Join(etc, "link", "key")})
	check.Equal(t, allowed, []string{etc + "/ssl", etc + "/urmia/notes"})
}
