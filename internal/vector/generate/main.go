// Command generate writes the AVX2 forms of package vector's loops.
package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const vectorBytes = 32

func main() {
	Package("github.com/urmia/urmia/internal/vector")
	for _, write := range []func(){load, store, prefetch, weigh, step, products, add, factorize, scores, indices} {
		write()
		VZEROUPPER()
		RET()
	}
	Generate()
}

func begin(name, signature string) {
	TEXT(name+"AVX2", NOSPLIT, "func"+signature)
	Pragma("noescape")
}

func base(slice string) Register     { return Load(Param(slice).Base(), GP64()) }
func length(slice string) Register   { return Load(Param(slice).Len(), GP64()) }
func at(r Register, offset int) Mem  { return Mem{Base: r, Disp: offset} }
func indexed(r, offset Register) Mem { return Mem{Base: r, Index: offset, Scale: 1} }

// inBytes loads a count of float32 values as one of bytes.
func inBytes(param string) Register {
	r := Load(Param(param), GP64())
	SHLQ(Imm(2), r)
	return r
}

func spread(from Op) VecVirtual {
	y := YMM()
	VBROADCASTSS(from, y)
	return y
}

func spreadParam(name string) VecVirtual {
	param, _ := Param(name).Resolve() // avo reports a wrong name
	return spread(param.Addr)
}

func spreadBits(bits uint32) VecVirtual {
	r, x := GP32(), XMM()
	MOVL(U32(bits), r)
	VMOVD(r, x)
	return spread(x)
}

func constant(value float32) VecVirtual { return spreadBits(math.Float32bits(value)) }

func zeros() VecVirtual {
	y := YMM()
	VXORPS(y, y, y)
	return y
}

func vector(from Mem) VecVirtual {
	y := YMM()
	VMOVUPS(from, y)
	return y
}

// halved adds a vector's upper half to its lower.
func halved(y VecVirtual) VecVirtual {
	x := XMM()
	VEXTRACTF128(Imm(1), y, x)
	VADDPS(y.AsX(), x, x)
	return x
}

// total has the sum of a vector in each of four lanes.
func total(y VecVirtual) VecVirtual {
	x, swapped := halved(y), XMM()
	for _, order := range []uint64{0b01_00_11_10, 0b10_11_00_01} {
		VPERMILPS(Imm(order), x, swapped)
		VADDPS(swapped, x, x)
	}
	return x
}

// repeat runs body until by has been taken from left often enough to use it up.
func repeat(name string, left Register, by int, body func()) {
	TESTQ(left, left)
	JLE(LabelRef(name + "Done"))
	Label(name)
	body()
	SUBQ(Imm(uint64(by)), left)
	JG(LabelRef(name))
	Label(name + "Done")
}

// rowAt returns the offset of the row whose number is in memory.
func rowAt(number Mem, stride Register) Register {
	offset := GP64()
	MOVL(number, offset.As32())
	IMULQ(stride, offset)
	return offset
}
