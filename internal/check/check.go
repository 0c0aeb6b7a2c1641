// Package check holds the few assertions that every package's tests share.
package check

import (
	"errors"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Patience is how long a test waits for an event before it calls the wait a hang.
const Patience = time.Minute

// T is what the assertions need of a test or a property.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK fails on an error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Must returns the value, and panics on an error. It is for setting a test up.
func Must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// Equal fails unless the values are equal. Nil and empty slices and maps count as equal.
func Equal[V any](t T, got, want V) {
	t.Helper()
	if !cmp.Equal(want, got, cmpopts.EquateEmpty()) {
		t.Fatalf("wrong value (-want +got):\n%s", cmp.Diff(want, got, cmpopts.EquateEmpty()))
	}
}

// Is fails unless err wraps want.
func Is(t T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Contains fails unless text has each of the parts.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// Fails fails unless err is an error whose message has each of the parts.
func Fails(t T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
		return
	}
	Contains(t, err.Error(), parts...)
}

// Receive returns the next value of a channel, or the zero value once it is closed.
func Receive[V any](t T, events <-chan V) (value V) {
	t.Helper()
	select {
	case value = <-events:
	case <-time.After(Patience):
		t.Fatalf("no event within %v", Patience)
	}
	return value
}

// Eventually waits for a state of another process or of the disk that sends no event.
func Eventually(t T, what string, reached func() bool) {
	t.Helper()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); !reached(); <-tick.C {
		if time.Since(start) > Patience {
			t.Fatalf("waited %v for this in vain: %s", Patience, what)
		}
	}
}
