package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/urmia/urmia/internal/sample"
)

// files returns the name of a directory of generated files, and makes it if no earlier run has.
func (b *bench) files(name string, count int, suffix string, content func(seed uint64) []byte) string {
	dir := filepath.Join(b.dir, name)
	if _, err := os.Stat(dir); err == nil {
		return name
	}
	ok(os.MkdirAll(dir+".partial", 0o755))
	for i := range count {
		ok(os.WriteFile(fmt.Sprintf("%s.partial/%06d%s", dir, i, suffix), content(uint64(i)), 0o644))
	}
	ok(os.Rename(dir+".partial", dir))
	return name
}

func (b *bench) smallFiles(count int) string {
	return b.files(fmt.Sprint("small-", count), count, "", func(seed uint64) []byte { return sample.Prose(seed, 4000) })
}

// prose is 915 MiB in 24 files.
func (b *bench) prose() string {
	return b.files("prose", 24, "", func(seed uint64) []byte { return sample.Prose(seed, 915<<20/24) })
}

func (b *bench) gzipped() string {
	return b.files("gzipped", 12, ".gz", func(seed uint64) []byte {
		var compressed bytes.Buffer
		w := gzip.NewWriter(&compressed)
		must(w.Write(sample.Prose(seed, 38<<20)))
		ok(w.Close())
		return compressed.Bytes()
	})
}

// records is a million lines of 100 bytes in each file.
func (b *bench) records(files int) string {
	return b.files(fmt.Sprint("records-", files), files, "", func(seed uint64) []byte { return sample.Records(seed, 1_000_000) })
}

// shaped is ten million lines of one shape, in ten files.
func (b *bench) shaped(name string, line func(text []byte, number int, random *rand.Rand) []byte) string {
	return b.files(name, 10, "", func(seed uint64) (text []byte) {
		random := rand.New(rand.NewPCG(seed, 0))
		for i := range 1_000_000 {
			text = append(line(text, int(seed)*1_000_000+i, random), '\n')
		}
		return text
	})
}

// oneFile is the prose as a single file.
func (b *bench) oneFile() string {
	return b.files("one", 1, "", func(uint64) []byte { return sample.Prose(0, 1e9) })
}
