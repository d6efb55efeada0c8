// Package picture turns an image file into a block that every provider accepts.
package picture

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/webp"

	"chela/internal/llm"
)

// MaxFileBytes is the size of the largest file that Prepare takes.
const MaxFileBytes = 50 << 20

const (
	maxSide   = 2000
	maxBytes  = 3 << 19     // 2 MiB as base64, so that a conversation can hold several
	maxPixels = 100_000_000 // above a phone's photo or a 9000 px square
)

// MediaType names the format of a file from its first bytes, or returns "" if Prepare cannot read it.
func MediaType(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\x89PNG\r\n\x1a\n")):
		return "image/png"
	case bytes.HasPrefix(data, []byte("\xff\xd8\xff")):
		return "image/jpeg"
	case bytes.HasPrefix(data, []byte("GIF87a")), bytes.HasPrefix(data, []byte("GIF89a")):
		return "image/gif"
	case len(data) >= 12 && string(data[:4]) == "RIFF" && string(data[8:12]) == "WEBP":
		return "image/webp"
	}
	return ""
}

// Prepare checks an image and, where needed, shrinks it and turns it upright.
func Prepare(data []byte) (llm.Block, error) {
	media := MediaType(data)
	if media == "" {
		return llm.Block{}, errors.New("not a PNG, JPEG, GIF or WebP image; convert it to one of these")
	}
	if len(data) > MaxFileBytes {
		return llm.Block{}, fmt.Errorf("the image is over the limit of %d MiB; shrink it first", MaxFileBytes>>20)
	}
	img, err := decode(media, data)
	if err != nil {
		return llm.Block{}, err
	}
	side, turn := max(img.Bounds().Dx(), img.Bounds().Dy()), orientation(data)
	// Some providers refuse GIF or its animation, and local servers WebP, so those are always converted.
	if side <= maxSide && len(data) <= maxBytes && turn == 1 && (media == "image/png" || media == "image/jpeg") {
		return block(data), nil
	}
	for side = min(side, maxSide); ; side = side * 3 / 4 {
		small := upright(shrink(img, side), turn)
		if data, err = encode(small, media != "image/jpeg"); err != nil {
			return llm.Block{}, fmt.Errorf("shrinking the image: %w", err)
		}
		if len(data) <= maxBytes {
			return block(data), nil
		}
		img, turn = small, 1
	}
}

func block(data []byte) llm.Block {
	return llm.Block{Type: llm.ImageBlock, MimeType: MediaType(data), Data: base64.StdEncoding.EncodeToString(data)}
}

// decode reads the size first, since a few bytes can claim gigabytes of pixels.
func decode(media string, data []byte) (image.Image, error) {
	var header func(io.Reader) (image.Config, error)
	var pixels func(io.Reader) (image.Image, error)
	switch media {
	case "image/png":
		header, pixels = png.DecodeConfig, png.Decode
	case "image/jpeg":
		header, pixels = jpeg.DecodeConfig, jpeg.Decode
	case "image/gif":
		header, pixels = gif.DecodeConfig, gif.Decode
	default:
		header, pixels = webp.DecodeConfig, webp.Decode
	}
	size, err := header(bytes.NewReader(data))
	if err == nil && int64(size.Width)*int64(size.Height) > maxPixels {
		return nil, fmt.Errorf("the image is %d x %d pixels, over the limit of 100 million; shrink it first", size.Width, size.Height)
	}
	var img image.Image
	if err == nil {
		img, err = pixels(bytes.NewReader(data))
	}
	if err == nil && img.Bounds().Empty() {
		err = errors.New("it has no pixels")
	}
	if err != nil {
		return nil, fmt.Errorf("the image is damaged or of a kind that cannot be read (%w); save it again as PNG or JPEG", err)
	}
	return img, nil
}

// encode tries PNG for what may be a screenshot, whose text JPEG would blur.
func encode(img *image.RGBA, sharp bool) ([]byte, error) {
	var out bytes.Buffer
	if sharp {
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
