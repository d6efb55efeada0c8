package email

import (
	"net/mail"
	"strings"
	"testing"
	"time"

	"chela/internal/chat/email/emailtest"
	"chela/internal/testkit/check"
)

func judged(raw string) error {
	a := &Adapter{self: mail.Address{Address: emailtest.Assistant}, authservIDs: []string{"MX.chela.test", "*.farm.test"}}
	m := parseEnvelope([]byte(raw))
	m.arrived = time.Now()
	return a.judge(m, time.Now().Add(-memory))
}

func expectVerdict(t *testing.T, raw, refusal string) {
	t.Helper()
	if err := judged(raw); refusal != "" {
		check.ErrorContains(t, err, refusal, raw)
	} else if err != nil {
		t.Errorf("refused, since %v:\n%s", err, raw)
	}
}

func TestOnlyTheReceivingServerVouchesForASender(t *testing.T) {
	const own, noProof, signed = "mx.chela.test; ", "no proof", "\r\nDKIM-Signature: v=1; d=home.test; h=From:To:\r\n Subject : Date:Message-ID"
	const unproven, forged = "could have come with the mail", "\r\nAuthentication-Results: " + own + "dkim=pass header.d=home.test"
	for _, c := range [][2]string{
		{own + "dkim=pass header.i=@home.test header.s=s header.b=\"a/b+\";\r\n spf=pass (x: domain of owner@home.test designates 192.0.2.1) smtp.mailfrom=owner@home.test;\r\n dmarc=pass (p=NONE) header.from=home.test", ""},
		{"A1.Farm.test 1; DMARC=Pass(p=none,sp=none) header.from=<Owner@Home.test>;", ""},
		{own + "spf=pass smtp.mailfrom=home.test; dmarc=none", ""},
		{own + "dkim=fail header.d=other.test; dkim=pass header.d=home.test" + signed, ""},

		{"evil.test; dmarc=pass header.from=home.test", `by "evil.test"`},
		{"mx.chela.test.evil.test; dmarc=pass header.from=home.test", unproven},
		{"evilfarm.test; dmarc=pass header.from=home.test", unproven},
		{"spf=pass smtp.mailfrom=home.test; dmarc=pass header.from=home.test", "does not name the server"},
		{own + "none" + forged, noProof},
		{"filter.test; none" + forged, unproven},
		{own + "dmarc=pass header.from=evil.test", noProof},
		{own + "dmarc=pass", noProof},
		{own + "dkim=pass header.d=evil.test header.i=@home.test; spf=pass smtp.mailfrom=a@evil.test smtp.helo=home.test", noProof},
		{own + "dkim=pass header.d=evil.home.test; spf=softfail smtp.mailfrom=home.test", noProof},
		{own + "spf=pass smtp.mailfrom=home.test; dmarc=fail header.from=home.test", noProof},
		{own + "arc=pass (i=1; dmarc=pass header.from=home.test (nested; spf=pass smtp.mailfrom=home.test))", noProof},
		{own + `spf=pass smtp.mailfrom="a@home.test; dmarc=pass header.from=home.test "@evil.test`, noProof},
		{own + `spf=pass (domain of "a); dmarc=pass header.from=home.test (b"@evil.test) smtp.mailfrom=evil.test`, "cannot be read"},
		{own + "spf=pass smtp.mailfrom=evil.test smtp.mailfrom=home.test", "cannot be read"},
		{own + "dmarc=pass header.from=home.test (", "cannot be read"},

		{own + "dmarc=pass header.from=home.test" + signed + "; l=10", "only part of its text"},
		{own + "dmarc=pass header.from=home.test" + strings.Replace(signed, "To:", "", 1), "does not cover the header to"},
		{own + "spf=pass smtp.mailfrom=home.test" + strings.Replace(signed, "To:", "", 1), ""},
	} {
		expectVerdict(t, "Return-Path: <owner@home.test>\r\nAuthentication-Results: "+c[0]+"\r\n"+emailtest.Mail{}.Raw(), c[1])
	}
	expectVerdict(t, "ARC-"+vouched+emailtest.Mail{}.Raw(), "no Authentication-Results")
}

