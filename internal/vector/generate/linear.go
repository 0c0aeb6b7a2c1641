package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The offsets in a Group.
const (
	countAt = iota * vectorBytes
	sumAt
	aAt
	bAt
	xAt
	weightAt
	rootAt
	inertiaAt
	groupBytes
)

// eachGroup runs body on each group, and moves some pointers on by a vector each time.
func eachGroup(body func(group Register), along ...Register) {
	group := base("groups")
	repeat("group", length("groups"), 1, func() {
		body(group)
		ADDQ(U32(groupBytes), group)
		for _, pointer := range along {
			ADDQ(Imm(vectorBytes), pointer)
		}
	})
}

// transposed turns each half of four vectors about its diagonal.
func transposed(v [4]VecVirtual) [4]VecVirtual {
	t := [4]VecVirtual{YMM(), YMM(), YMM(), YMM()}
	VUNPCKLPS(v[1], v[0], t[0])
	VUNPCKHPS(v[1], v[0], t[1])
	VUNPCKLPS(v[3], v[2], t[2])
	VUNPCKHPS(v[3], v[2], t[3])
	VUNPCKLPD(t[2], t[0], v[0])
	VUNPCKHPD(t[2], t[0], v[1])
	VUNPCKLPD(t[3], t[1], v[2])
	VUNPCKHPD(t[3], t[1], v[3])
	return v
}

func load() {
	begin("load", "(groups []Group, cells []float32, stride int, features []uint32, values []float32, times float32)")
	cells, stride, features, values := base("cells"), inBytes("stride"), base("features"), base("values")
	times, maxCount, leastSum, most, least := spreadParam("times"), constant(1<<22), constant(1e-37), constant(1e6), constant(-1e6)
	unsigned, padding := spreadBits(1<<31-1), zeros()
	eachGroup(func(group Register) {
		var rows [4]VecVirtual
		for i := range rows {
			rows[i] = YMM()
			VMOVUPS(indexed(cells, rowAt(at(features, 4*i), stride)), rows[i].AsX())
			VINSERTF128(Imm(1), indexed(cells, rowAt(at(features, 4*i+16), stride)), rows[i], rows[i])
		}
		columns, x, more, size := transposed(rows), YMM(), YMM(), YMM()
		count, sum := columns[0], columns[1]
		VPCMPEQD(at(features, 0), padding, x)
		VANDNPS(at(values, 0), x, x)
		const lessThan = 1
		VCMPPS(Imm(lessThan), maxCount, count, more)
		VANDPS(times, more, more)
		VANDPS(unsigned, x, size)
		VADDPS(more, count, count)
		VFMADD231PS(more, size, sum)
		for i, column := range columns {
			VMOVUPS(column, at(group, countAt+i*vectorBytes))
		}
		VMULPS(count, x, x)
		VMAXPS(leastSum, sum, sum)
		VDIVPS(sum, x, x)
		VMAXPS(least, x, x)
		VMINPS(most, x, x)
		VMOVUPS(x, at(group, xAt))
	}, features, values)
}

func store() {
	begin("store", "(groups []Group, cells []float32, stride int, features []uint32)")
	cells, stride, features := base("cells"), inBytes("stride"), base("features")
	eachGroup(func(group Register) {
		columns := [4]VecVirtual{vector(at(group, countAt)), vector(at(group, sumAt)), vector(at(group, aAt)), vector(at(group, bAt))}
		for i, row := range transposed(columns) {
			VMOVUPS(row.AsX(), indexed(cells, rowAt(at(features, 4*i), stride)))
			VEXTRACTF128(Imm(1), row, indexed(cells, rowAt(at(features, 4*i+16), stride)))
		}
	}, features)
}

func prefetch() {
	begin("prefetch", "(cells []float32, stride int, features []uint32)")
	cells, stride, features := base("cells"), inBytes("stride"), base("features")
	repeat("group", length("features"), 8, func() {
		for i := range 8 {
			PREFETCHT0(indexed(cells, rowAt(at(features, 4*i), stride)))
		}
		ADDQ(Imm(vectorBytes), features)
	})
}

func weigh() {
	begin("weigh", "(groups []Group, features []uint32, s *FTRL) (score float32)")
	features, s := base("features"), Load(Param("s"), GP64())
	rate, commonRate, perRow, beta, l1, l2 := spread(at(s, 0)), spread(at(s, 4)), spread(at(s, 8)), spread(at(s, 12)), spread(at(s, 16)), spread(at(s, 20))
	one, bias, zero, score := constant(1), spreadBits(1), zeros(), zeros()
	eachGroup(func(group Register) {
		inertia, root, isBias, bound, weight := YMM(), YMM(), YMM(), YMM(), YMM()
		VMULPS(at(group, countAt), perRow, inertia)
		VMINPS(one, inertia, inertia)
		VMULPS(inertia, inertia, inertia)
		VFMADD213PS(rate, commonRate, inertia)
		VDIVPS(inertia, one, inertia)
		VMOVUPS(inertia, at(group, inertiaAt))
		VSQRTPS(at(group, bAt), root)
		VMOVUPS(root, at(group, rootAt))

		VPCMPEQD(at(features, 0), bias, isBias)
		VANDNPS(l1, isBias, bound)
		VSUBPS(bound, zero, weight)
		VMAXPS(at(group, aAt), weight, weight)
		VMINPS(bound, weight, weight)
		VSUBPS(at(group, aAt), weight, weight)
		VANDNPS(l2, isBias, bound)
		VADDPS(beta, root, root)
		VFMADD231PS(inertia, root, bound)
		VDIVPS(bound, weight, weight)
		VMOVUPS(weight, at(group, weightAt))
		VFMADD231PS(at(group, xAt), weight, score)
	}, features)
	Store(total(score), Return("score"))
}

func step() {
	begin("step", "(groups []Group, miss, times float32)")
	miss, times := spreadParam("miss"), spreadParam("times")
	eachGroup(func(group Register) {
		gradient, a, b := YMM(), YMM(), vector(at(group, bAt))
		VMULPS(at(group, xAt), miss, gradient)
		VMULPS(times, gradient, a)
		VFMADD231PS(a, gradient, b)
		VMOVUPS(b, at(group, bAt))
		VSQRTPS(b, b)
		VSUBPS(at(group, rootAt), b, b)
		VMULPS(at(group, inertiaAt), b, b)
		VFNMADD231PS(at(group, weightAt), b, a)
		VADDPS(at(group, aAt), a, a)
		VMOVUPS(a, at(group, aAt))
	})
}

func products() {
	begin("products", "(groups []Group) (a, b, x float32)")
	sums := []VecVirtual{zeros(), zeros(), zeros()}
	eachGroup(func(group Register) {
		x := vector(at(group, xAt))
		for i, offset := range []int{aAt, bAt, xAt} {
			VFMADD231PS(at(group, offset), x, sums[i])
		}
	})
	for i, sum := range sums {
		Store(total(sum), ReturnIndex(i))
	}
}

func add() {
	begin("add", "(groups []Group, a, b float32)")
	factors := []VecVirtual{spreadParam("a"), spreadParam("b")}
	eachGroup(func(group Register) {
		for i, offset := range []int{aAt, bAt} {
			sum := vector(at(group, offset))
			VFMADD231PS(at(group, xAt), factors[i], sum)
			VMOVUPS(sum, at(group, offset))
		}
	})
}
