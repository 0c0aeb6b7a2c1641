package launch

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// openFlagsIndexes has, for each system call that opens a path, the index of its flags argument.
var openFlagsIndexes = map[uint32]uint32{unix.SYS_OPENAT: 2}
