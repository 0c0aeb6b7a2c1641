package ps

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// A Rule says how a pushed value changes the stored one, which starts at 0.
type Rule string

// The rules. For the three optimizers, what is pushed is a gradient.
const (
	Sum     Rule = "sum"
	Max     Rule = "max"
	SGD     Rule = "sgd"
	AdaGrad Rule = "adagrad"
	Adam    Rule = "adam" // with decay rates of 0.9 and 0.999
	// Mean replaces a value with the mean of one round's pushes to it, once every worker has ended that round.
	Mean Rule = "mean"
	// Once stores a value, and fails the training if another is pushed to the same place.
	Once Rule = "once"
)

// stateWidth is how many more numbers each rule keeps for a value.
var stateWidth = map[Rule]int{Sum: 0, Max: 0, SGD: 0, Mean: 0, AdaGrad: 1, Once: 1, Adam: 4}

// The limits of a table.
const (
	MaxWidth  = 1 << 20
	MaxValues = 1 << 32 // of one with a shape
)

// A Table maps keys to rows of values.
type Table struct {
	Name  string `json:"name"`
	Width int    `json:"width"` // by default 1
	// With a Shape, the table is flat: its keys are from 0 up to the product of the shape, and each
	// server has a range of them. Without one, any key may be used, and keys are spread by a hash.
	Shape []int   `json:"shape,omitempty"`
	Rule  Rule    `json:"rule"`           // by default Sum
	Rate  float32 `json:"rate,omitempty"` // of an optimizer
	// Compress spends time to send fewer bytes, which pays for values that are mostly zero. It loses nothing.
	Compress bool `json:"compress,omitempty"`
}

// Size returns how many keys a table with a shape has.
func (t Table) Size() uint64 {
	size := uint64(min(len(t.Shape), 1))
	for _, length := range t.Shape {
		size *= uint64(length)
	}
	return size
}

func (t Table) String() string {
	if len(t.Shape) == 0 {
		return fmt.Sprintf("%s (rows of %d, %s)", t.Name, t.Width, t.Rule)
	}
	shape := fmt.Sprint(t.Shape)
	if t.Width > 1 {
		shape += fmt.Sprint(" rows of ", t.Width)
	}
	return fmt.Sprintf("%s (%s, %s)", t.Name, shape, t.Rule)
}

func (t Table) id() uint64 { return xxhash.Sum64String(t.Name) }

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// complete fills in the defaults, and checks the rest.
func (t *Table) complete() error {
	t.Width, t.Rule = cmp.Or(t.Width, 1), cmp.Or(t.Rule, Sum)
	values := float64(t.Width)
	for _, length := range t.Shape {
		values *= float64(length)
	}
	var problem string
	switch _, known := stateWidth[t.Rule]; {
	case !validName.MatchString(t.Name) || len(t.Name) > 128 || t.Name == "meta":
		problem = `a name is up to 128 letters, digits, dashes and underscores, and not "meta"`
	case t.Width < 1 || t.Width > MaxWidth:
		problem = fmt.Sprintf("the width is from 1 to %d", MaxWidth)
	case slices.ContainsFunc(t.Shape, func(length int) bool { return length < 1 }) || values > MaxValues:
		problem = fmt.Sprintf("a shape has lengths from 1, and at most %d values in all", MaxValues)
	case !known:
		problem = fmt.Sprintf("there is no rule %q", t.Rule)
	case t.Rule == Mean && len(t.Shape) == 0:
		problem = "the rule mean needs a shape"
	case (t.Rule == SGD || t.Rule == AdaGrad || t.Rule == Adam) != (t.Rate > 0):
		problem = "an optimizer needs a rate above 0, and the other rules take none"
	default:
		return nil
	}
	return fmt.Errorf("table %q: %s", t.Name, problem)
}

func (t Table) sameLayout(other Table) bool {
	return t.Name == other.Name && t.Width == other.Width && slices.Equal(t.Shape, other.Shape)
}

// A partition says which server has a key.
type partition struct {
	servers uint64
	// A flat table has size keys, and each server has span of them.
	size, span uint64
}

func (t Table) partition(servers int) partition {
	n := uint64(servers)
	return partition{n, t.Size(), (t.Size() + n - 1) / n}
}

func (p partition) owner(key uint64) int {
	if p.size > 0 {
		return int(min(key/p.span, p.servers-1)) // whose server refuses a key beyond the end
	}
	server, _ := bits.Mul64(key*0x9E3779B97F4A7C15, p.servers) // spreads keys that are close together
	return int(server)
}

// A Saved is a table's content. A flat table has all of its rows in order, and no keys.
type Saved struct {
	Table
	Keys   []uint64
	Values []float32
}

// apply changes values by what was pushed to them. It reports false if Once was broken.
func (t *Table) apply(values, state, pushed []float32) bool {
	values = values[:len(pushed)]
	switch t.Rule {
	case Max:
		for i, value := range pushed {
			values[i] = max(values[i], value)
		}
	case SGD:
		for i, gradient := range pushed {
			values[i] -= t.Rate * gradient
		}
	case AdaGrad:
		for i, gradient := range pushed {
			state[i] += gradient * gradient
			values[i] -= t.Rate * gradient / (sqrt(state[i]) + epsilon)
		}
	case Adam:
		for i, gradient := range pushed {
			// The last two are the same averages of 1, which undo the first two's start at 0.
			s := state[4*i:][:4]
			s[0], s[1] = 0.9*s[0]+0.1*gradient, 0.999*s[1]+0.001*gradient*gradient
			s[2], s[3] = 0.9*s[2]+0.1, 0.999*s[3]+0.001
			values[i] -= t.Rate * (s[0] / s[2]) / (sqrt(s[1]/s[3]) + epsilon)
		}
	case Once:
		for i, value := range pushed {
			if state[i]++; state[i] > 1 {
				return false
			}
			values[i] = value
		}
	default:
		add(values, pushed)
	}
	return true
}

const epsilon = 1e-8

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

func add(values, pushed []float32) {
	for ; len(pushed) >= 4 && len(values) >= 4; values, pushed = values[4:], pushed[4:] {
		values[0], values[1], values[2], values[3] = values[0]+pushed[0], values[1]+pushed[1], values[2]+pushed[2], values[3]+pushed[3]
	}
	for i, value := range pushed {
		values[i] += value
	}
}
