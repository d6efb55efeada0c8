package email

import (
	"strings"
	"testing"
	"unicode/utf8"

	"chela/internal/chat/channel"
	"chela/internal/chat/email/emailtest"
	"chela/internal/testkit/check"
)

const (
	gmailQuote   = "On Mon, 5 Jan 2026 at 10:12, Chela <assistant@chela.test> wrote:\n\n> Tea or coffee?\n>\n"
	outlookBlock = "________________________________\nFrom: Chela <assistant@chela.test>\nSent: Monday, January 5, 2026 10:12 AM\nTo: Ann\nSubject: Re: Drinks\n\n"
	pasted       = "From: Bob\nDate: today\nSubject: Offer\n\n"
)

func TestTrimming(t *testing.T) {
	const all = "all of it"
	sent := []string{digest(letters("Tea or coffee?")), digest(letters("Tea or coffee? Forwarded message Yes."))}
	for name, c := range map[string][2]string{
		"Gmail":                         {"Tea.\n\n" + gmailQuote, "Tea."},
		"a wrapped attribution":         {"Tea.\n\nOn Mon, 5 Jan 2026 at 10:12, Chela <\nassistant@chela.test> wrote:\n> Tea or coffee?", "Tea."},
		"German":                        {"Tee.\n\nAm 05.01.26 um 10:12 schrieb Chela:\n> Tea or coffee?", "Tee."},
		"Chinese":                       {"茶。\n\nChela <assistant@chela.test> 于2026年1月5日周一 10:12写道：\n> Tea or coffee?", "茶。"},
		"an iPhone":                     {"Tea.\n\nSent from my iPhone\n\n> On Jan 5, 2026, at 10:12, Chela <assistant@chela.test> wrote:\n> \n> Tea or coffee?", "Tea."},
		"a signature above":             {"Tea.\n-- \nAnn\nAcme\n\n" + gmailQuote, "Tea."},
		"a signature below":             {"Tea.\n\n" + gmailQuote + "\n-- \nAnn", "Tea."},
		"Outlook":                       {"Tea.\n\nGet Outlook for iOS\n" + outlookBlock + "Tea or\ncoffee?\n" + outlookBlock + "Earlier", "Tea."},
		"QQ":                            {"茶。\n\n------------------ 原始邮件 ------------------\n发件人: Chela\n发送时间: 2026年1月5日\n主题: Re: Drinks\n\nTea or coffee?", "茶。"},
		"answers in Outlook":            {"See below.\n" + outlookBlock + "Tea or coffee? TEA\n" + outlookBlock + "Tea or coffee?", "See below.\n\n" + outlookBlock + "Tea or coffee? TEA"},
		"answers between quotes":        {gmailQuote + "\nTea.\n\n> Milk?\n\nNo.", all},
		"a quote below the last answer": {gmailQuote + "\nTea.\n\n> Milk?", all},
		"a pasted quote":                {"What does this mean:\n> error 12", all},
		"a pasted quote with time":      {"At 10:12 I saw this:\n> error 12", all},
		"a pasted log":                  {"The job of 2026-01-05 10:12 printed this:\n> error 12", all},
		"dashes":                        {"one\n--\ntwo\n---\nthree", all},
		"a long text after dashes":      {"one\n-- \n" + strings.Repeat("more\n", 20) + "end", all},
		"forwarded":                     {"Look.\n\n---------- Forwarded message ---------\nFrom: Bob\nDate: today\nSubject: Hi\n\nYes.\n\n" + gmailQuote + "-- \nBob", all},
		"forwarded by Apple":            {"Look.\n\n> Begin forwarded message:\n> \n> From: Bob <bob@b.test>\n> Yes.", all},
		"a quote of a forward":          {"Tea.\n\n" + gmailQuote + "> ---------- Forwarded message ---------\n> Yes.", "Tea."},
		"a postscript":                  {"Tea.\n-- \nAnn\nP.S. No sugar.", all},
		"a paragraph below a signature": {"Tea.\n-- \nAnn\n\nAnd a scone.\n\n" + gmailQuote, "Tea.\n-- \nAnn\n\nAnd a scone."},
		"a tick inside the quote":       {"See below.\n\n" + strings.Replace(gmailQuote, "Tea", "Tea ✅", 1) + "> .", all},
		"two pasted mails":              {"Compare.\n\n" + pasted + "One\n" + pasted + "Two\n" + outlookBlock + "Tea or coffee?", "Compare.\n\n" + pasted + "One\n" + pasted + "Two"},
		"answers inside the quote":      {"See below.\n\n" + gmailQuote + "> TEA", all},
	} {
		if c[1] == all {
			c[1] = c[0]
		}
		got, _ := trimReply(c[0], true, sent)
		check.Equal(t, got, c[1], name)
	}
}

