package gateway

import "math"

// fileLimit is how many files and sockets the process may have open. Windows sets no small limit.
func fileLimit() uint64 { return math.MaxUint64 }
