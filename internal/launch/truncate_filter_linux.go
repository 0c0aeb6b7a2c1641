package launch

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The offsets of the fields of struct seccomp_data. An argument has 8 bytes, the low half first.
const (
	offsetSyscall   = 0
	offsetArch      = 4
	offsetArguments = 16
)

// x32SyscallBit marks the system calls of the x32 ABI, which shares amd64's architecture number.
const x32SyscallBit = 0x40000000

// installTruncateFilter denies the truncations that Landlock does not check below ABI 3: truncate(2),
// and opening with O_TRUNC but without write access. Opening for writing, which ftruncate(2) needs,
// is checked. The filter applies to the calling thread, which starts all tasks.
func installTruncateFilter() error {
	if auditArch == 0 {
		return fmt.Errorf("this architecture needs Landlock ABI %d", abiTruncate)
	}
	program := []unix.SockFilter{
		loadWord(offsetArch),
		jump(unix.BPF_JEQ, auditArch, 1, 0),
		returnError(unix.ENOSYS), // other architectures number their system calls differently
		loadWord(offsetSyscall),
		jump(unix.BPF_JGE, x32SyscallBit, 0, 1),
		returnError(unix.ENOSYS),
		jump(unix.BPF_JEQ, unix.SYS_TRUNCATE, 0, 1),
		returnError(unix.EACCES),
	}
	// These take their flags from memory, which a filter cannot read. Callers fall back on ENOSYS.
	for _, number := range []uint32{unix.SYS_OPENAT2, unix.SYS_IO_URING_SETUP} {
		program = append(program, jump(unix.BPF_JEQ, number, 0, 1), returnError(unix.ENOSYS))
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	for number, flagsIndex := range openFlagsIndexes {
		checkFlags := []unix.SockFilter{
			loadWord(offsetArguments + 8*flagsIndex),
			{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: unix.O_TRUNC | unix.O_ACCMODE},
			jump(unix.BPF_JEQ, unix.O_TRUNC|unix.O_RDONLY, 1, 0),
			jump(unix.BPF_JEQ, unix.O_TRUNC|unix.O_ACCMODE, 0, 1), // this mode neither reads nor writes
			returnError(unix.EACCES),
			allow,
		}
		program = append(program, jump(unix.BPF_JEQ, number, 0, uint8(len(checkFlags))))
		program = append(program, checkFlags...)
	}
	program = append(program, allow)
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return fmt.Errorf("install the seccomp filter that Landlock below ABI %d needs: %w", abiTruncate, errno)
	}
	return nil
}

func loadWord(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(comparison uint16, value uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: skipIfTrue, Jf: skipIfFalse}
}

func returnError(errno unix.Errno) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}