func TestAQuoteThatTheSessionLacksIsKept(t *testing.T) {
	for _, text := range []string{"Is this right?\n\n" + gmailQuote, "Is this right?\n\n" + outlookBlock + "Yes\n" + outlookBlock + "Earlier"} {
		got, others := trimReply(text, false, nil)
		check.Equal(t, []any{got, others}, []any{strings.TrimSpace(text), true})
	}
	got, others := present(envelope{subject: "FW: Hi"}, body{text: "Look.\n-- \nAnn"}, thread{})
	check.Equal(t, []any{got, others}, []any{"Look.\n-- \nAnn", true})
}

func TestCommands(t *testing.T) {
	for _, c := range [][3]string{
		{"Re: Plans", "\n/model fast\n\nThanks,\nAnn\n\n" + gmailQuote, "/model fast"},
		{"/NEW", "\n-- \nAnn", "/NEW"},
		{"", "/approve 1 deny\nAnn\n" + outlookBlock + "May I?", "/approve 1 deny"},
		{"/new", "some text", ""},
		{"", "/tmp is full\n\nClean it.", ""},
		{"", "> /approve 1 allow-once", ""},
	} {
		check.Equal(t, commandIn(c[0], c[1], []channel.Command{{Name: "model"}, {Name: "new"}}), c[2], c[1])
	}
}

func TestBodies(t *testing.T) {
	for _, c := range [][2]string{
		{"\nno header", "no header"},
		{"Content-Type: text/plain; charset=GB2312\nContent-Transfer-Encoding: base64\n\nxOO6ww==", "你好"},
		{"Content-Type: TEXT/PLAIN; charset=\"iso-8859-1\"\nContent-Transfer-Encoding: Quoted-Printable\n\nGr=FC=DF=\ne", "Grüße"},
		{"Content-Type: text/plain; charset=iso-2022-jp\n\n\x1b$B$3$s\x1b(B", "こん"},
		{"Content-Type: text/plain; charset=nonsense\n\n\ufeffa\xffb", "a\ufffdb"},
		{"Content-Type: text/plain; format=flowed\n\none \ntwo\n> a \n> b\n-- \nAnn", "one two\n> a b\n-- \nAnn"},
		{"Content-Type: text/html; charset=windows-1251\n\n<head><title>T</title><style>p{}</style></head><div>\xc4\xe0 &amp;\n <b>so</b></div><div><br></div>" +
			`<ul><li><a href="https://a.example/x">here</a></li></ul><table><tr><td>a<td>b</table><div>--&nbsp;</div><blockquote>q<br>r</blockquote><pre>x` + "\n  y</pre>",
			"Да & so\n\n- here (https://a.example/x)\na | b\n-- \n> q\n> r\n\nx\n  y"},
		{"Content-Type: multipart/alternative; boundary=b\n\n--b\n\nplain\n--b\nContent-Type: text/html\n\nrich\n--b--", "plain"},
		{"Content-Type: multipart/alternative; boundary=b\n\n--b\n\n \n--b\nContent-Type: text/html\n\nrich\n--b--", "rich"},
		{"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nabove\n--b\nContent-Type: image/png\n\nx\n--b\n\nbelow\n--b--", "above\n\nbelow"},
	} {
		b := parseBody(strings.NewReader(strings.ReplaceAll(c[0], "\n", "\r\n")))
		check.Equal(t, b.text+b.note, c[1])
	}
}

