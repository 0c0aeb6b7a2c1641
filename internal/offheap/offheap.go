// Package offheap allocates the engine's large buffers outside Go's heap. They then take what the
// memory budget says and no more, cost nothing until they are touched, and can use huge pages.
// It also has the other ways in which the engine reuses memory.
package offheap

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Make returns n zero values of a type that holds no pointers. Like make, it panics if the system
// has no memory left. The caller must call Free.
func Make[T any](n int) []T {
	values, err := Allocate[T](n)
	if err != nil {
		panic(err)
	}
	return values
}

// Allocate is Make for a size that depends on the input. It returns an error in place of a panic.
func Allocate[T any](n int) ([]T, error) {
	if n == 0 {
		return nil, nil
	}
	size := n * int(unsafe.Sizeof(*new(T)))
	memory, err := mapMemory(size)
	if err != nil {
		return nil, fmt.Errorf("out of memory for %d bytes: %w", size, err)
	}
	preferHugePages(memory)
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n), nil
}

// Free gives back what Make returned, whatever its length is now.
func Free[T any](values []T) {
	if cap(values) > 0 {
		_ = unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), cap(values)*int(unsafe.Sizeof(values[0]))))
	}
}

// OnHeap is make for a type that holds no pointers, with huge pages if the values are many.
func OnHeap[T any](n int) []T {
	const hugePage = 2 << 20
	values := make([]T, n)
	if memory := View[byte](values); len(memory) >= hugePage {
		preferHugePages(memory) // Go aligns so large a block to pages
	}
	return values
}

// Grow returns values with n more that are zero. It moves them, and frees the old, when it must.
func Grow[T any](values []T, n int) []T {
	if len(values)+n <= cap(values) {
		return values[:len(values)+n]
	}
	defer Free(values)
	grown := Make[T](2 * (len(values) + n))
	return grown[:copy(grown, values)+n]
}

// View returns the same memory as another type, which holds no pointers.
func View[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(*new(From))/unsafe.Sizeof(*new(To)))
}

// Resized returns n values, whatever they are, in the memory of s if that is enough and else on the heap.
func Resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
