package job

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A Request is a definition with its first inputs: what is submitted, and what a job file holds.
type Request struct {
	Definition
	// Inputs are names, directories or globs.
	Inputs []Text `json:"inputs,omitempty"`
	// Range has integers to take in place of inputs.
	Range *Range `json:"range,omitempty"`
	// Open keeps the job waiting for more inputs until it is closed.
	Open bool `json:"open,omitempty"`
	// SourceFiles are the local files that the request was read from, which a local job must not replace.
	SourceFiles []string `json:"-"`
}

// Parse sets the fields that a job file has. A key that it does not know is an error.
func (r *Request) Parse(data []byte) error {
	err := DecodeStrictly(data, r, "job")
	if err == nil {
		return nil
	}
	message := strings.TrimPrefix(err.Error(), "json: ")
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		message = fmt.Sprintf("line %d: %s", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), message)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		key := strings.NewReplacer("Definition.", "").Replace(wrong.Field)
		message = fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(key, "the job"), wrong.Value)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		message = "the job is missing, or cut short"
	}
	return Errorf(Invalid, "%s", message)
}

// DecodeStrictly decodes one JSON value, which what names. An unknown key is an error, and so is more text.
func DecodeStrictly(data []byte, into any, what string) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, end := decoder.Token(); !errors.Is(end, io.EOF) {
		return errors.New("there is more after the " + what)
	}
	return nil
}
