package metadata

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

var holder = uuid.New()

func newCatalog(t *testing.T, names ...string) *Catalog {
	c := check.Must(Open(coord.NewEmbedded().Session()))
	check.OK(t, c.AdmitHolder(holder))
	check.OK(t, c.Apply(Update{Put: objects(names...)}))
	return c
}

func objects(names ...string) []File {
	files := make([]File, len(names))
	for i, name := range names {
		files[i] = File{Name: FullName("u", name), Version: uuid.New(), Holders: []uuid.UUID{holder}}
	}
	return files
}

func short(files []File) string {
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimPrefix(file.Name, "/u/stor/"))
	}
	return strings.Join(names, " ")
}

func TestMatch(t *testing.T) {
	c := newCatalog(t, "a.gz", "a/1.gz", "a/b/2.gz", "a/b/3.txt", "ab", "x[1]", "x1", "caf\xe9")
	for input, want := range map[string]string{
		"ab": "ab", "a": "a/1.gz a/b/2.gz a/b/3.txt", "a/*.gz": "a/1.gz", "**/*.gz": "a.gz a/1.gz a/b/2.gz",
		"a/?": "a/b/2.gz a/b/3.txt", "x[1]": "x[1]", "x[0-9]": "x1", "caf*": "caf\xe9", "ab/*": "", "none": "", "x[": "",
	} {
		check.Equal(t, input+": "+short(check.Must(c.Reader().Match(FullName("u", input)))), input+": "+want)
	}
}

func TestShallowWalkNamesEachSubdirectoryOnce(t *testing.T) {
	var seen []File
	check.OK(t, newCatalog(t, "a.gz", "a/1", "a/b/2", "a0").Reader().Walk("/u/stor", false, func(file File) error {
		seen = append(seen, file)
		return nil
	}))
	check.Equal(t, short(seen), "a.gz a a0")
	check.Equal(t, seen[1].Dir, true)
}

func TestAListingOf100001NamesIsComplete(t *testing.T) {
	names := make([]string, 100_001)
	for i := range names {
		names[i] = fmt.Sprintf("big/%06d", i)
	}
	c := newCatalog(t, names...)
	check.Equal(t, short(check.Must(c.Reader().Match("/u/stor/big"))) == strings.Join(names, " "), true)
}

func TestANameIsAnObjectOrADirectory(t *testing.T) {
	c := newCatalog(t, "dir/file")
	check.Fails(t, c.Apply(Update{Put: objects("dir")}), "/u/stor/dir is a directory")
	check.Fails(t, c.Apply(Update{Put: objects("dir/file/deep/er")}), "/u/stor/dir/file is an object")
}

func TestARepeatedRequestDoesNotUndoALaterOne(t *testing.T) {
	c := newCatalog(t)
	first, later := Update{Put: objects("x"), Request: uuid.New()}, objects("x")
	check.OK(t, c.Apply(first))
	check.OK(t, c.Apply(Update{Put: later}))
	check.OK(t, c.Apply(first))
	check.Equal(t, check.Must(c.Reader().Match("/u/stor/x")), later)
}

func TestHoldersHearOfReplacedAndRemovedVersions(t *testing.T) {
	c, first, second := newCatalog(t), objects("x"), objects("x")
	take := func() (versions []uuid.UUID) {
		check.Must(c.TakeRemovals(holder, func(noted []uuid.UUID) error { versions = noted; return nil }))
		return versions
	}
	check.OK(t, c.Apply(Update{Put: first}))
	check.Equal(t, take(), nil)
	check.OK(t, c.Apply(Update{Put: second}))
	check.Equal(t, take(), []uuid.UUID{first[0].Version})
	check.OK(t, c.Apply(Update{Remove: []string{"/u/stor/x"}}))
	check.Equal(t, take(), []uuid.UUID{second[0].Version})
}

func TestAnUploadCannotCommitAfterItsHold(t *testing.T) {
	c := newCatalog(t)
	hold := check.Must(c.Hold(ForUpload))
	check.Equal(t, check.Must(c.InForce(hold)), true)
	c.Drop(hold)
	check.Equal(t, check.Must(c.InForce(hold)), false)
	check.Is(t, c.Apply(Update{Put: objects("x"), Guard: []coord.Op{hold.Check()}}), coord.ErrNoNode)
	check.Equal(t, check.Must(c.Reader().Match("/u")), nil)
}

func TestABriefReaderNoticesAnyChangeToWhatItRead(t *testing.T) {
	var many []string
	for i := range 3000 {
		many = append(many, fmt.Sprint("many/", i))
	}
	c := newCatalog(t, append(many, "few/a", "few/b")...)
	for _, change := range []Update{{Put: objects("few/a")}, {Put: objects("few/c")}, {Remove: []string{"/u/stor/few/b"}}} {
		reader := c.BriefReader()
		check.Must(reader.Match("/u/stor/few"))
		check.OK(t, c.session.Write(reader.Unchanged()...))
		check.OK(t, c.Apply(change))
		check.Equal(t, coord.IsConflict(c.session.Write(reader.Unchanged()...)), true)
	}
	_, err := c.BriefReader().Match("/u/stor/many")
	check.Fails(t, err, "too many pages")
}

func TestWritableNames(t *testing.T) {
	for _, name := range []string{"a", "a//b/", "-x", "new\nline", "/other/stor/a", "/u/jobs/1/result"} {
		check.OK(t, CheckWritable(FullName("u", name)))
	}
	for _, name := range []string{"", "/", "..", "../x", "/u/stor", "/tmp/a/b", "/nodes/stor/x", "a\x00", strings.Repeat("x", maxName)} {
		check.Is(t, CheckWritable(FullName("u", name)), job.Invalid)
	}
}
