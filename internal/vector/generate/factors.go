package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The offsets in a Descent.
const (
	rateAt    = 0
	gainsAt   = 8
	timesAt   = 24
	l2At      = 32
	priorAt   = 36
	meanAt    = 40
	perUnitAt = 44
)

const (
	ratingBytes = 12
	// lookAhead is how many ratings early a row is asked for.
	lookAhead = 8
	// upperPair makes a blend take lanes 2 and 3 from its first operand.
	upperPair = 0b1100
)

func lane(x VecVirtual, number uint64) VecVirtual {
	moved := XMM()
	VPERMILPS(Imm(number), x, moved)
	return spread(moved)
}

func factorize() {
	begin("factorize", "(users, items []float32, width int, ratings []Rating, s *Descent, squares float64) float64")
	stride, rating, left, s := inBytes("width"), base("ratings"), length("ratings"), Load(Param("s"), GP64())
	rowsOf := func(rating Register) (p, q Register) {
		p, q = rowAt(at(rating, 0), stride), rowAt(at(rating, 4), stride)
		ADDQ(base("users"), p)
		ADDQ(base("items"), q)
		return p, q
	}
	tail := GP64()
	LEAQ(at(stride, -vectorBytes), tail)
	eachVector := func(name string, body func(offset Register)) {
		offset := GP64()
		XORQ(offset, offset)
		Label(name)
		body(offset)
		ADDQ(Imm(vectorBytes), offset)
		CMPQ(offset, tail)
		JL(LabelRef(name))
	}
	squares, one := Load(Param("squares"), XMM()), constant(1).AsX()
	bounds := AllocLocal(2 * vectorBytes)
	VMOVUPS(constant(4), bounds)
	VMOVUPS(constant(-4), bounds.Offset(vectorBytes))
	repeat("rating", left, 1, func() {
		later := GP64()
		LEAQ(at(rating, lookAhead*ratingBytes), later)
		CMPQ(left, Imm(lookAhead))
		CMOVQLE(rating, later)
		laterP, laterQ := rowsOf(later)
		PREFETCHT0(indexed(laterP, tail))
		PREFETCHT0(indexed(laterQ, tail))
		p, q := rowsOf(rating)
		dot := zeros()
		eachVector("dot", func(offset Register) {
			PREFETCHT0(indexed(laterP, offset))
			PREFETCHT0(indexed(laterQ, offset))
			VFMADD231PS(indexed(q, offset), vector(indexed(p, offset)), dot)
		})
		single := XMM()
		VMOVSS(at(rating, 8), single)
		VSUBSS(at(s, meanAt), single, single)
		VMULSS(at(s, perUnitAt), single, single)
		VSUBSS(indexed(p, tail), single, single)
		VSUBSS(indexed(q, tail), single, single)
		VSUBSS(total(dot), single, single)
		miss := spread(single)
		VMULSS(single, single, single)
		VCVTSS2SD(single, single, single)
		VADDSD(single, squares, squares)
		VMINPS(bounds, miss, miss)
		VMAXPS(bounds.Offset(vectorBytes), miss, miss)

		Comment("Lanes come in pairs: the user's, then the item's.")
		biases, counts, summed, penalty, rate := XMM(), XMM(), XMM(), XMM(), XMM()
		VMOVUPS(indexed(p, tail), summed)
		VUNPCKLPS(indexed(q, tail), summed, biases) // and the factors' squares
		VUNPCKHPS(indexed(q, tail), summed, counts) // after the biases' squares
		VBLENDPS(Imm(upperPair), biases, counts, summed)
		VMOVDDUP(at(s, timesAt), rate)
		VADDPS(rate, counts, counts)
		VMOVHLPS(counts, counts, penalty)
		VMAXPS(one, penalty, penalty)
		VDIVPS(penalty, spread(at(s, priorAt)).AsX(), penalty)
		VADDPS(spread(at(s, l2At)).AsX(), penalty, penalty)
		root := XMM()
		VADDPS(one, summed, root)
		VSQRTPS(root, root)
		VMOVDDUP(at(s, rateAt), rate)
		VDIVPS(root, rate, rate)
		gradients := XMM()
		VMOVAPS(miss.AsX(), gradients)
		VFMSUB231PS(biases, penalty, gradients)
		VFNMADD231PS(gradients, rate, biases)
		VMULPS(gradients, gradients, gradients)
		saved := AllocLocal(32) // the loop needs the registers
		VMOVUPS(gradients, saved)
		VMOVUPS(summed, saved.Offset(16))

		penalties, rates, norms := []VecVirtual{lane(penalty, 0), lane(penalty, 1)}, []VecVirtual{lane(rate, 2), lane(rate, 3)}, []VecVirtual{zeros(), zeros()}
		eachVector("update", func(offset Register) {
			rows, steps := []VecVirtual{vector(indexed(p, offset)), vector(indexed(q, offset))}, []VecVirtual{YMM(), YMM()}
			for side := range 2 {
				VMULPS(miss, rows[1-side], steps[side])
				VFMSUB231PS(penalties[side], rows[side], steps[side])
			}
			for side, row := range []Register{p, q} {
				VFMADD231PS(steps[side], steps[side], norms[side])
				VFNMADD231PS(steps[side], rates[side], rows[side])
				VMOVUPS(rows[side], indexed(row, offset))
			}
		})
		VHADDPS(norms[1], norms[0], norms[0])
		now := halved(norms[0])
		VHADDPS(now, now, now)
		VBLENDPS(Imm(^uint64(upperPair)&15), saved, now, now)
		VMULPS(at(s, gainsAt), now, now)
		VADDPS(saved.Offset(16), now, now)
		VBLENDPS(Imm(upperPair), now, biases, biases)
		VBLENDPS(Imm(upperPair), counts, now, counts)
		VSHUFPS(Imm(0b10_00_10_00), counts, biases, now)
		VMOVUPS(now, indexed(p, tail))
		VSHUFPS(Imm(0b11_01_11_01), counts, biases, now)
		VMOVUPS(now, indexed(q, tail))
		ADDQ(Imm(ratingBytes), rating)
	})
	Store(squares, ReturnIndex(0))
}

func scores() {
	begin("scores", "(into, panels, by []float32)")
	into, panels := base("into"), base("panels")
	repeat("panel", length("into"), 32, func() {
		sums, by := []VecVirtual{zeros(), zeros(), zeros(), zeros()}, base("by")
		repeat("factor", length("by"), 1, func() {
			factor := spread(at(by, 0))
			for i, sum := range sums {
				VFMADD231PS(at(panels, i*vectorBytes), factor, sum)
			}
			ADDQ(U32(4*vectorBytes), panels)
			ADDQ(Imm(4), by)
		})
		for i, sum := range sums {
			VMOVUPS(sum, at(into, i*vectorBytes))
		}
		ADDQ(U32(4*vectorBytes), into)
	})
}
