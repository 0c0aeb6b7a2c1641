package inplace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/metadata"
)

func TestMatchWithOptions_LinksAndHiddenNames(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"secret/a", "logs/t/real/a", "logs/t/real/.b", "logs/t/.git/a", "logs/other/a"} {
		write(t, filepath.Join(dir, name), "x", 0)
	}
	for link, target := range map[string]string{"in": "../other", "out": "../../secret", "real/loop": "."} {
		check.OK(t, os.Symlink(target, filepath.Join(dir, "logs/t", link)))
	}
	exports := check.Must(NewExports("n", map[string]string{"logs": filepath.Join(dir, "logs")}))
	const base = "/nodes/n/logs/t/"
	for _, test := range []struct{ glob, expected, skipped string }{
		{"*/a", "in/a real/a", "out: the link cannot be followed"},
		{"{in,out}/a", "in/a", "out: the link cannot be followed"},
		{"**/a", "real/a", "in: a link to a directory"},
		{"**/*/a", "in/a real/a real/loop/a", "out: the link cannot be followed"},
		{"*/*/*", "real/loop/a", "loop/loop: a link to a directory"},
		{"r*/", "real/a", "loop: a link to a directory"},
		{".*/*", ".git/a", ""},
		{"**/.b", "real/.b", "loop: a link to a directory"},
	} {
		matches := check.Must(MatchWithOptions(exports, base+test.glob, true, metadata.MatchOptions{SkipHidden: true}))
		var names []string
		for _, file := range matches.Files {
			names = append(names, strings.TrimPrefix(file.Name, base))
		}
		check.Equal(t, test.glob+": "+strings.Join(names, " "), test.glob+": "+test.expected)
		check.Contains(t, strings.Join(matches.Skipped, "\n"), test.skipped)
	}
}
