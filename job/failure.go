package job

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// A Failure is a task that failed.
type Failure struct {
	Phase  int    `json:"phase"` // from 1
	Kind   Kind   `json:"kind"`
	Input  Text   `json:"input,omitempty"`
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason"`
	// Exit is the exit status, or 128 plus the signal; 0 if the command was not the cause.
	Exit   int  `json:"exit,omitempty"`
	Stderr Text `json:"stderr,omitempty"` // its end
}

func (f Failure) Error() string {
	var message strings.Builder
	fmt.Fprintf(&message, "%s (phase %d) failed", f.Kind, f.Phase)
	if f.Input != "" {
		fmt.Fprintf(&message, " on %v", f.Input)
	}
	if f.Node != "" {
		fmt.Fprintf(&message, " at node %s", f.Node)
	}
	return message.String() + ": " + EscapeControls(f.Reason) + indented(f.Stderr)
}

func indented(stderr Text) (text string) {
	for line := range strings.Lines(string(stderr)) {
		text += "\n  | " + strings.Map(harmless, strings.TrimRight(line, "\r\n"))
	}
	return text
}

// ReadFailures reads the object that a status's FailureList names.
func ReadFailures(r io.Reader) (failures []Failure, err error) {
	for decoder := json.NewDecoder(r); decoder.More() && err == nil; {
		var failure Failure
		err = decoder.Decode(&failure)
		failures = append(failures, failure)
	}
	return failures, err
}

// harmless keeps a task's words from steering the terminal that shows them.
func harmless(r rune) rune {
	if steers(r) && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}
