package config

import "time"

// Milliseconds converts a number that a user gave to a duration. It is capped at a century, so that a huge number
// cannot overflow and become negative.
func Milliseconds(n int) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(int64(n), century)) * time.Millisecond
}
