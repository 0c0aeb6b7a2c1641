package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/urmia/urmia/internal/sample"
	"github.com/urmia/urmia/job"
)

const sumColumn = `awk '{n+=$1} END {print n}'`

// xargs runs a command on each file of a directory, on all cores.
func xargs(dir, command string) string {
	return fmt.Sprintf("find %s -type f | xargs -P%d -n1 %s", dir, runtime.NumCPU(), command)
}

func countLines(dir string) string {
	return fmt.Sprintf(`urmia run -m 'wc -l' -r @sum %s`, dir)
}

var countLinesPhases = []job.Phase{{Map: "wc -l"}, {Reduce: sumColumn}}

var rows = slices.Concat(commandRows, recordRows, objectRows, serverRows, learningRows)

var commandRows = []row{
	{"Cold start: one small file", 41, func(b *bench) []contender {
		file := b.smallFiles(1) + "/000000"
		return []contender{
			b.shell("`urmia run`", "exec urmia run -m 'wc -l' "+file),
			b.ifInstalled("parallel", b.shell("GNU parallel", "exec parallel --will-cite 'wc -l <' ::: "+file)),
		}
	}},
	{"Warm cluster: one small file, map then reduce", 101, func(b *bench) []contender {
		dir := b.smallFiles(1)
		onCluster := b.startCluster(dir).job(dir, countLinesPhases...)
		for range 2000 { // ZooKeeper's Java has to warm up
			onCluster.run()
		}
		return []contender{onCluster, b.warm(dask, dir, "wc -l", sumColumn)}
	}},
	{"`wc -l` on 10,000 files of 4 kB", 5, func(b *bench) []contender {
		dir := b.smallFiles(10_000)
		return []contender{b.shell("`urmia run`", countLines(dir)), b.shell("xargs", xargs(dir, "wc -l")+" | "+sumColumn)}
	}},
	{"`wc -l` on 10,000 objects", 3, func(b *bench) []contender {
		dir := b.smallFiles(10_000)
		return []contender{b.startCluster(dir).job(dir, countLinesPhases...), b.warm(dask, dir, "wc -l", sumColumn)}
	}},
	{"`grep` through 915 MiB in 24 files", 7, func(b *bench) []contender {
		return []contender{
			b.shell("`urmia run`", "urmia run -m 'grep qu' -r 'wc -l' "+b.prose()),
			b.shell("xargs", xargs(b.prose(), "grep qu")+" | wc -l"),
		}
	}},
	{"`wc -l` on 456 MiB in gzip files", 5, func(b *bench) []contender {
		return []contender{
			b.shell("`urmia run`", countLines(b.gzipped())),
			b.shell("`zcat | wc -l` under xargs", xargs(b.gzipped(), `sh -c 'zcat $0 | wc -l'`)+" | "+sumColumn),
		}
	}},
	{"Python mapper and reducer, 39 MB", 3, func(b *bench) []contender {
		dir, script := b.files("streaming", 8, "", func(seed uint64) []byte { return sample.Prose(seed, 4_875_000) }), b.python+" "+b.script("streaming.py")
		return []contender{
			b.shell("`urmia run`", fmt.Sprintf("urmia run -m '%s map' -r '%[1]s reduce' --reducers %d -r @sort %s", script, runtime.NumCPU(), dir)),
			b.shell("`map | sort | reduce`", fmt.Sprintf("cat %s/* | %s map | sort | %[2]s reduce", dir, script)),
		}
	}},
}

func (b *bench) countWords(dir string) contender {
	return b.shell("`urmia run`", "urmia run -m @words -r @count "+dir)
}

func sortRow(name string, data func(*bench) string) row {
	return row{name, 3, func(b *bench) []contender {
		return []contender{b.shell("`urmia run`", "urmia run -r @sort "+data(b)), b.warm(duckDB, "sort", data(b)), b.shell("GNU sort", "sort -S 4G "+data(b)+"/*")}
	}}
}

func shapeRow(name, dir string, line func([]byte, int, *rand.Rand) []byte) row {
	return sortRow("Sort "+name, func(b *bench) string { return b.shaped(dir, line) })
}

