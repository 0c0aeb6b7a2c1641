package builtin

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
)

// The limits of a number in the input. They keep exact sums small.
const (
	maxNumberLength = 2000
	maxExponent     = 2000
)

// A number is digits × 10^exponent, as it was written.
type number struct {
	negative bool
	digits   []byte // without leading zeros
	exponent int
}

// parse reads the likes of 12, -0.5, .5 and 1e-05, and reports whether text is one.
func (n *number) parse(text []byte) bool {
	n.negative, n.digits, n.exponent = len(text) > 0 && text[0] == '-', n.digits[:0], 0
	if n.negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	sawDigit, sawPoint := false, false
	for i, c := range text {
		switch {
		case '0' <= c && c <= '9':
			if sawDigit = true; c != '0' || len(n.digits) > 0 {
				n.digits = append(n.digits, c)
			}
			if sawPoint {
				n.exponent--
			}
		case c == '.' && !sawPoint:
			sawPoint = true
		case c == 'e' || c == 'E':
			power, err := strconv.Atoi(string(text[i+1:]))
			n.exponent += power
			return sawDigit && err == nil && -maxExponent <= power && power <= maxExponent
		default:
			return false
		}
	}
	return sawDigit
}

// parseLastField reads the number after a line's last tab, and returns where that field starts.
// For a blank line, as for an error, that is -1.
func (n *number) parseLastField(line []byte) (int, error) {
	start := bytes.LastIndexByte(line, '\t') + 1
	field := bytes.TrimSpace(line[start:])
	switch {
	case len(field) <= maxNumberLength && n.parse(field):
		return start, nil
	case len(bytes.TrimSpace(line)) == 0:
		return -1, nil
	}
	return -1, fmt.Errorf("the line %.200q has no number in its last tab-separated field", line[:min(len(line), 1<<10)])
}

// A decimal is an exact coefficient × 10^exponent. Few need the large coefficient.
type decimal struct {
	small    int64
	large    *big.Int
	exponent int
}

// smallLimit leaves room to add two coefficients.
const smallLimit = math.MaxInt64 / 2

func (n *number) decimal() (d decimal) {
	d.exponent = n.exponent
	if len(n.digits) > 18 {
		if d.large, _ = new(big.Int).SetString(string(n.digits), 10); n.negative {
			d.large.Neg(d.large)
		}
		return d
	}
	for _, digit := range n.digits {
		d.small = 10*d.small + int64(digit-'0')
	}
	if n.negative {
		d.small = -d.small
	}
	return d
}

func (d *decimal) enlarge() *big.Int {
	if d.large == nil {
		d.large = big.NewInt(d.small)
	}
	return d.large
}

// lower writes d with an exponent that is no higher.
func (d *decimal) lower(exponent int) {
	for ; d.exponent > exponent && d.large == nil && max(d.small, -d.small) < smallLimit/10; d.exponent-- {
		d.small *= 10
	}
	if d.exponent > exponent {
		large := d.enlarge()
		large.Mul(large, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(d.exponent-exponent)), nil))
		d.exponent = exponent
	}
}

// add adds other, which it uses up.
func (d *decimal) add(other decimal) {
	if d.exponent != other.exponent {
		d.lower(other.exponent)
		other.lower(d.exponent)
	}
	if d.large == nil && other.large == nil && max(d.small, -d.small) < smallLimit {
		d.small += other.small
		return
	}
	large := d.enlarge()
	large.Add(large, other.enlarge())
}

// append appends d with no exponent, and no zeros at the end of its fraction.
func (d decimal) append(out []byte) []byte {
	d.lower(0)
	start := len(out)
	if d.large != nil {
		out = d.large.Append(out, 10)
	} else {
		out = strconv.AppendInt(out, d.small, 10)
	}
	if d.exponent == 0 {
		return out
	}
	if out[start] == '-' {
		start++
	}
	out = slices.Insert(out, start, bytes.Repeat([]byte{'0'}, max(0, 1-d.exponent-len(out[start:])))...)
	out = slices.Insert(out, len(out)+d.exponent, '.')
	return bytes.TrimSuffix(bytes.TrimRight(out, "0"), []byte{'.'})
}
