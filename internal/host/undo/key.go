package undo

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"chela/internal/base/atomicfile"
)

// loadKey returns the cipher for contents. A workspace's files may hold credentials, which a search of the state
// folder or a stray copy of the database must not reveal. The key lies beside the database, so it is no defence
// against someone who can read both.
func (s *Store) loadKey() (cipher.AEAD, error) {
	const keyBytes = 32
	key, err := os.ReadFile(s.path("undo.key"))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(key) != keyBytes {
		key = make([]byte, keyBytes)
		_, _ = rand.Read(key) // never fails
		// Whatever was stored under a lost key cannot be read again.
		if err = s.discard(); err == nil {
			err = atomicfile.WritePrivate(s.path("undo.key"), key)
		}
	}
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
