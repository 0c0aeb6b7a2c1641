package disk

// DropBehind does nothing: runners are for Linux.
func DropBehind(uintptr, int64, int64) {}
