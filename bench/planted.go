package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
)

// planted writes NAME/test, and NAME/train in 12 files, from one planted model.
func (b *bench) planted(name string, trainRows, testRows int, plant func(*rand.Rand) func([]byte) []byte) string {
	const parts = 12
	row := sync.OnceValue(func() func([]byte) []byte { return plant(rand.New(rand.NewPCG(1, 0))) })
	rows := func(count int) (text []byte) {
		for range count {
			text = row()(text)
		}
		return text
	}
	b.files(name+"/test", 1, "", func(uint64) []byte { return rows(testRows) })
	b.files(name+"/train", parts, "", func(part uint64) []byte { return rows((trainRows + int(part)) / parts) })
	return name
}

func (b *bench) clicks() string {
	return b.planted("clicks", 2_000_000, 200_000, func(r *rand.Rand) func([]byte) []byte { return newClicks(r).row })
}

func (b *bench) ratings() string {
	return b.planted("ratings", 9_500_000, 500_000, func(r *rand.Rand) func([]byte) []byte { return newRatings(r).row })
}

// zipf draws from [0,n) with probability about 1/(rank+offset). Ranks are
// shuffled, so that popular ids are not neighbours.
type zipf struct {
	ids          []int
	offset, span float64
}

func newZipf(r *rand.Rand, n int, offset float64) zipf {
	return zipf{r.Perm(n), offset, math.Log1p(float64(n) / offset)}
}

func (z zipf) draw(r *rand.Rand) int {
	rank := int(z.offset * (math.Exp(r.Float64()*z.span) - 1))
	return z.ids[min(rank, len(z.ids)-1)]
}

func normals(r *rand.Rand, n int, stddev float64) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = stddev * r.NormFloat64()
	}
	return v
}

const (
	features = 1_000_000
	perRow   = 39
	bias     = -1
)

// clicks yields libsvm lines, "1 7:1 52:1 ..." or "-1 ...", with distinct
// ascending ids from 1. The noise is the coin flip of the logistic model.
type clicks struct {
	r       *rand.Rand
	ids     zipf
	weights []float64
}

func newClicks(r *rand.Rand) *clicks {
	return &clicks{r, newZipf(r, features, 10), normals(r, features, 0.3)}
}

func (c *clicks) row(buf []byte) []byte {
	ids := make([]int, 0, perRow)
	for len(ids) < perRow {
		if id := c.ids.draw(c.r); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	logit := float64(bias)
	for _, id := range ids {
		logit += c.weights[id]
	}
	label, p := "1", 1/(1+math.Exp(-logit))
	if c.r.Float64() >= p {
		label = "-1"
	}
	buf = append(buf, label...)
	for _, id := range ids {
		buf = strconv.AppendInt(append(buf, ' '), int64(id+1), 10)
		buf = append(buf, ":1"...)
	}
	return append(buf, '\n')
}

const (
	users      = 70_000
	items      = 10_000
	rank       = 16
	meanRating = 3.5
	noise      = 0.5
)

// ratings yields "user item rating" lines with ids from 0. A rating is the
// mean, plus a dot product of variance 1, plus noise; it is not clipped. No
// pair occurs twice, within a file or across the two.
type ratings struct {
	r          *rand.Rand
	user, item zipf
	p, q       []float64
	seen       []uint64 // one bit a pair
}

func newRatings(r *rand.Rand) *ratings {
	stddev := math.Pow(rank, -0.25)
	return &ratings{
		r:    r,
		user: newZipf(r, users, 500),
		item: newZipf(r, items, 50),
		p:    normals(r, users*rank, stddev),
		q:    normals(r, items*rank, stddev),
		seen: make([]uint64, (users*items+63)/64),
	}
}

func (m *ratings) unusedPair() (u, i int) {
	for {
		u, i = m.user.draw(m.r), m.item.draw(m.r)
		n := u*items + i
		if bit := uint64(1) << (n % 64); m.seen[n/64]&bit == 0 {
			m.seen[n/64] |= bit
			return u, i
		}
	}
}

func (m *ratings) row(buf []byte) []byte {
	u, i := m.unusedPair()
	rating := meanRating + noise*m.r.NormFloat64()
	for k := range rank {
		rating += m.p[u*rank+k] * m.q[i*rank+k]
	}
	buf = strconv.AppendInt(buf, int64(u), 10)
	buf = strconv.AppendInt(append(buf, ' '), int64(i), 10)
	buf = strconv.AppendFloat(append(buf, ' '), rating, 'f', 3, 64)
	return append(buf, '\n')
}
