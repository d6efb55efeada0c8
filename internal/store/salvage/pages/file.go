// Package pages reads rows straight from the pages of a SQLite file, which SQLite itself will not
// do once the header, the schema or a page above them is damaged. It trusts no byte of the file.
//
// The layout is described at https://www.sqlite.org/fileformat.html.
package pages

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"
)

const (
	magic           = "SQLite format 3\x00"
	headerBytes     = 100
	defaultPageSize = 4096

	logHeaderBytes   = 32
	frameHeaderBytes = 24
	logMagic         = 0x377f0682 // plus one if its checksums are big-endian
)

// File is a database as of the last commit in its write-ahead log. Each page is read only once.
type File struct {
	// Version is the file's user_version, or 0 if its header is gone.
	Version int
	// LogBroken says that the log has commits after a damaged frame, where SQLite stops reading.
	LogBroken bool
	// BadPages and BadRows count the pages and rows that Walk and Strays found but could not read.
	BadPages, BadRows int

	db, log  *io.SectionReader
	pageSize int
	frames   map[uint32]int64 // where the log has a newer copy of a page
	seen     map[uint32]bool
	freeList uint32
}

// Open reads the headers of a database and of its log. Either may be empty.
func Open(db, log *io.SectionReader) *File {
	f := &File{db: db, log: log, pageSize: defaultPageSize, frames: map[uint32]int64{}, seen: map[uint32]bool{}}
	header := make([]byte, headerBytes)
	if _, err := db.ReadAt(header, 0); err == nil && string(header[:len(magic)]) == magic {
		f.setPageSize(int(binary.BigEndian.Uint16(header[16:])))
	}
	f.readLog()
	if first := f.read(1); first != nil && string(first[:len(magic)]) == magic {
		f.freeList, f.Version = binary.BigEndian.Uint32(first[32:]), int(binary.BigEndian.Uint32(first[60:]))
	}
	return f
}

func (f *File) setPageSize(size int) {
	if size == 1 {
		size = 1 << 16
	}
	if size >= 512 && size <= 1<<16 && size&(size-1) == 0 {
		f.pageSize = size
	}
}

// readLog finds the committed frames. Unlike SQLite, it goes on past one that is damaged.
func (f *File) readLog() {
	header := make([]byte, logHeaderBytes)
	if _, err := f.log.ReadAt(header, 0); err != nil || binary.BigEndian.Uint32(header)&^1 != logMagic {
		return
	}
	var order binary.ByteOrder = binary.LittleEndian
	if header[3]&1 == 1 {
		order = binary.BigEndian
	}
	f.setPageSize(int(binary.BigEndian.Uint32(header[8:])))
	salt, sum := string(header[16:24]), storedSum(header[24:])
	frame, uncommitted := make([]byte, frameHeaderBytes+f.pageSize), map[uint32]int64{}
	skipped := false
	for at := int64(logHeaderBytes); at+int64(len(frame)) <= f.log.Size(); at += int64(len(frame)) {
		_, err := f.log.ReadAt(frame, at)
		computed := checksum(order, checksum(order, sum, frame[:8]), frame[frameHeaderBytes:])
		if sum = storedSum(frame[16:]); err != nil || computed != sum || string(frame[8:16]) != salt {
			skipped = true
			continue
		}
		uncommitted[binary.BigEndian.Uint32(frame)] = at + frameHeaderBytes
		if commits := binary.BigEndian.Uint32(frame[4:]) != 0; commits {
			maps.Copy(f.frames, uncommitted)
			clear(uncommitted)
			f.LogBroken = skipped
		}
	}
}

func storedSum(b []byte) [2]uint32 {
	return [2]uint32{binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:])}
}

func checksum(order binary.ByteOrder, sum [2]uint32, data []byte) [2]uint32 {
	for ; len(data) >= 8; data = data[8:] {
		sum[0] += order.Uint32(data) + sum[1]
		sum[1] += order.Uint32(data[4:]) + sum[0]
	}
	return sum
}

// read returns a page, or nil if the file does not have all of it.
func (f *File) read(n uint32) []byte {
	from, at := f.db, (int64(n)-1)*int64(f.pageSize)
	if offset, newer := f.frames[n]; newer {
		from, at = f.log, offset
	}
	page := make([]byte, f.pageSize)
	if _, err := from.ReadAt(page, at); err != nil {
		return nil
	}
	return page
}

// Walk visits the rows of the tree at root, and reports whether it could read them all.
func (f *File) Walk(root uint32, visit func(Row)) (whole bool) {
	before := f.BadPages + f.BadRows
	for todo := []uint32{root}; len(todo) > 0; {
		n := todo[len(todo)-1]
		children, ok := f.visitPage(n, visit)
		if !ok {
			f.BadPages++
		}
		slices.Reverse(children)
		todo = append(todo[:len(todo)-1], children...)
	}
	return f.BadPages+f.BadRows == before
}

// Strays visits the rows of the pages that no walk has reached and that are not known to be free.
func (f *File) Strays(visit func(Row)) {
	f.skipFree()
	last := uint32(min(f.db.Size()/int64(f.pageSize), 1<<31))
	for n := uint32(1); n <= last; n++ {
		f.visitPage(n, visit)
	}
	for _, n := range slices.Sorted(maps.Keys(f.frames)) {
		f.visitPage(n, visit)
	}
}

// skipFree marks the free pages as seen, so that deleted rows are not brought back.
func (f *File) skipFree() {
	for trunk := f.freeList; trunk != 0 && !f.seen[trunk]; {
		page := f.read(trunk)
		if page == nil {
			return
		}
		count := int64(binary.BigEndian.Uint32(page[4:]))
		if 8+4*count > int64(len(page)) {
			return
		}
		for i := range count {
			f.seen[binary.BigEndian.Uint32(page[8+4*i:])] = true
		}
		f.seen[trunk], trunk = true, binary.BigEndian.Uint32(page)
	}
}
