package offheap

func preferHugePages([]byte) {}

// remap moves mapped memory to a mapping of size bytes.
func remap(memory []byte, size int) ([]byte, error) {
	moved, err := mapCopy(memory, size)
	if err == nil {
		Free(memory)
	}
	return moved, err
}
