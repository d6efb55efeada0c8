package secret

import (
	"crypto/sha256"
	"crypto/subtle"
)

// Equal compares digests, so that the time taken tells neither content nor length.
func Equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
