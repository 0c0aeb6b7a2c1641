package runs

import (
	"bytes"
	"io"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/offheap"
)

// maxSorted is the most that is sorted at once. Beyond it, merging costs less than missing the cache.
const maxSorted = 64 << 20

// A Sorter turns lines into runs.
type Sorter struct {
	// Runs has all lines, once the sorter has been flushed.
	Runs []*Run
	// Keep, if set, says that only so many lines, the first in order, are wanted.
	Keep int

	file           *disk.Scratch
	space          Space
	room           int // for the text and the entries together
	text           []byte
	entries, spare []entry
	cutoff         []byte // no line from this one on is wanted
	out            []byte
}

// NewSorter returns a sorter that appends to file. The caller must close it.
func NewSorter(file *disk.Scratch, space Space) *Sorter {
	s := &Sorter{file: file, space: space}
	s.Shrink(space.Memory)
	return s
}

// Shrink leaves a new sorter less memory than its space has.
func (s *Sorter) Shrink(memory int64) { s.room = int(min(memory*3/4, maxSorted)) }

// Add adds a line, given without its newline.
func (s *Sorter) Add(line []byte) error {
	if s.cutoff != nil && bytes.Compare(line, s.cutoff) >= 0 {
		return nil
	}
	needed := len(line) + 1 + 2*entrySize
	if needed > min(s.room, LongLine) {
		return s.AddLong(func(w io.Writer) error {
			_, err := w.Write(line)
			return err
		})
	}
	if len(s.text)+2*entrySize*len(s.entries)+needed > s.room {
		if err := s.Flush(); err != nil {
			return err
		}
	}
	if s.text == nil {
		s.text = offheap.Make[byte](s.room + keySize)[:0]
		s.entries, s.spare = offheap.Make[entry](s.room / entrySize / 2)[:0], offheap.Make[entry](s.room/entrySize/2)
	}
	s.entries = append(s.entries, entry{keyOf(line), uint32(len(s.text)), uint32(len(line))})
	s.text = append(append(s.text, line...), '\n')
	return nil
}

func (s *Sorter) newRun() *runWriter {
	s.Runs = append(s.Runs, &Run{file: s.file})
	return &runWriter{Run: s.Runs[len(s.Runs)-1], blockSize: s.space.blockSize()}
}

// Flush writes what has been added as a run.
func (s *Sorter) Flush() error {
	if len(s.entries) == 0 {
		return nil
	}
	text, entries, w := s.text, s.entries, s.newRun()
	s.text, s.entries = s.text[:0], s.entries[:0]
	sortEntries(text, entries, s.spare[:len(entries)], 0)
	if s.Keep > 0 && len(entries) >= s.Keep {
		entries = entries[:s.Keep]
		s.cutoff = append([]byte{}, entries[s.Keep-1].line(text)...)
	}
	for len(entries) > 0 {
		group := entries[:min(len(entries), fetchAhead)]
		fetch(text, group)
		for _, e := range group {
			s.out = append(s.out, text[e.start:][:e.length+1]...)
		}
		if entries = entries[len(group):]; len(entries) == 0 || len(s.out) >= 8*w.blockSize {
			if _, err := w.Write(s.out); err != nil {
				return err
			}
			s.out = s.out[:0]
		}
	}
	return nil
}

// Close frees the sorter's memory. It can be used again.
func (s *Sorter) Close() {
	offheap.Free(s.text)
	offheap.Free(s.entries)
	offheap.Free(s.spare)
	s.text, s.entries, s.spare = nil, nil, nil
}
