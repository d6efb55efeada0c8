package undo

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
)

const partBytes = 1 << 20

var (
	errChanged = errors.New("it changed in the meantime")
	errDamaged = errors.New("its copy is missing or damaged")
)

// readContent calls use with the content of the file or link that s describes, and brings s up to date.
func (t *tx) readContent(path string, s *state, use func(*io.SectionReader) error) error {
	dir, name, err := t.folders.parentOf(path)
	if err != nil {
		return err
	}
	if s.kind == kindLink {
		target, err := dir.Readlink(name)
		if err != nil {
			return err
		}
		s.recent = s.isRecent(time.Now())
		return use(io.NewSectionReader(strings.NewReader(target), 0, int64(len(target))))
	}
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // in case it has just been replaced by a pipe
	if err != nil {
		return err
	}
	defer file.Close()
	now, err := fstat(file)
	if err != nil {
		return err
	} else if now.kind != kindFile || now.inode != s.inode || now.size > s.size+partBytes {
		return errChanged
	}
	*s = now
	s.recent = s.isRecent(time.Now())
	return use(io.NewSectionReader(file, 0, s.size))
}

// eachPart calls use for each part of a content, at least once, and returns the content's hash.
func (t *tx) eachPart(content *io.SectionReader, use func(part int64, data []byte)) (digest, error) {
	if t.buffer == nil {
		t.buffer = make([]byte, partBytes)
	}
	hash := sha256.New()
	for at := int64(0); at == 0 || at < content.Size(); at += partBytes {
		data := t.buffer[:min(partBytes, content.Size()-at)]
		if n, err := content.ReadAt(data, at); n < len(data) {
			return digest{}, err
		}
		hash.Write(data)
		use(at/partBytes, data)
	}
	return digest(hash.Sum(nil)), nil
}

// hashContent sets the hash of s without keeping a copy.
func (t *tx) hashContent(path string, s *state) error {
	return t.readContent(path, s, func(content *io.SectionReader) (err error) {
		s.hash, err = t.eachPart(content, func(int64, []byte) {})
		return err
	})
}

// saveContent copies a file or a link into the store, and sets the hash of s if that succeeds. It returns roughly how
// many bytes the store has grown by.
func (t *tx) saveContent(path string, s *state) (grown int64, err error) {
	const rowBytes = 128
	err = t.readContent(path, s, func(content *io.SectionReader) error {
		var last []byte
		hash, err := t.eachPart(content, func(_ int64, data []byte) { last = data })
		insert := func(part int64, data []byte) {
			grown += t.exec(`INSERT OR IGNORE INTO contents VALUES (?, ?, ?)`, hash[:], part, t.key.Seal(nil, nil, data, nil)) * int64(len(data)+rowBytes)
		}
		switch {
		case err != nil:
			return err
		case content.Size() <= partBytes:
			insert(0, last)
		case !t.hasContent(hash):
			if again, err := t.eachPart(content, insert); err != nil || again != hash {
				t.exec(`DELETE FROM contents WHERE hash = ?`, hash[:])
				return errChanged
			}
		}
		s.hash = hash
		return nil
	})
	return grown, err
}

func (t *tx) hasContent(hash digest) bool {
	return t.number(`SELECT 1 FROM contents WHERE hash = ? AND part = 0`, hash[:]) == 1
}

// copyContent writes a stored content to w. If it fails, what it wrote must not be used.
func (t *tx) copyContent(w io.Writer, want digest) (err error) {
	var data []byte
	hash := sha256.New()
	t.each(`SELECT data FROM contents WHERE hash = ? ORDER BY part`, []any{want[:]}, []any{&data}, func() {
		plain, unreadable := t.key.Open(nil, nil, data, nil)
		if unreadable != nil {
			err = errDamaged
		}
		if hash.Write(plain); err == nil {
			_, err = w.Write(plain)
		}
	})
	if err == nil && digest(hash.Sum(nil)) != want {
		return errDamaged
	}
	return err
}

func (t *tx) loadContent(hash digest) ([]byte, error) {
	var content bytes.Buffer
	err := t.copyContent(&content, hash)
	return content.Bytes(), err
}
