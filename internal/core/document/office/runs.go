package office

import "strings"

// look is the part of a text's formatting that changes what it says: a crossed-out price is not the price, 10 with a
// raised 6 is not 106, and an m in the font Symbol is μ.
type look struct {
	struck, raised bool
	font           string
}

// apply returns plain text that says what the formatted text does.
func (l look) apply(text string) string {
	if strings.EqualFold(l.font, "Symbol") {
		text = strings.Map(fromSymbolFont, text)
	}
	switch {
	case strings.TrimSpace(text) == "":
		return text
	case l.struck:
		return "~~" + text + "~~"
	case l.raised && strings.ContainsAny(text, "0123456789") && strings.Trim(text, "0123456789+-−–,.") == "":
		return "^" + text
	}
	return text
}

// joinStruck joins crossed-out runs that follow each other.
func joinStruck(text string) string { return strings.ReplaceAll(text, "~~~~", "") }

// fromSymbolFont returns the character that the font Symbol draws for a code. Office may add U+F000 to the code.
func fromSymbolFont(r rune) rune {
	const (
		from20 = ` !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼`
		fromA1 = `ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑`
	)
	code := r
	if r>>8 == 0xF0 {
		code = r & 0xFF
	}
	switch {
	case code >= 0x20 && code <= 0x7E:
		return []rune(from20)[code-0x20]
	case code >= 0xA1 && code <= 0xE5:
		return []rune(fromA1)[code-0xA1]
	}
	return r
}

// drawnLook reads the formatting of a run in a shape.
func drawnLook(properties *node) look {
	return look{
		struck: strings.HasSuffix(properties.attr("strike"), "Strike") && properties.attr("strike") != "noStrike",
		raised: properties.number("baseline", 0) > 0, font: properties.child("latin").attr("typeface"),
	}
}

// cellLook reads a workbook's font, or the formatting of a run in a cell.
func cellLook(font *node) look {
	return look{
		struck: font.child("strike").on(), raised: font.child("vertAlign").attr("val") == "superscript",
		font: font.child("rFont").attr("val") + font.child("name").attr("val"),
	}
}
