// Package shuffle keeps what tasks wrote, and brings it to whoever reads it next, verified, from
// wherever it lies: in input order (exchange.go), or a range of it in sorted order (sorted.go).
//
// Outputs are temporary files that only this process knows its way around. They are not synced and
// end with the process: a lost output is made again.
package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/job"
)

// A Part is one of the things that a batch produces.
type Part int

// The parts.
const (
	Lines    Part = iota // standard output
	Model                // of a train phase
	Failures             // failed tasks as JSON lines, those of earlier phases included
)

// A Header describes one task's output.
type Header struct {
	Index int      // the task's place in the order of inputs
	Input job.Text // what it read
	// StandsFor is the size of an input, if the output only says where that is.
	StandsFor int64 `cbor:",omitempty"`
	disk.Digest
}

// A Segment is one task's output, somewhere in a file.
type Segment struct {
	Header
	File   *os.File
	Offset int64
}

// An Output is what one attempt at a batch produced.
type Output struct {
	Parts map[Part][]Segment
	// Its lines may be one of these in place of segments.
	Runs     []*runs.Run
	Deferred *Deferred
}

// Deferred is lines that are made when they are read. It is all of its stage's lines, and only Join
// on the same node can read it.
type Deferred struct {
	Size  int64 // a guess
	Write func(context.Context, io.Writer) error
}

// Sizes returns the bytes in each part that has any.
func (o Output) Sizes() map[Part]int64 {
	sizes := map[Part]int64{}
	for part, segments := range o.Parts {
		for _, segment := range segments {
			sizes[part] += cmp.Or(segment.StandsFor, segment.Size)
		}
	}
	for _, run := range o.Runs {
		sizes[Lines] += run.Size
	}
	if o.Deferred != nil {
		sizes[Lines] = o.Deferred.Size
	}
	return sizes
}

// A Store is the outputs on this node.
type Store struct {
	mu    sync.Mutex
	byJob map[uuid.UUID]map[string]Output
}

// Put keeps the output of an attempt.
func (s *Store) Put(jobID uuid.UUID, attempt string, output Output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byJob == nil {
		s.byJob = map[uuid.UUID]map[string]Output{}
	}
	if s.byJob[jobID] == nil {
		s.byJob[jobID] = map[string]Output{}
	}
	s.byJob[jobID][attempt] = output
}

// Drop forgets a job's outputs. Their files are the caller's to close.
func (s *Store) Drop(jobID uuid.UUID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byJob, jobID)
}

type request struct {
	Job      uuid.UUID
	Attempts []string
	Part     Part
	Range    runs.Range
}

func (s *Store) outputs(jobID uuid.UUID, attempts []string) (all []Output, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, attempt := range attempts {
		output, kept := s.byJob[jobID][attempt]
		if !kept {
			return nil, fmt.Errorf("the output of batch %s is gone", attempt)
		}
		all = append(all, output)
	}
	return all, nil
}

// Runs returns the sorted lines of several attempts.
func (s *Store) Runs(jobID uuid.UUID, attempts []string) (all []*runs.Run, err error) {
	outputs, err := s.outputs(jobID, attempts)
	for _, output := range outputs {
		all = append(all, output.Runs...)
	}
	return all, err
}

// segments returns a part of several attempts, in input order.
func (s *Store) segments(r request) (all []Segment, err error) {
	outputs, err := s.outputs(r.Job, r.Attempts)
	for _, output := range outputs {
		all = append(all, output.Parts[r.Part]...)
	}
	slices.SortFunc(all, func(a, b Segment) int { return cmp.Compare(a.Index, b.Index) })
	return all, err
}

// reader returns the segment's bytes, unverified.
func (s Segment) reader() io.Reader { return io.NewSectionReader(s.File, s.Offset, s.Size) }
