package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// indices finds five features by their colons, and not each by the one before, so the processor works
// on them at once. Five of the longest fit in two vectors.
func indices() {
	const atOnce, slack = 5, 2*vectorBytes + 16
	begin("indices", "(keys []uint64, text []byte, least uint64) (count, length int)")
	key, next, least := base("keys"), base("text"), Load(Param("least"), GP64())
	lastKey, lastText := length("keys"), length("text")
	LEAQ(Mem{Base: key, Index: lastKey, Scale: 8, Disp: -8 * atOnce}, lastKey)
	LEAQ(Mem{Base: next, Index: lastText, Scale: 1, Disp: -slack}, lastText)
	colon, zeroDigits, nine := spreadBits(':'*0x01010101), spreadBits('0'*0x01010101).AsX(), spreadBits(9*0x01010101).AsX()
	tens, hundreds, myriads := spreadBits(0x010A010A).AsX(), spreadBits(0x00010064).AsX(), spreadBits(0x00012710).AsX()
	done := LabelRef("done")

	Label("window")
	CMPQ(key, lastKey)
	JG(done)
	CMPQ(next, lastText)
	JG(done)
	window, masks := GP64(), []GPVirtual{GP64(), GP64()}
	MOVQ(next, window)
	for half, mask := range masks {
		equal := YMM()
		VPCMPEQB(at(window, half*vectorBytes), colon, equal)
		VPMOVMSKB(equal, mask.As32())
	}
	SHLQ(Imm(32), masks[1])
	ORQ(masks[1], masks[0])
	for range atOnce {
		end, shift, after, index, digits, excess := GP64(), GP64(), GP32(), GP64(), XMM(), XMM()
		TZCNTQ(masks[0], end)
		BLSRQ(masks[0], masks[0])
		ADDQ(window, end)
		LEAQ(at(next, 9), shift)
		SUBQ(end, shift) // how many digits short of eight
		CMPQ(shift, Imm(7))
		JHI(done)
		CMPB(at(next, 0), Imm(' '))
		JNE(done)
		MOVWLZX(at(end, 1), after)
		spaced := GP32()
		MOVL(U32('1'|' '<<8), spaced)
		CMPL(after, U32('1'|'\n'<<8))
		CMOVLEQ(spaced, after)
		CMPL(after, spaced)
		JNE(done)

		SHLQ(Imm(3), shift)
		VMOVQ(shift, excess)
		VPXOR(at(next, 1), zeroDigits, digits)
		VPSLLQ(excess, digits, digits)
		VPSUBUSB(nine, digits, excess)
		VMOVQ(excess, index)
		TESTQ(index, index)
		JNE(done)
		VPMADDUBSW(tens, digits, digits)
		VPMADDWD(hundreds, digits, digits)
		VPACKUSDW(digits, digits, digits)
		VPMADDWD(myriads, digits, digits)
		VMOVD(digits, index.As32())
		CMPQ(index, least)
		JCS(done)
		MOVQ(index, at(key, 0))
		ADDQ(Imm(8), key)
		LEAQ(at(index, 1), least)
		LEAQ(at(end, 2), next)
	}
	JMP(LabelRef("window"))

	Label("done")
	SUBQ(base("keys"), key)
	SHRQ(Imm(3), key)
	SUBQ(base("text"), next)
	Store(key, Return("count"))
	Store(next, Return("length"))
}
