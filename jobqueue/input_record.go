package jobqueue

import (
	"cmp"

	"github.com/urmia/urmia/metadata"
)

// An Input is what one task of the first stage reads.
type Input struct {
	_     struct{} `cbor:",toarray"`
	Index int      // its place in the job's order
	File  metadata.File
	// With an End, it is the lines of the file that start from byte Start up to there.
	Start, End int64
	// Integer means that there is no file: its name is what the task reads.
	Integer bool
	// Save names its output, if the job saves one for each input.
	Save string
}

// OutputProvenance returns what to record with the output that Save names, or nil if nothing can be.
func (in Input) OutputProvenance() []byte { return in.File.Provenance }

// setOutputProvenance uses the file's field, which no task reads, because a positional record cannot be extended.
func (in *Input) setOutputProvenance(provenance []byte) { in.File.Provenance = provenance }

// Size returns about how many bytes the task reads.
func (in Input) Size() int64 { return cmp.Or(in.End, in.File.Size) - in.Start }