func tightSortRow(gigabytes int) row {
	return row{fmt.Sprintf("Sort %d GB in 256 MiB", gigabytes), 3, func(b *bench) []contender {
		dir := b.records(10 * gigabytes)
		return []contender{b.shell("`urmia run`", "urmia run --memory 256MiB -r @sort "+dir), b.shell("`sort -S 256M`", "sort -S 256M "+dir+"/*")}
	}}
}

var recordRows = []row{
	{"Count words, 915 MiB", 3, func(b *bench) []contender {
		return []contender{b.countWords(b.prose()), b.warm(duckDB, "words", b.prose())}
	}},
	{"Count words, one file of 1 GB", 3, func(b *bench) []contender {
		return []contender{b.countWords(b.oneFile()), b.warm(duckDB, "words", b.oneFile())}
	}},
	{"Count words, 100,000 files of 4 kB", 3, func(b *bench) []contender {
		return []contender{b.countWords(b.smallFiles(100_000)), b.warm(duckDB, "words", b.smallFiles(100_000))}
	}},
	{"Count ten million distinct keys", 3, func(b *bench) []contender {
		dir := b.shaped("distinct", func(text []byte, _ int, random *rand.Rand) []byte {
			return fmt.Appendf(text, "user-%016x", random.Uint64())
		})
		return []contender{b.shell("`urmia run`", "urmia run -r @count "+dir), b.warm(duckDB, "count", dir)}
	}},
	sortRow("Sort ten million 100-byte lines", func(b *bench) string { return b.records(10) }),
	shapeRow("URLs", "urls", func(text []byte, _ int, random *rand.Rand) []byte {
		return fmt.Appendf(text, "https://www.example.com/catalog/products/category-%d/item?id=%d", random.IntN(40), random.IntN(1e9))
	}),
	shapeRow("lines that are in order, by time", "times", func(text []byte, number int, _ *rand.Rand) []byte {
		return append(time.UnixMilli(1.7e12+int64(number)).UTC().AppendFormat(text, "2006-01-02T15:04:05.000Z"), " GET /index.html 200"...)
	}),
	shapeRow("equal lines", "equal", func(text []byte, _ int, _ *rand.Rand) []byte {
		return append(text, "all work and no play makes Jack a dull boy"...)
	}),
	tightSortRow(1),
	tightSortRow(10),
	{"Count words on three runners", 3, func(b *bench) []contender {
		return []contender{b.startCluster(b.prose()).job(b.prose(), job.Phase{Map: "@words"}, job.Phase{Reduce: "@count"}), b.warm(spark, "words", b.prose())}
	}},
	{"Sort on three runners", 3, func(b *bench) []contender {
		return []contender{b.startCluster(b.records(10)).job(b.records(10), job.Phase{Reduce: "@sort"}), b.warm(spark, "sort", b.records(10))}
	}},
}

// copyRows put a directory on three runners, with two synced copies, and get it back.
func copyRows(what string, data func(*bench) string) []row {
	const printCopy = "cat copy/*; rm -r copy"
	return []row{
		{"`put` " + what, 3, func(b *bench) []contender {
			c, dir := b.startCluster(), data(b)
			return []contender{
				checkedBy(c.shell(b, "three runners, two copies", "urmia put "+dir+" copy"), c.shell(b, "", "urmia cat copy; urmia rm -r copy")),
				checkedBy(b.shell("`cp -r` and `sync`", "cp -r "+dir+" copy; sync -f copy"), b.shell("", printCopy)),
			}
		}},
		{"`get` " + what, 3, func(b *bench) []contender {
			c, dir := b.startCluster(data(b)), data(b)
			return []contender{
				checkedBy(c.shell(b, "three runners", "urmia get "+dir+" copy"), b.shell("", printCopy)),
				checkedBy(b.shell("`cp -r`", "cp -r "+dir+" copy"), b.shell("", printCopy)),
			}
		}},
	}
}

var objectRows = slices.Concat(
	copyRows("one file of 1 GB", (*bench).oneFile),
	copyRows("10,000 files of 4 kB", func(b *bench) string { return b.smallFiles(10_000) }),
	[]row{{"`ls` 100,000 names", 5, func(b *bench) []contender {
		dir := b.smallFiles(100_000)
		return []contender{b.startCluster(dir).shell(b, "three runners", "urmia ls "+dir), b.shell("`find | sort`", "find "+dir+" -type f | sort")}
	}}},
)
