package office

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/core/document/formula"
)

// builtInFormat returns a format that a file names only by its number. Those that follow the reader's regional settings
// are given in a form that cannot be misread.
func builtInFormat(id int) string {
	switch {
	case id == 14, id >= 27 && id <= 31, id == 36, id >= 50 && id <= 54, id == 57, id == 58:
		return "yyyy-mm-dd"
	case id >= 32 && id <= 35, id == 55, id == 56:
		return "h:mm:ss"
	}
	const whole, cents = "#,##0;(#,##0)", "#,##0.00;(#,##0.00)"
	return map[int]string{
		1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 5: whole, 6: whole, 7: cents, 8: cents, 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??",
		15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "yyyy-mm-dd h:mm",
		37: whole, 38: whole, 39: cents, 40: cents, 41: whole, 42: whole, 43: cents, 44: cents, 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "##0.0E+0",
	}[id]
}

// token is a piece of a number format: text to show as it is, or a code such as "0", "yyyy" or "[h]".
type token struct {
	text    string
	literal bool
}

func (t token) is(codes ...string) bool { return !t.literal && slices.Contains(codes, t.text) }
func (t token) isDigit() bool           { return t.is("0", "#", "?") }

// formatSection is one of the parts of a format that semicolons separate.
type formatSection struct {
	tokens    []token
	condition string // such as ">=100"
}

func parseFormat(code string) []formatSection {
	sections := []formatSection{{}}
	for code != "" {
		s := &sections[len(sections)-1]
		r, size := utf8.DecodeRuneInString(code)
		t, lower := token{text: code[:size]}, strings.ToLower(code[:min(len(code), 16)])
		switch word := firstPrefix(lower, "general", "g/通用格式", "am/pm", "a/p", "上午/下午", "e+", "e-", "aaaa", "aaa"); {
		case word != "":
			t.text, size = word, min(len(word), len(code))
		case r == ';':
			sections, t.text = append(sections, formatSection{}), ""
		case r == '"':
			inside, _, _ := strings.Cut(code[1:], `"`)
			t, size = token{inside, true}, min(len(inside)+2, len(code))
		case r == '[':
			inside, _, _ := strings.Cut(code[1:], "]")
			t, size = s.bracket(inside), min(len(inside)+2, len(code))
		case r == '\\', r == '_', r == '*': // the last two only pad the cell
			_, next := utf8.DecodeRuneInString(code[1:])
			t, size = token{map[rune]string{'\\': code[1 : 1+next], '_': " "}[r], true}, 1+next
		case strings.ContainsRune(dateLetters, r):
			size = len(code) - len(strings.TrimLeft(code, string(r)))
			t.text = code[:size]
		default:
			t.literal = !strings.ContainsRune("0#?.,%/@", r)
		}
		if code = code[size:]; t.text != "" {
			s.tokens = append(s.tokens, t)
		}
	}
	for _, s := range sections {
		s.settleLetters()
	}
	return sections
}

// dateLetters are the codes of a date or a time. g is an era's name, and b the Buddhist year.
const dateLetters = "ymdhsegbYMDHS"

// settleLetters decides whether a section's letters are the codes of a date. Beside the digits of a number they are
// text, as in 0.00 USD, which libraries write without quotes.
func (s formatSection) settleLetters() {
	digit := slices.IndexFunc(s.tokens, token.isDigit)
	// A date has digits too, in ss.00, h:00 or yyyy-mm-01.
	ofSeconds := digit >= 2 && s.tokens[digit].is("0") && s.tokens[digit-1].is(".", ",") && strings.Trim(s.tokens[digit-2].text, "[]sS") == ""
	number := digit >= 0 && !ofSeconds && !slices.ContainsFunc(s.tokens, func(t token) bool { return t.is("yy", "yyyy", "YY", "YYYY") }) &&
		(digit < 2 || s.tokens[digit-1].text != ":" || s.tokens[digit-2].literal)
	for i, t := range s.tokens {
		switch letters := !t.literal && strings.Trim(t.text, dateLetters) == ""; {
		case letters && !number:
			s.tokens[i].text = strings.ToLower(t.text)
		case letters, number && t.is(".") && i > 0 && i < digit && endsInLetter(s.tokens[i-1]): // the point of Rs. 0.00
			s.tokens[i].literal = true
		}
	}
}

func endsInLetter(t token) bool {
	r, _ := utf8.DecodeLastRuneInString(t.text)
	return unicode.IsLetter(r)
}

