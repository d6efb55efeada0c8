package undo

import (
	"crypto/sha256"
	"encoding/binary"
	"io/fs"
	"strings"
	"time"
)

// kind says what is at a path.
type kind uint8

const (
	kindAbsent kind = iota
	kindFile
	kindFolder
	kindLink
	kindOther  // a pipe, a socket or a device
	kindHidden // something that the agent may not see
	// These kinds describe a folder whose contents are not recorded, and say why.
	kindVersionControl
	kindDependencies
	kindUnreadable
)

// digest is the SHA-256 of a file's content or of a link's target.
type digest [sha256.Size]byte

// stamp is the metadata that changes whenever a file's content does. Times are in nanoseconds.
type stamp struct {
	size, modified, changed int64
	inode                   uint64
}

// state is what was at a path at one moment.
type state struct {
	stamp
	hash     digest // zero if the store has no copy
	mode     fs.FileMode
	uid, gid uint32
	kind     kind
	// recent is set if the file had only just changed, so that a further write could leave the same stamp.
	recent bool
	// linked is set for a file with several hard links. It is not stored.
	linked bool
}

func (s state) hasContent() bool { return s.kind == kindFile || s.kind == kindLink }
func (s state) hasCopy() bool    { return s.hash != digest{} }

// known reports whether the state is one that can be compared and restored.
func (s state) known() bool { return s.kind <= kindLink }

// identity is the part of a stamp that survives a rename and a change of mode.
func (s state) identity() stamp { return stamp{size: s.size, modified: s.modified, inode: s.inode} }

func (s state) sameContent(other state) bool {
	switch {
	case s.kind != other.kind:
		return false
	case !s.hasContent():
		return true
	case s.hasCopy() && other.hasCopy():
		return s.hash == other.hash
	}
	return s.identity() == other.identity()
}

func (s state) same(other state) bool { return s.sameContent(other) && s.mode == other.mode }

// isRecent reports whether a stamp is within one tick of the file system's clock from now.
func (s stamp) isRecent(now time.Time) bool {
	tick := 20 * time.Millisecond
	if s.changed%int64(10*time.Millisecond) == 0 { // a file system with a coarse clock
		tick = 2 * time.Second
	}
	return time.Duration(now.UnixNano()-s.changed).Abs() < tick
}

const stateBytes = 4*8 + 3*4 + 2 + sha256.Size

func (s state) appendTo(b []byte) []byte {
	for _, n := range [...]uint64{uint64(s.size), uint64(s.modified), uint64(s.changed), s.inode} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	for _, n := range [...]uint32{uint32(s.mode), s.uid, s.gid} {
		b = binary.LittleEndian.AppendUint32(b, n)
	}
	var recent byte
	if s.recent {
		recent = 1
	}
	return append(append(b, byte(s.kind), recent), s.hash[:]...)
}

// decodeState reads the state at the start of text. A text that is too short gives an unknown state.
func decodeState(text string) (s state) {
	var b [stateBytes]byte
	if copy(b[:], text) < stateBytes {
		return state{kind: kindOther}
	}
	order := binary.LittleEndian
	s.stamp = stamp{int64(order.Uint64(b[0:])), int64(order.Uint64(b[8:])), int64(order.Uint64(b[16:])), order.Uint64(b[24:])}
	s.mode, s.uid, s.gid = fs.FileMode(order.Uint32(b[32:])), order.Uint32(b[36:]), order.Uint32(b[40:])
	s.kind, s.recent, s.hash = kind(b[44]), b[45] != 0, digest(b[46:])
	return s
}

// entry is one name in a folder.
type entry struct {
	name string
	state
}

// listing is a folder as the store keeps it: the folder's own state, and then each entry's name, a NUL and its state,
// in the order of the names. It stays encoded in memory, where it holds no pointers for the garbage collector to follow.
type listing string

func encodeListing(self state, entries []entry) listing {
	b := self.appendTo(make([]byte, 0, (len(entries)+1)*(stateBytes+20)))
	for _, e := range entries {
		b = e.appendTo(append(append(b, e.name...), 0))
	}
	return listing(b)
}

func (l listing) self() state { return decodeState(string(l)) }

// entries appends the folder's entries to a list. It stops at anything that is not a well-formed entry.
func (l listing) entries(list []entry) []entry {
	for rest := string(l[min(stateBytes, len(l)):]); ; {
		name, after, _ := strings.Cut(rest, "\x00")
		if len(after) < stateBytes || name == "" || name == "." || name == ".." || strings.IndexByte(name, '/') >= 0 {
			return list
		}
		list, rest = append(list, entry{name, decodeState(after)}), after[stateBytes:]
	}
}
