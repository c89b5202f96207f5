package limits

import "errors"

// These serve bubblewrap's sandboxes, of which macOS has none.

func setRlimits(int, int64, int64) error { return errors.ErrUnsupported }

func tmpfsBytes([]string) int64 { return 0 }

func inMemory(string) bool { return false }

// Filter is for Linux.
func Filter(bool) ([]byte, error) { return nil, errors.ErrUnsupported }
