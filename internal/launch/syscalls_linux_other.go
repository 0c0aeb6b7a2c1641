//go:build linux && !amd64 && !arm64

package launch

// auditArch is 0 because there is no seccomp filter for this architecture.
const auditArch = 0

var openFlagsIndexes map[uint32]uint32
