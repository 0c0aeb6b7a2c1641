package records

import (
	"errors"
	"io"
	"iter"
	"sync"
)

// A Feed hands the chunks of some inputs to whichever worker asks next. The reading is done on that
// worker's time, so the text is in its cache.
type Feed struct {
	mu    sync.Mutex
	next  func() (Chunk, bool)
	stop  func()
	spare []byte
	count int
	err   error
	first *Layout // of ratings
}

var errStopped = errors.New("the feed was closed")

// NewFeed returns a feed, which the caller must close.
func NewFeed(format Format, inputs Inputs) *Feed {
	f := &Feed{}
	f.next, f.stop = iter.Pull(func(yield func(Chunk) bool) {
		f.err = format.Cut(inputs, func(chunk Chunk) ([]byte, error) {
			if format.Kind == Ratings && f.first == nil {
				f.first = chunk.Layout
			}
			if len(chunk.Text) > 0 && !yield(chunk) {
				return nil, errStopped
			}
			spare := f.spare
			f.spare = nil
			return spare, nil
		})
	})
	return f
}

// Next replaces a chunk, whose text it takes back, with the next one, and returns that one's number.
// After the last it returns io.EOF.
func (f *Feed) Next(chunk *Chunk) (number int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var more bool
	f.spare, f.count = chunk.Text, f.count+1
	if *chunk, more = f.next(); more {
		return f.count - 1, nil
	} else if f.err != nil {
		return f.count - 1, f.err
	}
	return f.count - 1, io.EOF
}

// Guess says what the first input's header has left to the order of its columns, if anything.
func (f *Feed) Guess() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.first == nil {
		return ""
	}
	return f.first.guess()
}

// Close stops the reading.
func (f *Feed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stop()
}