func TestLimitsAreNamed(t *testing.T) {
	const opening = "Content-Type: multipart/mixed; boundary=b\n\n"
	for raw, want := range map[string]string{
		opening + strings.Repeat("--b\nContent-Type: image/png\n\nx\n", 50) + "--b--": "more than 20 files",
		opening + strings.Repeat("--b\n\nx\n", 5000) + "--b--":                        "too many parts",
		strings.Repeat("Content-Type: message/rfc822\n\n", 5000):                      "too many parts",
		opening + "--b\n\ncut short":                                                  "cut short\n\n[Part of this mail is malformed",
		"\n" + strings.Repeat("word ", maxTextBytes):                                  "longer than 100 KB",
	} {
		text, _ := present(envelope{}, parseBody(strings.NewReader(raw)), thread{})
		check.Contains(t, text, want)
	}
}

func TestAnAttachedMailIsReadWithItsFiles(t *testing.T) {
	r := newRig(t).start()
	inner := emailtest.Mail{From: "bob@b.test", Subject: "Invoice", Text: "Pay this.", Name: "=?gb2312?B?xOO6ww==?=.pdf", File: []byte("%PDF")}.Raw()
	header, _, _ := strings.Cut(emailtest.Mail{}.Raw(), "Content-Type")
	r.deliver(vouched + header + "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nLook.\r\n" +
		"--b\r\nContent-Type: text/csv; charset=iso-8859-1; name=a.csv\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n=FC\r\n" +
		"--b\r\nContent-Type: message/rfc822\r\n\r\n" + inner + "\r\n--b--\r\n")
	m := r.next()
	check.Contains(t, m.Text, "Look.", "From: bob@b.test", "Subject: Invoice", "Pay this.")
	check.Equal(t, []any{m.Forwarded, len(m.Files), m.Files[1].Name}, []any{true, 2, "你好.pdf"})
	check.Equal(t, []string{download(t, r.adapter, m.Files[0]), download(t, r.adapter, m.Files[1])}, []string{"\xfc", "%PDF"})
}

func FuzzMail(f *testing.F) {
	f.Add(vouched + emailtest.Mail{Subject: "Re: a", Text: "Tea.\n" + gmailQuote, Name: "a", File: []byte("a")}.Raw())
	f.Add("References: <a@b> <chela.k.0123456789ab@c>\nContent-Type: text/html\n\n<blockquote><a href=http://a>b</a><pre>c\n" + outlookBlock)
	f.Add("Content-Type: text/plain; format=flowed; delsp=yes\n\n/new \n> a \n-- \n" + outlookBlock)
	f.Fuzz(func(t *testing.T, raw string) {
		_ = judged(raw)
		m, b := parseEnvelope([]byte(raw)), parseBody(strings.NewReader(raw))
		var known thread
		known.add(m)
		text, _ := present(m, b, known)
		if command := commandIn(m.subject, b.text, nil); !utf8.ValidString(text+command) || len(text) > maxTextBytes+1000 || !isThreadID(threadOf(m)) {
			t.Fatalf("got %q in thread %q", text, threadOf(m))
		}
		// Where nothing marks a quote or a signature, no word may go.
		if got, _ := trimReply(raw, true, nil); !strings.ContainsAny(raw, ">:：-") && !strings.Contains(raw, "\n\n") && letters(got) != letters(raw) {
			t.Fatalf("%q was trimmed to %q", raw, got)
		}
	})
}
