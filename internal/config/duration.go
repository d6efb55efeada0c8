package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time as people write it: 45s, 20m, 1h30m or 7d. A bare number is minutes.
type Duration string

// Value returns the length of a duration that Load has checked, or 0 if it is unset.
func (d Duration) Value() time.Duration {
	length, _ := ParseDuration(string(d))
	return length
}

// ParseDuration reads a Duration.
func ParseDuration(text string) (time.Duration, error) {
	bad := fmt.Errorf("%q is not a length of time such as 45s, 20m, 1h30m or 7d", text)
	rest := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(rest, 64); err == nil {
		rest += "m"
	}
	var days time.Duration
	if count, after, ok := strings.Cut(rest, "d"); ok {
		const mostHours = 36500
		hours, err := time.ParseDuration(count + "h")
		if err != nil || hours < 0 || hours > mostHours*time.Hour || strings.ContainsAny(count, "hms") {
			return 0, bad
		}
		days, rest = 24*hours, "0s"+after
	}
	length, err := time.ParseDuration(rest)
	if err != nil || length < 0 || days+length < 0 {
		return 0, bad
	}
	return days + length, nil
}

// Milliseconds converts a number that a user gave to a duration. It is capped at a century, so that a huge number
// cannot overflow and become negative.
func Milliseconds(n int) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(int64(n), century)) * time.Millisecond
}
