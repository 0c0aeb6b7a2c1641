package inplace

import "syscall"

func statusChangeTime(stat *syscall.Stat_t) syscall.Timespec { return stat.Ctimespec }
