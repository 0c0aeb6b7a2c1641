package job

import (
	"time"

	"github.com/google/uuid"
)

// A Node is a runner that has joined the cluster.
type Node struct {
	Name     string    `json:"name"`
	ID       uuid.UUID `json:"id"`
	Addr     string    `json:"addr"`
	Up       bool      `json:"up"`
	Draining bool      `json:"draining,omitempty"`  // it is to hold no copies
	DiskFull bool      `json:"disk_full,omitempty"` // it gets tasks and replicas only if no other node can take them
	Slots    int       `json:"slots"`
	Exports  []string  `json:"exports,omitempty"`
	// Vitals are there if they were asked for, and the node has answered.
	Vitals *Vitals `json:"vitals,omitempty"`
}

// An Entry is a line of a listing: an object, an exported file or a directory.
type Entry struct {
	Name     Text      `json:"name"`
	Dir      bool      `json:"dir,omitempty"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
	Holders  []string  `json:"holders,omitempty"`
}

// A Receipt answers a request that gave a job inputs.
type Receipt struct {
	ID     uuid.UUID `json:"id"`
	Inputs int       `json:"inputs"`
	// Notes are things to know that are not errors, such as the nodes where a glob had no match.
	Notes []string `json:"notes,omitempty"`
}

// A Check asks for the copies of objects to be examined.
type Check struct {
	// Below is an object or a directory; by default, all.
	Below Text `json:"below,omitempty"`
	// Quick sees that large copies are there, and does not read them.
	Quick bool `json:"quick,omitempty"`
	// Repair makes the copies that are lacking.
	Repair bool `json:"repair,omitempty"`
}

// A Problem is an object with fewer good copies than it should have.
type Problem struct {
	Name   Text `json:"name"`
	Good   int  `json:"good"`
	Wanted int  `json:"wanted"`
	// Copies says of each holder's: good, damaged, missing or down.
	Copies map[string]string `json:"copies"`
}

// Health sums a check up.
type Health struct {
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Lacking counts the objects with a problem, and Unreadable those of them with no good copy.
	Lacking    int `json:"lacking"`
	Unreadable int `json:"unreadable"`
	Copied     int `json:"copied"` // the copies made
}

// Vitals are figures of one runner's process.
type Vitals struct {
	BusySlots  int   `json:"busy_slots"`
	DiskFree   int64 `json:"disk_free"`
	DiskSize   int64 `json:"disk_size"`
	Goroutines int   `json:"goroutines"`
	// Heap is the bytes that were in use at the last garbage collection.
	Heap uint64 `json:"heap"`
}
