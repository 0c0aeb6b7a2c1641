// Package job is Urmia's vocabulary: what a job is, how it stands, and how things go wrong.
//
// A job is a list of phases and a stream of inputs. The types here are plain data. Their JSON is
// the format of job files and of the HTTP API.
package job

import (
	"strings"
)

// Limits of a definition.
const (
	maxPhases         = 64
	maxDefinitionSize = 96 << 10
	MaxParallelism    = 1024 // reducers, workers or servers of one phase
)

// A Kind is what a phase does.
type Kind string

// The kinds of phase.
const (
	Map    Kind = "map"    // once for each input
	Reduce Kind = "reduce" // once over all that the phase before wrote
	Train  Kind = "train"  // parameter-server workers over the same
)

// A Definition says what a job does with its inputs.
type Definition struct {
	Name   Text    `json:"name,omitempty"` // a label
	Owner  Text    `json:"owner,omitempty"`
	Phases []Phase `json:"phases"`
	// Save names the result. By default it is /OWNER/jobs/ID/result. With {} or {.} in it, or a
	// slash at its end, it names one output for each input. Resume then skips each input whose output
	// the same command made from the same version of that input.
	Save   Text `json:"save,omitempty"`
	Resume bool `json:"resume,omitempty"`
	// Header says that each input starts with a header line.
	Header   bool     `json:"header,omitempty"`
	Deadline Duration `json:"deadline,omitempty"`
	// KeepGoing makes the job go past failed map tasks and unreachable inputs.
	KeepGoing bool `json:"keep_going,omitempty"`
	// Hidden includes names that start with a dot in globs and directory inputs.
	Hidden bool `json:"hidden,omitempty"`
	// UTF8 makes commands treat text as UTF-8 characters instead of bytes. The command line sets it
	// from the caller's locale. Collation and number formats are those of the C locale either way.
	UTF8 bool `json:"utf8,omitempty"`
}

// A Phase is one step of a job. Exactly one of Map, Reduce and Train holds its command, which is
// bash syntax or a built-in that starts with @.
type Phase struct {
	Map    Text `json:"map,omitempty"`
	Reduce Text `json:"reduce,omitempty"`
	Train  Text `json:"train,omitempty"`

	// Files are sent to each node once. Tasks find them in their directory, by their base names.
	Files []Text `json:"files,omitempty"`
	// Init runs once on each node, before the first task.
	Init Text   `json:"init,omitempty"`
	Env  []Text `json:"env,omitempty"` // KEY=VALUE

	Timeout     Duration `json:"timeout,omitempty"`
	TaskMemory  Size     `json:"task_memory,omitempty"`
	OutputLimit Size     `json:"output_limit,omitempty"`
	OKExit      []int    `json:"ok_exit,omitempty"`
	Retries     int      `json:"retries,omitempty"`
	CPUs        int      `json:"cpus,omitempty"` // the slots that a task takes
	// Raw turns off the decoding of compressed inputs, and the newline between joined outputs.
	Raw bool `json:"raw,omitempty"`

	// Split cuts a first map's plain inputs into pieces of about this size, at line ends.
	Split Size `json:"split,omitempty"`

	// Key is how many tab-separated fields a reducer's input is sorted by. Reducers and Combine imply 1.
	Key      int `json:"key,omitempty"`
	Reducers int `json:"reducers,omitempty"`
	// Combine shrinks sorted lines before they move.
	Combine Text `json:"combine,omitempty"`

	Workers int `json:"workers,omitempty"`
	Servers int `json:"servers,omitempty"`
	// Staleness is how many rounds a worker may lead the slowest by. With -1 there is no bound.
	// Nil lets a learner choose, and is 0 for a program.
	Staleness *int `json:"staleness,omitempty"`
	// From is a model to start from, named as Files are. For @predict it is the model that the
	// command names, and need not be given.
	From Text `json:"from,omitempty"`
}

// Kind returns what the phase does.
func (p Phase) Kind() Kind {
	switch {
	case p.Train != "":
		return Train
	case p.Reduce != "":
		return Reduce
	}
	return Map
}

// Command returns the phase's command.
func (p Phase) Command() string { return string(p.Map + p.Reduce + p.Train) }

// BuiltIn reports whether the phase's command is a built-in.
func (p Phase) BuiltIn() bool { return strings.HasPrefix(strings.TrimSpace(p.Command()), "@") }

// Learns reports whether the phase is a built-in learner.
func (p Phase) Learns() bool { return p.Kind() == Train && p.BuiltIn() }

// Predicts reports whether the phase is the map "@predict MODEL".
func (p Phase) Predicts() bool {
	words := strings.Fields(string(p.Map))
	return len(words) > 0 && words[0] == "@predict"
}

// Sorted reports whether the phase is a reducer whose input is sorted on its way.
func (p Phase) Sorted() bool {
	return p.Kind() == Reduce && (p.BuiltIn() || p.Key > 0 || p.Reducers > 0 || p.Combine != "")
}
