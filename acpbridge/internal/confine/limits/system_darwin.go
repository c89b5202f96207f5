package limits

import (
	"errors"
	"syscall"
)

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }

// These serve bubblewrap's sandboxes, of which macOS has none.

func setRlimits(int, int64, int64) error { return errors.ErrUnsupported }

func machineIsWithin(Config) bool { return false }

func machineTmpfsBytes() int64 { return 0 }

func tmpfsBytes([]string) int64 { return 0 }

func inMemory(string) bool { return false }

// Filter is for Linux.
func Filter(bool) ([]byte, error) { return nil, errors.ErrUnsupported }
