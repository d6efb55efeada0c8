// Package qr draws QR codes, for a terminal and for a web page.
package qr

import (
	"encoding/base64"
	"fmt"
	"strings"

	"rsc.io/qr"
)

// margin is the light border around a code, in modules, that scanners need.
const margin = 4

func encode(text string) (*qr.Code, error) {
	code, err := qr.Encode(text, qr.L) // a screen is never smudged, and the lowest level gives the smallest code
	if err != nil {
		return nil, fmt.Errorf("%d bytes do not fit in a QR code: %w", len(text), err)
	}
	return code, nil
}

// Terminal draws text as lines of half blocks. It sets both colours, so the code scans on a light and on a dark terminal.
func Terminal(text string) (string, error) {
	const blackOnWhite, reset = "\x1b[38;5;16;48;5;231m", "\x1b[0m"
	code, err := encode(text)
	if err != nil {
		return "", err
	}
	blocks := map[[2]bool]string{{false, false}: " ", {true, false}: "▀", {false, true}: "▄", {true, true}: "█"}
	var out strings.Builder
	for y := -margin; y < code.Size+margin; y += 2 {
		out.WriteString(blackOnWhite)
		for x := -margin; x < code.Size+margin; x++ {
			out.WriteString(blocks[[2]bool{code.Black(x, y), code.Black(x, y+1)}])
		}
		out.WriteString(reset + "\n")
	}
	return out.String(), nil
}

// DataURL draws text as a PNG picture, in the form that an img element takes as its src.
func DataURL(text string) (string, error) {
	code, err := encode(text)
	if err != nil {
		return "", err
	}
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(code.PNG()), nil
}
