package job

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Text is a name, a command or a task's words: any bytes. In JSON it is a string, or
// {"base64": "..."} if it is not UTF-8.
type Text string

type rawText struct {
	Bytes []byte `json:"base64"`
}

// Texts converts strings.
func Texts(all ...string) []Text {
	texts := make([]Text, len(all))
	for i, s := range all {
		texts[i] = Text(s)
	}
	return texts
}

// String returns the text for a message or a table: quoted if it could break a line or steer a
// terminal. Convert with string(t) for the bytes themselves.
func (t Text) String() string {
	if !utf8.ValidString(string(t)) || strings.ContainsFunc(string(t), steers) {
		return strconv.Quote(string(t))
	}
	return string(t)
}

// EscapeControls returns a message in which control characters, other than newline and tab, and bytes that are
// not UTF-8 are replaced by Go's escape sequences.
func EscapeControls(message string) string {
	var escaped strings.Builder
	for len(message) > 0 {
		r, size := utf8.DecodeRuneInString(message)
		character := message[:size]
		message = message[size:]
		if !utf8.ValidString(character) || steers(r) && r != '\n' && r != '\t' {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		escaped.WriteString(character)
	}
	return escaped.String()
}

// steers reports whether a character changes how the text after it is shown.
func steers(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return json.Marshal(string(t))
	}
	return json.Marshal(rawText{[]byte(t)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var raw rawText
	err := json.Unmarshal(data, &raw)
	*t = Text(raw.Bytes)
	return err
}

// A Duration is written like "90s" or "1h30m". A bare number is seconds.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// Set parses a duration.
func (d *Duration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if _, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
		parsed, err = time.ParseDuration(text + "s")
	}
	if err != nil {
		return fmt.Errorf("%q is not a duration such as 90s or 1h30m", text)
	}
	*d = Duration(parsed)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error { return d.Set(strings.Trim(string(data), `"`)) }

// A Size is a number of bytes, written like 1000, "64kB" or "2GiB".
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// Set parses a size.
func (s *Size) Set(text string) error {
	parsed, err := humanize.ParseBytes(text)
	if err != nil || parsed > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 500MB or 2GiB", text)
	}
	*s = Size(parsed)
	return nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Size) UnmarshalJSON(data []byte) error { return s.Set(strings.Trim(string(data), `"`)) }

// A Range is the integers from First to Last, both included. It is written like "1:100".
type Range struct{ First, Last int64 }

// MarshalText implements encoding.TextMarshaler.
func (r Range) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%d:%d", r.First, r.Last), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Range) UnmarshalText(text []byte) error {
	first, last, _ := strings.Cut(string(text), ":")
	var badFirst, badLast error
	r.First, badFirst = strconv.ParseInt(first, 10, 64)
	r.Last, badLast = strconv.ParseInt(last, 10, 64)
	if badFirst != nil || badLast != nil {
		return fmt.Errorf("%q is not a range such as 1:100", text)
	}
	return nil
}