// formatText shows a text under a format, whose section with @ may put words around it.
func formatText(text, code string) string {
	if !strings.Contains(code, "@") || len(code) > maxFormatBytes || text == "" {
		return text
	}
	sections := parseFormat(code)
	tokens := sections[len(sections)-1].tokens
	if !slices.Contains(tokens, token{text: "@"}) {
		return text
	}
	var b strings.Builder
	for _, t := range tokens {
		if t.is("@") {
			t.text = text
		}
		b.WriteString(t.text)
	}
	return b.String()
}

const maxFormatBytes = 255

func firstPrefix(text string, prefixes ...string) string {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return prefix
		}
	}
	return ""
}

// bracket reads a currency, a condition or an elapsed time. Colours and languages give an empty token.
func (s *formatSection) bracket(inside string) token {
	switch lower := strings.ToLower(inside); {
	case strings.HasPrefix(inside, "$"):
		symbol, _, _ := strings.Cut(inside[1:], "-")
		return token{symbol, true}
	case firstPrefix(inside, "<", ">", "=") != "":
		s.condition = inside
	case inside != "" && strings.Trim(lower, "hms") == "":
		return token{text: "[" + lower + "]"}
	}
	return token{}
}

// formatNumber shows a number as a spreadsheet program does under a format such as "#,##0.00" or "yyyy-mm-dd".
func formatNumber(value float64, code string, date1904 bool) string {
	if code == "" || code == "General" || len(code) > maxFormatBytes || math.IsInf(value, 0) || math.IsNaN(value) {
		return formula.Text(value)
	}
	tokens, signed := pickSection(parseFormat(code), value)
	if slices.ContainsFunc(tokens, isDateCode) {
		return formatDate(value, tokens, date1904)
	}
	if len(tokens) == 0 && value != 0 { // the format hides a number that counts in sums
		return formula.Text(value)
	}
	text := strings.Join(strings.Fields(formatDigits(math.Abs(value), tokens)), " ")
	if signed && value < 0 && strings.ContainsAny(text, "123456789") {
		return "-" + text
	}
	return text
}

// pickSection returns the part of a format that applies to a value, and whether a minus sign must be added to it.
func pickSection(sections []formatSection, value float64) (_ []token, signed bool) {
	marksNegative := func(s formatSection) bool {
		return slices.ContainsFunc(s.tokens, func(t token) bool { return t.literal && strings.ContainsAny(t.text, "-−(▲△负") })
	}
	if sections[0].condition != "" {
		for _, s := range sections {
			if s.condition == "" || formula.Matches(value, s.condition) {
				return s.tokens, !marksNegative(s)
			}
		}
		return nil, true
	}
	switch {
	case value < 0 && len(sections) > 1 && !slices.Contains(sections[1].tokens, token{text: "@"}):
		// A colour alone would be lost in text, but a word such as CR or a sign of its own is not.
		ownWords := slices.ContainsFunc(sections[1].tokens, func(t token) bool {
			return t.literal && strings.TrimSpace(t.text) != "" && !slices.Contains(sections[0].tokens, t)
		})
		return sections[1].tokens, !ownWords && !marksNegative(sections[1])
	case value == 0 && len(sections) > 2:
		return sections[2].tokens, false
	}
	return sections[0].tokens, true
}

func formatDigits(value float64, tokens []token) string {
	if at := slices.IndexFunc(tokens, func(t token) bool { return t.is("/") }); at > 0 && tokens[at-1].isDigit() && at+1 < len(tokens) {
		if text, ok := formatFraction(value, tokens, at); ok {
			return text
		}
	}
	exponent := ""
	if at := slices.IndexFunc(tokens, func(t token) bool { return t.is("e+", "e-") }); at >= 0 {
		value, exponent = splitExponent(value, tokens[:at], tokens[at:])
		tokens = tokens[:at]
	}
	whole, fraction := splitAtPoint(tokens)
	grouped := false
	for i, t := range tokens {
		switch {
		case t.is("%"):
			value *= 100
		case !t.is(",") || !slices.ContainsFunc(tokens[:i], token.isDigit):
		case i < len(whole) && slices.ContainsFunc(whole[i:], token.isDigit):
			grouped = true
		default: // a comma after the digits counts in thousands
			value /= 1000
		}
	}
	places := countDigits(fraction)
	digits, decimals, _ := strings.Cut(strconv.FormatFloat(formula.Round(value, places), 'f', places, 64), ".")
	if value >= 1e15 { // a spreadsheet shows 15 digits, and zeros after them
		significant := strings.Replace(strconv.FormatFloat(value, 'e', 14, 64), ".", "", 1)[:15]
		digits, decimals = significant+strings.Repeat("0", len(digits)-15), strings.Repeat("0", places)
	}
	return fillWhole(strings.TrimLeft(digits, "0"), whole, grouped, value, places > 0) + fillFraction(decimals, fraction) + exponent
}

