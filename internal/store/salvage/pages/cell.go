package pages

import (
	"encoding/binary"
	"math"
)

// The kinds of page in a tree. An index also holds the rows of a WITHOUT ROWID table.
const (
	indexInterior = 2
	tableInterior = 5
	indexLeaf     = 10
	tableLeaf     = 13
)

// Row is one record. Its values are nil, int64, float64, string or []byte.
type Row struct {
	HasID  bool // it is from a table with rowids
	ID     int64
	Values []any
}

// visitPage visits the rows on a page, and returns the pages below it.
func (f *File) visitPage(n uint32, visit func(Row)) (children []uint32, ok bool) {
	if f.seen[n] {
		return nil, false
	}
	page := f.read(n)
	if page == nil {
		return nil, false
	}
	head := page
	if n == 1 {
		head = page[headerBytes:]
	}
	kind, cells, pointers := head[0], int(binary.BigEndian.Uint16(head[3:])), head[8:]
	interior := kind == indexInterior || kind == tableInterior
	if interior {
		pointers = head[12:]
	}
	if !interior && kind != indexLeaf && kind != tableLeaf || 2*cells > len(pointers) {
		return nil, false
	}
	f.seen[n] = true

	for i := range cells {
		at := int(binary.BigEndian.Uint16(pointers[2*i:]))
		if at < len(page)-len(pointers)+2*cells || at+4 > len(page) {
			f.BadRows++
			continue
		}
		cell := page[at:]
		if interior {
			children, cell = append(children, binary.BigEndian.Uint32(cell)), cell[4:]
		}
		if kind == tableInterior {
			continue
		}
		if row, ok := f.readCell(cell, kind == tableLeaf); ok {
			visit(row)
		} else {
			f.BadRows++
		}
	}
	if interior {
		children = append(children, binary.BigEndian.Uint32(head[8:]))
	}
	return children, true
}

func (f *File) readCell(cell []byte, hasID bool) (row Row, ok bool) {
	size, cell := varint(cell)
	most := int64((f.pageSize-12)*64/255 - 23)
	if row.HasID = hasID; hasID {
		row.ID, cell = varint(cell)
		most = int64(f.pageSize - 35)
	}
	if size <= 0 {
		return row, false
	}
	payload := cell[:min(size, int64(len(cell)))]
	if size > most {
		least := int64((f.pageSize-12)*32/255 - 23)
		local := least + (size-least)%int64(f.pageSize-4)
		if local > most {
			local = least
		}
		if local+4 > int64(len(cell)) {
			return row, false
		}
		payload = f.overflow(cell[:local:local], binary.BigEndian.Uint32(cell[local:]), size)
	}
	if int64(len(payload)) < size {
		return row, false
	}
	row.Values, ok = decodeRecord(payload[:size])
	return row, ok
}

// overflow adds a chain of pages to payload, up to size or to the first that is missing.
func (f *File) overflow(payload []byte, next uint32, size int64) []byte {
	for int64(len(payload)) < size && !f.seen[next] {
		page := f.read(next)
		if page == nil || page[0] != 0 { // the page of a tree, since no file here has 2^24 pages
			break
		}
		f.seen[next] = true
		payload, next = append(payload, page[4:]...), binary.BigEndian.Uint32(page)
	}
	return payload
}

func decodeRecord(record []byte) (values []any, ok bool) {
	headerSize, rest := varint(record)
	start := int64(len(record) - len(rest))
	if headerSize <= start || headerSize > int64(len(record)) {
		return nil, false
	}
	types, body := record[start:headerSize], record[headerSize:]
	for len(types) > 0 {
		var serial int64
		if serial, types = varint(types); serial < 0 || serial == 10 || serial == 11 {
			return nil, false
		}
		size := (serial - 12) / 2
		if serial < 10 {
			size = []int64{0, 1, 2, 3, 4, 6, 8, 8, 0, 0}[serial]
		}
		if size > int64(len(body)) {
			return nil, false
		}
		values, body = append(values, decodeValue(serial, body[:size])), body[size:]
	}
	return values, len(body) == 0
}

func decodeValue(serial int64, data []byte) any {
	switch {
	case serial == 0:
		return nil
	case serial <= 6:
		n := int64(int8(data[0]))
		for _, b := range data[1:] {
			n = n<<8 | int64(b)
		}
		return n
	case serial == 7:
		return math.Float64frombits(binary.BigEndian.Uint64(data))
	case serial <= 9:
		return serial - 8
	case serial%2 == 0:
		return data
	default:
		return string(data)
	}
}

// varint reads SQLite's big-endian number of one to nine bytes. One that is cut off reads as -1.
func varint(data []byte) (n int64, rest []byte) {
	for i, b := range data {
		if i == 8 {
			return n<<8 | int64(b), data[9:]
		}
		if n = n<<7 | int64(b&0x7f); b < 0x80 {
			return n, data[i+1:]
		}
	}
	return -1, nil
}
