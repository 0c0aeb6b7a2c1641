package offheap

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// maxHeapSize is the largest Buffer on Go's heap.
	maxHeapSize = 1 << 20
	// maxReusedSize is the largest capacity that a Buffer keeps after Discard.
	maxReusedSize = 8 << 20
)

// A Buffer holds a line of any length. A large one is outside Go's heap, so growth leaves no garbage, its
// memory is returned at once, and a lack of memory is an error. The caller must call Free.
type Buffer struct {
	// Bytes may be resliced from its start, within its capacity.
	Bytes    []byte
	isMapped bool
}

// Grow makes room for size more bytes.
func (b *Buffer) Grow(size int) (err error) {
	needed := len(b.Bytes) + size
	if needed <= cap(b.Bytes) {
		return nil
	}
	if needed <= maxHeapSize {
		b.Bytes = slices.Grow(b.Bytes, size)
		return nil
	}
	var memory []byte
	capacity := max(needed, cap(b.Bytes)+cap(b.Bytes)/4)
	if b.isMapped {
		memory, err = remap(b.Bytes, capacity)
	} else {
		memory, err = mapCopy(b.Bytes, capacity)
	}
	if err != nil {
		return fmt.Errorf("out of memory for a line of at least %d bytes: %w", needed, err)
	}
	b.Bytes, b.isMapped = memory[:len(b.Bytes)], true
	return nil
}

// Append adds data to the end.
func (b *Buffer) Append(data []byte) error {
	if err := b.Grow(len(data)); err != nil {
		return err
	}
	b.Bytes = append(b.Bytes, data...)
	return nil
}

// Discard removes the first size bytes.
func (b *Buffer) Discard(size int) {
	rest := b.Bytes[size:]
	if cap(b.Bytes) <= maxReusedSize {
		b.Bytes = b.Bytes[:copy(b.Bytes, rest)]
		return
	}
	rest = slices.Clone(rest)
	b.Free()
	b.Bytes = rest
}

// Free returns the memory, and leaves the buffer empty.
func (b *Buffer) Free() {
	if b.isMapped {
		Free(b.Bytes)
	}
	*b = Buffer{}
}

func mapMemory(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}

func mapCopy(data []byte, size int) ([]byte, error) {
	memory, err := mapMemory(size)
	copy(memory, data)
	return memory, err
}
