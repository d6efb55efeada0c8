package secret

import (
	"crypto/sha256"
	"crypto/subtle"
)

// Equal reports whether two secrets are equal. It compares digests in constant time, so that its timing reveals
// neither their content nor their length.
func Equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
