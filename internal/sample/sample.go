// Package sample makes up the data of tests and benchmarks. The same seed gives the same bytes.
package sample

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
)

// AccessLog returns lines of a web server's log, with the status in the ninth field.
func AccessLog(seed uint64, lines int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	statuses := []int{200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 304, 304, 404, 301, 500}
	var log []byte
	for range lines {
		log = fmt.Appendf(log, "10.%d.%d.%d - - [17/May/2026:%02d:%02d:%02d +0000] \"GET /pages/%d.html HTTP/1.1\" %d %d \"-\" \"Mozilla/5.0\"\n",
			random.IntN(4), random.IntN(256), random.IntN(256), random.IntN(24), random.IntN(60), random.IntN(60),
			random.IntN(1+random.IntN(100_000)), statuses[random.IntN(len(statuses))], random.IntN(50_000))
	}
	return log
}

// Rows returns libsvm rows whose label, 0 or 1, is the sign of a fixed weighted sum of their features.
func Rows(seed uint64, rows int) []byte {
	const features, perRow = 200, 10
	random := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for range rows {
		row, sum := "", 0.0
		for _, feature := range random.Perm(features)[:perRow] {
			value := random.Float64()
			row, sum = row+fmt.Sprintf(" %d:%.3f", feature, value), sum+value*float64(feature%7-3)
		}
		label := 0
		if sum > 0 {
			label = 1
		}
		text = fmt.Appendf(text, "%d%s\n", label, row)
	}
	return text
}

// Prose returns at least size bytes of made-up words, which are about as long and as unevenly
// frequent as those of a large English text.
func Prose(seed uint64, size int) []byte {
	const vocabulary, letters = 1_500_000, "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnssssssrrrrrrhhhhhddddlllluuucccmmmffyywwggppbvkxqjz"
	random := rand.New(rand.NewPCG(seed, 0))
	ranks := rand.NewZipf(random, 1.1, 2, vocabulary)
	text := make([]byte, 0, size+200)
	for len(text) < size {
		for range 1 + random.IntN(14) {
			rank := ranks.Uint64()
			var spelling rand.PCG
			spelling.Seed(rank, rank)
			for range 1 + bits.Len64(rank)/3 + int(spelling.Uint64()%5) {
				text = append(text, letters[spelling.Uint64()%uint64(len(letters))])
			}
			text = append(text, ' ')
		}
		text[len(text)-1] = '\n'
	}
	return text
}

// Records returns lines of 100 bytes that start with ten random printable characters.
func Records(seed uint64, lines int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	text := make([]byte, 0, 100*lines)
	for i := range lines {
		for range 10 {
			text = append(text, byte('!'+random.IntN(94)))
		}
		text = fmt.Appendf(text, " %032X %055d\n", i, random.Uint64())
	}
	return text
}

// Ratings returns lines of user, item and rating. A rating is 3 plus the dot product of two pairs of
// numbers that follow from the ids, so a factorization can get it exactly.
func Ratings(seed uint64, count int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for range count {
		user, item := random.IntN(100), random.IntN(60)
		text = fmt.Appendf(text, "user-number-%d item%d %.2f\n", user, item, 3+float64(user%3-1)*float64(item%5-2)/2+float64(user%2)*float64(item%2))
	}
	return text
}
