package vector

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 {
		Load, Weigh, Step, Products, Add, Store = loadAVX2, weighAVX2, stepAVX2, productsAVX2, addAVX2, storeAVX2
		Factorize, Scores, Prefetch, Indices = factorizeAVX2, scoresAVX2, prefetchAVX2, indicesAVX2
	}
}
