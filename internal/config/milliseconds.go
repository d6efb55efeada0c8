package config

import "time"

// Milliseconds converts a number that a user gave. It stops at a century, so that a huge one cannot
// overflow into the past.
func Milliseconds(n int) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(int64(n), century)) * time.Millisecond
}
