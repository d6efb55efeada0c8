package qr

import (
	"encoding/base64"
	"image/png"
	"regexp"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestTheTerminalAndThePictureShowTheSameCode(t *testing.T) {
	const text, scale = "https://chela.example/#行", 8
	drawn, err := Terminal(text)
	check.Must(t, err)
	url, err := DataURL(text)
	check.Must(t, err)
	picture, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(strings.TrimPrefix(url, "data:image/png;base64,"))))
	check.Must(t, err)
	lines := strings.Split(regexp.MustCompile("\x1b.*?m").ReplaceAllString(drawn, ""), "\n")
	size := picture.Bounds().Dx() / scale
	check.Equal(t, len([]rune(lines[0])), size)
	for y := range size {
		for x, block := range []rune(lines[y/2]) {
			light, _, _, _ := picture.At(x*scale, y*scale).RGBA()
			if dark := block == '█' || block == []rune("▀▄")[y%2]; dark != (light == 0) {
				t.Fatalf("they differ at %d,%d", x, y)
			}
		}
	}
	if _, err := Terminal(strings.Repeat("x", 4000)); err == nil {
		t.Error("a text that is too long was drawn")
	}
}
