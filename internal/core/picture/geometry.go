package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/draw"
)

// shrink scales img down to fit a square by averaging the source pixels under each new pixel. It works one row at
// a time, because the scalers in x/image/draw need 32 bytes for each pixel of an intermediate copy.
func shrink(img image.Image, side int) *image.RGBA {
	from := img.Bounds()
	long := max(from.Dx(), from.Dy(), side)
	scale := func(n, by, over int) int { return int(int64(n) * int64(by) / int64(over)) }
	width, height := max(scale(from.Dx(), side, long), 1), max(scale(from.Dy(), side, long), 1)
	out := image.NewRGBA(image.Rect(0, 0, width, height))
	row := image.NewRGBA(image.Rect(0, 0, from.Dx(), 1))
	sums := make([]int, 4*width)
	edges := make([]int, width+1)
	for x := range edges {
		edges[x] = scale(x, from.Dx(), width)
	}
	for y := range height {
		top, bottom := scale(y, from.Dy(), height), scale(y+1, from.Dy(), height)
		clear(sums)
		for line := top; line < bottom; line++ {
			draw.Draw(row, row.Rect, img, from.Min.Add(image.Pt(0, line)), draw.Src)
			for x := range width {
				for i, v := range row.Pix[4*edges[x] : 4*edges[x+1]] {
					sums[4*x+i&3] += int(v)
				}
			}
		}
		for i, sum := range sums {
			out.Pix[y*out.Stride+i] = uint8(sum / ((bottom - top) * (edges[i/4+1] - edges[i/4])))
		}
	}
	return out
}

// applyOrientation rotates and flips img as its Exif orientation says, because re-encoding drops the Exif data.
func applyOrientation(img *image.RGBA, orientation int) *image.RGBA {
	if orientation == 1 {
		return img
	}
	width, height := img.Rect.Dx(), img.Rect.Dy()
	if orientation >= 5 {
		width, height = height, width
	}
	out := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			fromX, fromY := x, y
			if orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7 {
				fromX = width - 1 - x
			}
			if orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8 {
				fromY = height - 1 - y
			}
			if orientation >= 5 {
				fromX, fromY = fromY, fromX
			}
			out.SetRGBA(x, y, img.RGBAAt(fromX, fromY))
		}
	}
	return out
}

// readOrientation returns a JPEG's Exif orientation, from 1 (upright) to 8.
func readOrientation(data []byte) int {
	const app1, startOfScan = 0xe1, 0xda
	if MediaType(data) != "image/jpeg" {
		return 1
	}
	for data = data[2:]; len(data) >= 4 && data[0] == 0xff && data[1] != startOfScan; {
		end := 2 + int(binary.BigEndian.Uint16(data[2:]))
		if end < 4 || end > len(data) {
			break
		}
		if tiff, ok := bytes.CutPrefix(data[4:end], []byte("Exif\x00\x00")); ok && data[1] == app1 && len(tiff) >= 8 {
			return tiffOrientation(tiff)
		}
		data = data[end:]
	}
	return 1
}

func tiffOrientation(tiff []byte) int {
	const tag, entrySize = 0x0112, 12
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int64(order.Uint32(tiff[4:]))
	if start+2 > int64(len(tiff)) {
		return 1
	}
	entries := tiff[start+2:]
	for n := order.Uint16(tiff[start:]); n > 0 && len(entries) >= entrySize; n, entries = n-1, entries[entrySize:] {
		if orientation := int(order.Uint16(entries[8:])); order.Uint16(entries) == tag && orientation >= 1 && orientation <= 8 {
			return orientation
		}
	}
	return 1
}