func splitAtPoint(tokens []token) (whole, fraction []token) {
	if at := slices.IndexFunc(tokens, func(t token) bool { return t.is(".") }); at >= 0 {
		return tokens[:at], tokens[at:]
	}
	return tokens, nil
}

func countDigits(tokens []token) (n int) {
	for _, t := range tokens {
		if t.isDigit() {
			n++
		}
	}
	return n
}

// fillWhole puts digits in their places from the right. The first place takes all that are left.
func fillWhole(digits string, tokens []token, grouped bool, value float64, hasFraction bool) (text string) {
	places, written := countDigits(tokens), 0
	write := func(digit string) {
		if grouped && written > 0 && written%3 == 0 {
			text = "," + text
		}
		text, written = digit+text, written+1
	}
	if places == 0 && hasFraction {
		text = digits
	}
	for _, t := range slices.Backward(tokens) {
		switch {
		case t.isDigit():
			if places--; digits == "" && t.is("0") {
				write("0")
			}
			for more := true; digits != "" && more; more = places == 0 {
				write(digits[len(digits)-1:])
				digits = digits[:len(digits)-1]
			}
		case t.is("general", "g/通用格式", "@"):
			text = formula.Text(value) + text
		case !t.is(","):
			text = t.text + text
		}
	}
	return text
}

func fillFraction(digits string, tokens []token) (text string) {
	for _, t := range tokens {
		switch {
		case t.isDigit():
			if t.is("0") || strings.Trim(digits, "0") != "" {
				text += digits[:1]
			}
			digits = digits[1:]
		case !t.is(","):
			text += t.text
		}
	}
	return text
}

// splitExponent returns the mantissa and the text of the exponent. With several digits before the point, the exponent
// is a multiple of their number.
func splitExponent(value float64, mantissa, exponent []token) (float64, string) {
	whole, fraction := splitAtPoint(mantissa)
	step, power := max(countDigits(whole), 1), 0
	if value != 0 {
		power = int(math.Floor(math.Log10(value)/float64(step))) * step
		if formula.Round(value/math.Pow10(power), countDigits(fraction)) >= math.Pow10(step) {
			power += step
		}
	}
	sign, digits := strings.TrimSuffix(exponent[0].text[1:], "-"), strconv.Itoa(max(power, -power))
	if power < 0 {
		sign = "-"
	}
	if value /= math.Pow10(power); math.IsInf(value, 0) || math.IsNaN(value) {
		value = 0
	}
	return value, "E" + sign + fillWhole(digits, exponent[1:], false, 0, false)
}

// formatFraction handles formats such as "# ?/?" and "?/16". tokens[slash] is the fraction's line.
func formatFraction(value float64, tokens []token, slash int) (_ string, ok bool) {
	start, end, written := slash, slash+1, ""
	for start > 0 && tokens[start-1].isDigit() {
		start--
	}
	for ; end < len(tokens) && (tokens[end].isDigit() || strings.Trim(tokens[end].text, "0123456789") == ""); end++ {
		written += tokens[end].text
	}
	if written == "" || strings.Trim(written, "0") == "" && len(written) > 1 { // a slash between digits, as in 00/00
		return "", false
	}
	whole := 0.0
	if slices.ContainsFunc(tokens[:start], token.isDigit) {
		whole = math.Floor(value)
	}
	miss := func(d int) float64 { return math.Abs(value - math.Round(value*float64(d))/float64(d)) }
	denominator, _ := strconv.Atoi(written)
	if denominator <= 0 {
		denominator = 1
		for d := 2; d < int(math.Pow10(min(len(written), 4))); d++ {
			if miss(d) < miss(denominator)-1e-12 {
				denominator = d
			}
		}
	}
	numerator := math.Round((value - whole) * float64(denominator))
	text := formula.Text(numerator) + "/" + strconv.Itoa(denominator)
	if numerator == 0 || numerator == float64(denominator) {
		return formula.Text(math.Round(value)) + fillWhole("", tokens[end:], false, 0, false), true
	}
	return fillWhole(strings.TrimLeft(formula.Text(whole), "0"), tokens[:start], false, 0, false) + text + fillWhole("", tokens[end:], false, 0, false), true
}
