package job

import (
	"errors"
	"fmt"
)

// A Code says what a caller can do about an error. Test for one with errors.Is(err, job.NotFound).
type Code string

// The codes.
const (
	Invalid     Code = "invalid"     // the request is wrong as written
	NotFound    Code = "not_found"   // a name, job or node does not exist
	Conflict    Code = "conflict"    // the request does not fit the present state
	Unavailable Code = "unavailable" // a node or ZooKeeper is away; the same request may work later
	Internal    Code = "internal"    // anything else
)

func (c Code) Error() string { return string(c) }

// An Error is an error as it crosses the network.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Code }

// Errorf makes an error with a code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// AsError keeps all of err's message, and the code of whatever it wraps.
func AsError(err error) *Error {
	code, ok := errors.AsType[Code](err)
	if !ok {
		code = Internal
	}
	return &Error{code, err.Error()}
}
