package records

import (
	"fmt"
	"slices"
	"strings"
)

// ratingsSeparator takes the separator that makes ratings of most lines. Ids often have spaces in them,
// so spaces get credit only for the lines that the best of the others does not explain.
func ratingsSeparator(head []line, needsValue bool) (byte, error) {
	separator, rival, best := byte(' '), byte(0), 0
	for _, candidate := range []byte(":\t;,|") {
		score := 0
		for _, line := range head {
			fields, _ := fieldsOf(line.text, candidate)
			score += likeness(fields)
		}
		if score > best {
			separator, rival, best = candidate, 0, score
		} else if score == best && (separator == ';' || separator == ',') { // the others are seldom part of an id
			rival = candidate
		}
	}
	spaces, mixed := 0, false
	for _, line := range head {
		fields, _ := fieldsOf(line.text, separator)
		if len(fields) == 0 {
			continue
		}
		switch words := strings.Fields(fields[0]); {
		case separator == '\t' && len(fields) == 2 && len(words) == 2 && isNumber(fields[1]): // as @count writes pairs
			spaces, mixed = spaces+likeRating, true
		case likeness(words) > likeness(fields):
			spaces += likeness(words)
		}
	}
	namesBothIDs := func(l line) bool {
		fields, _ := fieldsOf(l.text, separator)
		named := namedPlaces(fields)
		return min(named[0], named[1]) >= 0
	}
	switch {
	case spaces <= best && rival == 0, slices.ContainsFunc(head, namesBothIDs): // a header settles any doubt
		return separator, nil
	case spaces <= best:
		return 0, twoReadings(separator, rival)
	case mixed && !needsValue:
		return 0, twoReadings(separator, ' ')
	}
	return ' ', nil
}

func twoReadings(separator, rival byte) error {
	return fmt.Errorf("both %q and %q could separate user and item; use one of them alone, or add a header with the names user and item", separator, rival)
}

// How much a line's fields look like a rating.
const (
	likeNothing = iota
	likePair
	likeRating
)

func likeness(fields []string) int {
	switch {
	case len(fields) > 2 && slices.ContainsFunc(fields[2:], isNumber):
		return likeRating
	case len(fields) > 1:
		return likePair
	}
	return likeNothing
}
