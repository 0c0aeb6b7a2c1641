package metadata

import (
	"path"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

// FuzzNames insists that a name that may be written is clean and within an owner's directories, and
// that any such name can be read as a glob.
func FuzzNames(f *testing.F) {
	for _, name := range []string{"a/b", "../../nodes/n/x", "/o/jobs/1/../x", "logs/**/{a,b/c}[0-9]*.gz", "a\x00", `\*[`} {
		f.Add("owner", name)
	}
	f.Fuzz(func(t *testing.T, owner, name string) {
		if CheckOwner(owner) != nil {
			return
		}
		full := FullName(owner, name)
		if err := CheckWritable(full); err != nil {
			check.Is(t, err, job.Invalid)
			return
		}
		parts := strings.Split(full, "/")
		check.Equal(t, path.Clean(full) == full && len(full) <= maxName && parts[1] != "nodes" && (parts[2] == "stor" || parts[2] == "jobs"), true)
		check.Equal(t, FullName("other", full), full)
		if glob, isGlob := ParseGlob(full); isGlob {
			_ = NewSelector(full, MatchOptions{SkipHidden: true}).Select(path.Join(glob.Base, name))
			check.Equal(t, strings.HasPrefix(glob.Base, "/"), true)
		}
	})
}
