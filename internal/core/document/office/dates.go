package office

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"chela/internal/core/document/formula"
)

func isDateCode(t token) bool {
	return !t.literal && (strings.Trim(t.text, "[]"+dateLetters) == "" || t.is("aaa", "aaaa"))
}

// formatDate shows a number of days as a date, a time or a duration. Months and weekdays have their English names,
// apart from the codes for Chinese weekdays.
func formatDate(days float64, tokens []token, date1904 bool) string {
	const lastDay = 2958465 // 9999-12-31
	elapsed := slices.ContainsFunc(tokens, func(t token) bool { return isDateCode(t) && t.text[0] == '[' })
	if days < 0 && elapsed {
		return "-" + formatDate(-days, tokens, date1904)
	} else if days < 0 || days >= lastDay+1 {
		return formula.Text(days)
	}
	_, fraction := splitAtPoint(tokens)
	unit := math.Pow10(min(countDigits(fraction), 3))
	milliseconds := int64(math.Round(days*86400*unit) * (1000 / unit))
	t := formula.Date(int(milliseconds/86_400_000), date1904).Add(time.Duration(milliseconds%86_400_000) * time.Millisecond)
	twelve := slices.ContainsFunc(tokens, func(t token) bool { return t.is("am/pm", "a/p", "上午/下午") })
	var b strings.Builder
	decimals := t.Format(".000")[1:]
	for i, code := range tokens {
		width := min(len(strings.Trim(code.text, "[]")), 2)
		switch {
		case code.literal:
			b.WriteString(code.text)
		case code.is("0") && decimals != "":
			b.WriteByte(decimals[0])
			decimals = decimals[1:]
		case code.text[0] == '[':
			fmt.Fprintf(&b, "%0*d", width, milliseconds/map[byte]int64{'h': 3_600_000, 'm': 60_000, 's': 1000}[code.text[1]])
		case code.text[0] == 'h' && twelve:
			fmt.Fprintf(&b, "%0*d", width, (t.Hour()+11)%12+1)
		case code.text[0] == 'h':
			fmt.Fprintf(&b, "%0*d", width, t.Hour())
		case code.is("m", "mm") && meansMinutes(tokens, i):
			fmt.Fprintf(&b, "%0*d", width, t.Minute())
		default:
			b.WriteString(datePart(t, code.text))
		}
	}
	return b.String()
}

func datePart(t time.Time, code string) string {
	const buddhistYears = 543
	weekday := string([]rune("日一二三四五六")[t.Weekday()])
	switch code {
	case "aaa":
		return weekday
	case "aaaa":
		return "星期" + weekday
	case "上午/下午":
		return strings.Split(code, "/")[t.Hour()/12]
	case "a/p":
		return t.Format("PM")[:1]
	case "mmmmm":
		return t.Format("Jan")[:1]
	case "y", "yy":
		return t.Format("06")
	case "m":
		return t.Format("1")
	case "mm":
		return t.Format("01")
	case "mmm":
		return t.Format("Jan")
	case "d":
		return t.Format("2")
	case "dd":
		return t.Format("02")
	case "ddd":
		return t.Format("Mon")
	case "s":
		return t.Format("5")
	case "g", "gg", "ggg": // the year that follows is given in the common era
		return ""
	case "bb":
		return fmt.Sprintf("%02d", (t.Year()+buddhistYears)%100)
	case "bbbb":
		return fmt.Sprint(t.Year() + buddhistYears)
	}
	if layout, ok := map[byte]string{'y': "2006", 'e': "2006", 'm': "January", 'd': "Monday", 's': "05", 'a': "PM"}[code[0]]; ok {
		return t.Format(layout)
	}
	return code
}

// meansMinutes reports whether the code m at an index follows hours or comes before seconds. Otherwise it is the month.
func meansMinutes(tokens []token, at int) bool {
	neighbour := func(step int) string {
		for i := at + step; i >= 0 && i < len(tokens); i += step {
			if isDateCode(tokens[i]) {
				return tokens[i].text
			}
		}
		return ""
	}
	return strings.Contains(neighbour(-1), "h") || strings.Contains(neighbour(1), "s")
}
