// Package picture turns an image file into a block that every provider accepts.
package picture

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers the format with package image
	"image/jpeg"
	"image/png"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	_ "golang.org/x/image/webp" // registers the format with package image

	"chela/internal/base/isolate"
	"chela/internal/core/llm"
)

// MaxFileBytes is the size of the largest file that Convert takes.
const MaxFileBytes = 50 << 20

const (
	maxSide   = 2000
	maxBytes  = 3 << 19     // 2 MiB as base64, so that a conversation can hold several
	maxPixels = 100_000_000 // above a phone's photo or a 9000 px square

	ordinaryPixels = 25_000_000 // above what a phone saves by default
)

// MediaType names the format of a file from its first bytes, or returns "" if Convert cannot read it.
func MediaType(data []byte) string {
	switch media := http.DetectContentType(data); media {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return media
	}
	return ""
}

// Named reports whether a file's name says that it is in one of those formats.
func Named(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(path.Ext(name)))
}

// Convert checks an image and, where needed, shrinks it and turns it upright. It decodes the pixels
// in a child process, which ends with ctx.
func Convert(ctx context.Context, data []byte) (llm.Block, error) {
	pixels, err := countPixels(data)
	if err != nil {
		return llm.Block{}, err
	}
	queue, limits := ordinaryQueue, isolate.Limits{CPU: 5*time.Second + time.Duration(pixels)*400*time.Nanosecond, Memory: 512 << 20, Output: maxBytes}
	if pixels > ordinaryPixels {
		queue, limits.Memory = largeQueue, 1<<30
	}
	data, err = job.Run(ctx, queue, limits, data)
	if errors.Is(err, isolate.ErrLimit) {
		err = fmt.Errorf("%w; shrink it, or save it again as a plain PNG or JPEG", err)
	}
	if err != nil {
		return llm.Block{}, err
	}
	return llm.Block{Type: llm.ImageBlock, MimeType: MediaType(data), Data: base64.StdEncoding.EncodeToString(data)}, nil
}

var (
	job = isolate.Job{Name: "chela-convert-picture", Convert: normalize}
	// Large pictures have their own queue, so that they do not delay screenshots and photos.
	ordinaryQueue, largeQueue = make(isolate.Queue, 2), make(isolate.Queue, 1)
)

func init() { job.Serve() } //nolint:gochecknoinits // Serve returns at once unless this process is the child

// countPixels checks an image's format and size from its header alone, since a tiny file can declare dimensions
// that need gigabytes to decode.
func countPixels(data []byte) (int64, error) {
	switch {
	case MediaType(data) == "":
		return 0, errors.New("not a PNG, JPEG, GIF or WebP image; convert it to one of these")
	case len(data) > MaxFileBytes:
		return 0, fmt.Errorf("the image is over the limit of %d MiB; shrink it first", MaxFileBytes>>20)
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	switch pixels := int64(size.Width) * int64(size.Height); {
	case err != nil:
		return 0, decodeError(err)
	case pixels > maxPixels:
		return 0, fmt.Errorf("the image is %d x %d pixels, over the limit of 100 million; shrink it first", size.Width, size.Height)
	default:
		return pixels, nil
	}
}

// normalize returns an image as an upright PNG or JPEG within maxSide and maxBytes.
func normalize(data []byte, _ []string) ([]byte, error) {
	img, _, err := image.Decode(bytes.NewReader(data))
	if err == nil && img.Bounds().Empty() {
		err = errors.New("it has no pixels")
	}
	if err != nil {
		return nil, decodeError(err)
	}
	media, side, orientation := MediaType(data), max(img.Bounds().Dx(), img.Bounds().Dy()), readOrientation(data)
	// Some providers refuse GIF or its animation, and local servers WebP, so those are always converted.
	if side <= maxSide && len(data) <= maxBytes && orientation == 1 && (media == "image/png" || media == "image/jpeg") {
		return data, nil
	}
	for side = min(side, maxSide); ; side = side * 3 / 4 {
		small := applyOrientation(shrink(img, side), orientation)
		if data, err = encode(small, media != "image/jpeg"); err != nil {
			return nil, fmt.Errorf("shrinking the image: %w", err)
		}
		if len(data) <= maxBytes {
			return data, nil
		}
		img, orientation = small, 1
	}
}

func decodeError(cause error) error {
	return fmt.Errorf("the image is damaged or of a kind that cannot be read (%w); save it again as PNG or JPEG", cause)
}

// encode returns img as a JPEG. With preferPNG it first tries PNG, because JPEG would blur the text in
// a screenshot.
func encode(img *image.RGBA, preferPNG bool) ([]byte, error) {
	var out bytes.Buffer
	if preferPNG {
		encoder := png.Encoder{CompressionLevel: png.BestSpeed}
		if err := encoder.Encode(&out, img); err != nil || out.Len() <= maxBytes {
			return out.Bytes(), err
		}
		out.Reset()
	}
	for i := 0; i < len(img.Pix); i += 4 { // JPEG has no transparency: lay the image over white
		gap := 255 - img.Pix[i+3]
		img.Pix[i], img.Pix[i+1], img.Pix[i+2], img.Pix[i+3] = img.Pix[i]+gap, img.Pix[i+1]+gap, img.Pix[i+2]+gap, 255
	}
	err := jpeg.Encode(&out, img, &jpeg.Options{Quality: 82})
	return out.Bytes(), err
}
