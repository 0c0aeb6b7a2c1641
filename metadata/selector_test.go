package metadata

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

func TestMatchWithOptions_SkipHidden(t *testing.T) {
	c := newCatalog(t, "d/.a", "d/.git/x", "d/.git/y", "d/a", "d/s/.b", "d/s/b", "d/s/.git/x")
	for _, test := range []struct{ input, expected, note string }{
		{"d", "d/a d/s/b", "skipped 4 hidden"},
		{"d/*", "d/a d/s/b", "skipped 2 hidden"},
		{"d/**/x", "", ""},
		{"d/{?,[.]}a", "", ""},
		{"d/.*", "d/.a d/.git/x d/.git/y", ""},
		{"d/{.a,*a}", "d/.a d/a", ""},
		{"d/**/.git/x", "d/.git/x d/s/.git/x", ""},
		{"d/.git", "d/.git/x d/.git/y", ""},
		{"d/.a", "d/.a", ""},
	} {
		files, notes, err := c.Reader().MatchWithOptions(FullName("u", test.input), MatchOptions{SkipHidden: true})
		check.OK(t, err)
		check.Equal(t, test.input+": "+short(files), test.input+": "+test.expected)
		check.Contains(t, strings.Join(notes, ""), test.note)
		check.Equal(t, len(notes) == 0, test.note == "")
	}
}

func TestSelector_AgreesWithGlobLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	generatePath := func(segments ...string) (joined string) {
		for range 1 + random.IntN(4) {
			joined += "/" + segments[random.IntN(len(segments))]
		}
		return joined
	}
	for range 5000 {
		name := generatePath("a", "b", "ab", ".a", "{", ",")
		input := generatePath("a", "*", "**", "?b", "[a{]", `\{`, "{a,b/*}", "{a{b,},[,]}", "{.,}a") + "/*"
		expected := false
		for prefix := name; prefix != "/"; prefix = path.Dir(prefix) {
			expected = expected || doublestar.MatchUnvalidated(strings.ReplaceAll(input, "[,]", `\,`), prefix)
		}
		if NewSelector(input, MatchOptions{}).Select(name) != expected {
			t.Fatalf("%s on %s: expected %v", input, name, expected)
		}
	}
}

func TestCheckGlob_TooManyAlternatives(t *testing.T) {
	check.OK(t, CheckGlob(strings.Repeat("{0,1,2,3,4,5,6,7,8,9}", 4)))
	check.OK(t, CheckGlob(strings.Repeat(`\{a,b\}[{]`, 30)))
	for _, group := range []string{"{a,b}", "{a,b}/", "{,}", "{{a,b}}"} {
		check.Is(t, CheckGlob(strings.Repeat(group, 30)), job.Invalid)
		check.Is(t, CheckGlob("{x,"+strings.Repeat(group, 30)+"}"), job.Invalid)
	}
	// An existing name is not a glob.
	name := strings.Repeat("{a,b}", 30)
	check.Equal(t, short(check.Must(newCatalog(t, name).Reader().Match(FullName("u", name)))), name)
}
