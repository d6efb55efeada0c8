package picture

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"chela/internal/base/isolate"
	"chela/internal/testkit/check"
)

// flag is red in its top left quarter and black elsewhere.
func flag(width, height int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(img, img.Rect, image.Black, image.Point{}, draw.Src)
	draw.Draw(img, image.Rect(0, 0, width/2, height/2), image.NewUniform(color.RGBA{R: 255, A: 255}), image.Point{}, draw.Src)
	return img
}

func saved(t testing.TB, img image.Image, format string) []byte {
	var out bytes.Buffer
	var err error
	switch format {
	case "png":
		err = (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&out, img)
	case "gif":
		err = gif.Encode(&out, img, nil)
	default:
		err = jpeg.Encode(&out, img, nil)
	}
	check.Must(t, err)
	return out.Bytes()
}

func prepared(t *testing.T, data []byte) image.Image {
	t.Helper()
	block, err := Convert(t.Context(), data)
	check.Must(t, err)
	raw, _ := base64.StdEncoding.DecodeString(block.Data)
	img, format, err := image.Decode(bytes.NewReader(raw))
	if err != nil || block.MimeType != "image/"+format || len(block.Data) > 2<<20 {
		t.Fatalf("%s holds %d bytes of %s: %v", block.MimeType, len(block.Data), format, err)
	}
	return img
}

func red(img image.Image, at image.Point) bool {
	r, _, _, _ := img.At(at.X, at.Y).RGBA()
	return r > 0xc000
}

func TestLargeImagesAreShrunk(t *testing.T) {
	for _, format := range []string{"png", "jpeg", "gif"} {
		img := prepared(t, saved(t, flag(9000, 36), format))
		if img.Bounds().Max != image.Pt(2000, 8) || !red(img, image.Pt(900, 1)) || red(img, image.Pt(1100, 1)) {
			t.Errorf("%s: %v", format, img.Bounds())
		}
	}
	noise := image.NewNRGBA(image.Rect(0, 0, 1250, 1250)) // 6 MB
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	if size := prepared(t, saved(t, noise, "png")).Bounds().Dx(); size < 900 {
		t.Errorf("shrunk to %d", size)
	}
}

func TestSmallImages(t *testing.T) {
	data := saved(t, flag(8, 8), "png")
	if block, err := Convert(t.Context(), data); err != nil || block.Data != base64.StdEncoding.EncodeToString(data) {
		t.Errorf("a small PNG was changed: %v", err)
	}
	webp, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	if size := prepared(t, webp).Bounds().Max; size != image.Pt(1, 1) {
		t.Errorf("WebP: %v", size)
	}
}

func turned(t testing.TB, turn byte) []byte {
	data := saved(t, flag(64, 32), "jpeg")
	exif := "\xff\xe1\x00\x1eExif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(turn) + "\x00\x00"
	return slices.Concat(data[:2], []byte(exif), data[2:])
}

func TestPhotosAreTurnedUpright(t *testing.T) {
	for turn, corner := range map[byte]image.Point{1: {4, 4}, 2: {60, 4}, 3: {60, 28}, 4: {4, 28}, 5: {4, 4}, 6: {28, 4}, 7: {28, 60}, 8: {4, 60}} {
		if img := prepared(t, turned(t, turn)); !red(img, corner) || (img.Bounds().Dx() == 32) != (turn >= 5) {
			t.Errorf("orientation %d: %v", turn, img.Bounds())
		}
	}
}

func TestBadImagesAreRefused(t *testing.T) {
	for want, data := range map[string][]byte{
		"not a PNG":     []byte("<svg/>"),
		"damaged":       saved(t, flag(50, 50), "png")[:200],
		"65535 x 65535": []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"),
	} {
		_, err := Convert(t.Context(), data)
		check.ErrorContains(t, err, want)
	}
}

// manyScans is a progressive JPEG in which every scan, of twelve bytes, has the decoder visit each block.
func manyScans(scans int) []byte {
	start := "\xff\xd8\xff\xdb\x00\x43\x00" + strings.Repeat("\x01", 64) +
		"\xff\xc2\x00\x0b\x08\x03\xe8\x03\xe8\x01\x01\x11\x00" + // 1000 x 1000, grey
		"\xff\xc4\x00\x14\x10\x01" + strings.Repeat("\x00", 15) + "\xe0" // one code: the next 16,384 blocks are empty
	scan := "\xff\xda\x00\x08\x01\x01\x00\x01\x3f\x00\x00\x00"
	return []byte(start + strings.Repeat(scan, scans) + "\xff\xd9")
}

func TestACostlyImageIsGivenUp(t *testing.T) {
	if size := prepared(t, manyScans(2)).Bounds().Dx(); size != 1000 {
		t.Fatalf("with two scans it is %d pixels wide", size)
	}
	_, err := Convert(t.Context(), manyScans(1_000_000))
	check.ErrorIs(t, err, isolate.ErrLimit)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	_, err = Convert(stopped, manyScans(2))
	check.ErrorIs(t, err, context.Canceled, "after the run had ended")
}

func FuzzOrientation(f *testing.F) {
	f.Add(turned(f, 6)[:60])
	f.Fuzz(func(t *testing.T, data []byte) {
		if turn := readOrientation(data); turn < 1 || turn > 8 {
			t.Error(turn)
		}
	})
}

func BenchmarkConvertPhoto(b *testing.B) {
	data := saved(b, flag(4000, 3000), "jpeg")
	for b.Loop() {
		if _, err := Convert(b.Context(), data); err != nil {
			b.Fatal(err)
		}
	}
}
