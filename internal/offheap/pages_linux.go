package offheap

import "golang.org/x/sys/unix"

func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) } // small pages work too

// remap moves mapped memory to a mapping of size bytes, without a copy.
func remap(memory []byte, size int) ([]byte, error) {
	return unix.Mremap(memory[:cap(memory)], size, unix.MREMAP_MAYMOVE)
}
