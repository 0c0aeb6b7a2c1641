package records

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// plainNumber reads the digits that text starts with, and their sign and point. The length is 0 if
// there are none, or more than a float64 holds exactly.
func plainNumber(text []byte) (value float64, length int) {
	at, point, digits := 0, -1, int64(0)
	if len(text) > 0 && text[0] == '-' {
		at++
	}
	start := at
	for ; at < len(text); at++ {
		if digit := text[at] - '0'; digit <= 9 {
			digits = 10*digits + int64(digit)
		} else if text[at] != '.' || point >= 0 {
			break
		} else {
			point = at
		}
	}
	if at-start >= len(powersOfTen) || at == start || at == start+1 && point >= 0 {
		return 0, 0
	}
	if value = float64(digits); point >= 0 {
		value /= powersOfTen[at-point-1]
	}
	if start > 0 {
		value = -value
	}
	return value, at
}

// groupedDigits may be one thousand and something, or one and a fraction.
var groupedDigits = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)

// number reads a field. It may have a decimal comma, where that can mean nothing else.
func number(field []byte, separator byte) (float64, error) {
	if value, length := plainNumber(field); length > 0 && length == len(field) {
		return value, nil
	}
	if separator != ';' && groupedDigits.Match(field) {
		return 0, fmt.Errorf("%q is ambiguous: write numbers with a decimal point and no thousands separator", field)
	}
	value, err := strconv.ParseFloat(string(bytes.Replace(field, []byte(","), []byte("."), 1)), 64)
	if err != nil || !(math.Abs(value) <= maxValue) {
		return 0, fmt.Errorf("%.40q is not a plain number within ±%g", field, maxValue)
	}
	return value, nil
}

// isNumber also counts nan and inf, which are then refused with their place.
func isNumber(field string) bool {
	_, notForGo := strconv.ParseFloat(field, 64)
	_, notForUs := number([]byte(field), ';')
	return notForGo == nil || notForUs == nil
}

// single makes a float32 of a value. One too small to be divided by is 0.
func single(value float64) float32 {
	if math.Abs(value) < 1e-36 {
		return 0
	}
	return float32(value)
}