func TestAGenuineMailCannotBePutToAnotherUse(t *testing.T) {
	for _, c := range []struct {
		added   string
		mail    emailtest.Mail
		refusal string
	}{
		{"", emailtest.Mail{To: `Bob <bob@home.test>, "The AI" <Assistant+work@chela.test>`}, ""},
		{"", emailtest.Mail{Header: dated(5 * 24 * time.Hour)}, ""},
		{"", emailtest.Mail{To: emailtest.Stranger}, "To line"},
		{"", emailtest.Mail{To: `"assistant@chela.test" <a@elsewhere.test>`}, "To line"},
		{"Cc: assistant@chela.test\r\n", emailtest.Mail{To: emailtest.Stranger}, "To line"},
		{"To: assistant@chela.test\r\n", emailtest.Mail{To: emailtest.Stranger}, "more than one To"},
		{"from : owner@home.test\r\n", emailtest.Mail{From: "other@home.test"}, "more than one From"},
		{"Subject: /new\r\n", emailtest.Mail{}, "more than one Subject"},
		{"", emailtest.Mail{From: "other@home.test, owner@home.test"}, "one sender"},
		{"", emailtest.Mail{From: "\u212aate@home.test"}, "plain address"},
		{"", emailtest.Mail{From: `"a:group:b"@home.test`}, "plain address"},
		{"", emailtest.Mail{From: `"owner@home.test" <a@elsewhere.test>`}, "elsewhere.test"},
		{"", emailtest.Mail{Header: dated(memory + time.Hour)}, "its date"},
		{"", emailtest.Mail{Header: dated(-48 * time.Hour)}, "its date"},
		{"X-Padding: " + strings.Repeat("a", maxHeaderBytes) + "\r\n", emailtest.Mail{}, "cannot be read"},
	} {
		expectVerdict(t, vouched+c.added+c.mail.Raw(), c.refusal)
	}
}

func TestListsAndProgramsAreNotAnswered(t *testing.T) {
	const refusal = "lists and programs"
	for _, header := range []string{
		"Auto-Submitted: auto-replied", "auto-submitted: Auto-Generated; x=y", "Precedence: Bulk", "List-Id: <a.home.test>", "List-Unsubscribe: <mailto:a@b>",
		"Return-Path: <>", "X-Autoreply: yes", "X-Auto-Response-Suppress: All", "X-Failed-Recipients: a@b",
	} {
		expectVerdict(t, vouched+header+"\r\n"+emailtest.Mail{}.Raw(), refusal)
	}
	expectVerdict(t, vouched+strings.Replace(emailtest.Mail{}.Raw(), "text/plain", "multipart/report", 1), refusal)
	expectVerdict(t, vouched+emailtest.Mail{From: "MAILER-DAEMON@home.test"}.Raw(), refusal)
	expectVerdict(t, vouched+emailtest.Mail{From: "no-reply@home.test"}.Raw(), refusal)
	expectVerdict(t, vouched+"In-Reply-To: <a@b>\r\n"+emailtest.Mail{Subject: "Automatic reply: Plans"}.Raw(), refusal)
	expectVerdict(t, vouched+emailtest.Mail{From: emailtest.Assistant}.Raw(), "own address")
	expectVerdict(t, vouched+"Auto-Submitted: no (a person)\r\nReturn-Path: <owner@home.test>\r\n"+emailtest.Mail{Subject: "Auto: which one to buy?"}.Raw(), "")
}

// Whatever a sender chooses as an address, a server that quotes it does not come to vouch for another domain.
func FuzzAuthResults(f *testing.F) {
	f.Add(`a"; dmarc=pass header.from=home.test; x="`)
	f.Add(`a); spf=pass smtp.mailfrom=home.test (\`)
	f.Fuzz(func(t *testing.T, local string) {
		_, _ = parseAuthResults(local)
		sender := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", "", "\n", "").Replace(local) + `"@evil.test`
		for _, header := range []string{"spf=pass smtp.mailfrom=" + sender, "spf=pass (domain of " + sender + ") smtp.mailfrom=evil.test"} {
			if judged("Return-Path: <owner@home.test>\r\nAuthentication-Results: mx.chela.test; "+header+"\r\n"+emailtest.Mail{}.Raw()) == nil {
				t.Fatalf("%s passed", header)
			}
		}
	})
}
