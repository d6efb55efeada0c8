package office

import (
	"strings"
	"testing"

	"chela/internal/core/document/excerpt"
	"chela/internal/testkit/check"
)

func run(properties, text string) string {
	return "<r><rPr>" + properties + "</rPr><t>" + text + "</t></r>"
}

func TestWordFormattingAndFieldsKeepTheirMeaning(t *testing.T) {
	const styles = `<s><style styleId="old"><rPr><strike/></rPr></style><style styleId="hidden"><rPr><vanish/></rPr></style>
		<style styleId="derived"><basedOn val="hidden"/></style></s>`
	mark := func(kind, form string) string {
		return `<r><fldChar fldCharType="` + kind + `"><ffData>` + form + `</ffData></fldChar></r>`
	}
	field := func(instruction, inner, result string) string {
		return mark("begin", "") + "<r><instrText>" + instruction + "</instrText></r>" + inner + mark("separate", "") + run("", result) + mark("end", "")
	}
	for _, c := range [][2]string{
		{run("", "50 ") + run(`<rFonts ascii="Symbol"/>`, "m") + run("", "g"), "50 μg"},
		{`<r><sym font="Symbol" char="F0B1"/></r>` + run(`<rFonts ascii="Symbol"/>`, "\uF0A3~\uF0E5") + `<r><sym font="Wingdings" char="F0FE"/></r>`, "±≤∼∑☑"},
		{run(`<rStyle val="old"/>`, "1") + run("<strike/>", "00") + run("", "80"), "~~100~~80"},
		{`<pPr><pStyle val="derived"/></pPr>` + run("", "a") + run(`<vanish val="0"/>`, "b"), "b"},
		{run("", "100") + run(`<vertAlign val="superscript"/>`, "1,2"), "100^1,2"},
		{field("IF", field("MERGEFIELD sex", "", "F"), "Ms"), "Ms"},
		{field(` HYPERLINK "https://example.com/pay" `, "", "pay"), "pay (https://example.com/pay)"},
		{mark("begin", `<ddList><result val="1"/><listEntry val="Basic"/><listEntry val="Gold"/></ddList>`) + mark("end", ""), "Gold"},
		{mark("begin", `<checkBox><checked/></checkBox>`) + mark("end", ""), "☒"},
		{mark("begin", "") + "</p><p>" + run("", "a"), "a"},
		{"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>" + run("", "Name") + "</sdtContent></sdt>", "[Not filled in: Name]"},
	} {
		got, err := read(excerpt.Request{}, "<document><body><p>"+c[0]+"</p></body></document>", map[string]string{"styles": styles})
		check.Must(t, err)
		_, text, _ := strings.Cut(got.Text, "\n")
		check.Equal(t, text, c[1], c[0])
	}
}

func TestCrossedOutAndRaisedDigitsStayApartInCellsAndSlides(t *testing.T) {
	got, err := read(excerpt.Request{}, oneSheet, map[string]string{
		"styles": `<s><fonts><font/><font><strike/></font></fonts><numFmts><numFmt numFmtId="200" formatCode="&quot;No. &quot;@"/></numFmts>
			<cellXfs><xf/><xf fontId="1"/><xf numFmtId="200"/></cellXfs></s>`,
		"worksheet": `<w><row><c t="inlineStr"><is>` + run("<strike/>", "100") + run("", "80, 10") + run(`<vertAlign val="superscript"/>`, "6") +
			`</is></c><c s="1"><v>5</v></c><c s="2" t="str"><v>7</v></c></row></w>`,
	})
	check.Must(t, err)
	check.Equal(t, got.Text[strings.LastIndexByte(got.Text, '\n')+1:], "| 1 | ~~100~~80, 10^6 | ~~5~~ | No. 7 |")

	got, err = read(excerpt.Request{}, `<presentation><sldIdLst><sldId r:id="slide"/></sldIdLst></presentation>`, map[string]string{
		"slide": `<sld><cSld><spTree><sp><p><r><rPr strike="sngStrike"/><t>100</t></r><r><rPr strike="noStrike"/><t>80, 10</t></r>
			<r><rPr baseline="30000"/><t>6</t></r></p></sp></spTree></cSld></sld>`,
	})
	check.Must(t, err)
	check.Equal(t, got.Text[strings.LastIndexByte(got.Text, '\n')+1:], "~~100~~80, 10^6")
}

func TestLettersInANumberFormat(t *testing.T) {
	for _, c := range []struct {
		value      float64
		code, want string
	}{
		{5, "0.00 USD", "5.00 USD"}, {5, "CHF 0.00", "CHF 5.00"}, {1234, "Rs. #,##0.00", "Rs. 1,234.00"}, {1234, "Rs.#,##0", "Rs.1,234"}, {5, "0 kg", "5 kg"},
		{0.5, "h:00", "12:00"}, {46000, "YYYY-MM-01", "2025-12-01"}, {0.0423, "MM:SS.00", "00:54.72"},
		{46000, `[$-411]ggge"年"m"月"`, "2025年12月"}, {46000, "d/m/bbbb", "9/12/2568"},
		{-5, `0.00" CR";0.00" DR"`, "5.00 DR"}, {-0.05, "▲0%;▼0%", "▼5%"}, {-5, `"$"0_);[Red]"$"0`, "-$5"},
		{123456789012345678, "0", "123456789012346000"},
	} {
		check.Equal(t, formatNumber(c.value, c.code, false), c.want, c.code)
	}
}
