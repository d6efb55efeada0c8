package hub

import (
	"strings"
	"testing"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/testkit/check"
)

func (r *rig) slowFile(from, text string) channel.Message {
	m := r.direct(from, text)
	m.Files = []channel.Attachment{attachment("slow.txt", []byte("x"))}
	r.take(m)
	return m
}

// allRead is the text of the last request.
func (r *rig) allRead() string {
	var all strings.Builder
	asked := r.requests()
	for _, m := range asked[len(asked)-1].Messages {
		all.WriteString(m.Preamble + m.Text() + "\n")
	}
	return all.String()
}

func TestASlowDownloadHoldsOnlyItsOwnChatAndSurvivesARestart(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		file := r.slowFile(owner, "first")
		r.write(owner, "second")
		r.write(guest, "hello")
		r.shows(guest, "pong")
		r.shows(owner, "")
		r.restart(time.Minute)
		r.take(file)
		r.pass(3 * time.Minute)
		all := r.allRead()
		if at := strings.Index(all, "saved as inbox/"); at < 0 || at > strings.Index(all, "second") || strings.Count(all, "first") != 1 {
			t.Errorf("the model read %q", all)
		}
	})
}

func TestStopEndsADownloadAndWhatWaitsBehindIt(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		file := r.slowFile(owner, "first")
		r.write(owner, "second")
		r.write(owner, "/stop")
		r.take(file) // as a platform's history may bring it again
		r.write(owner, "third")
		r.shows(owner, "Stopped, along with 1 waiting.|pong")
		if r.pass(time.Hour); len(r.requests()) != 1 || strings.Contains(r.allRead(), "second") {
			t.Errorf("the model read %q", r.allRead())
		}
	})
}

func TestASenderWhoIsShutOutDuringADownloadIsNotAnswered(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		r.slowFile(guest, "hello")
		r.App.Reconfigure(r.Config(`channels: {telegram: {botToken: "t", allowFrom: [1]}}`))
		if r.pass(time.Hour); len(r.requests()) > 0 {
			t.Errorf("the model read %q", r.allRead())
		}
	})
}

func TestADocumentComesAsText(t *testing.T) {
	lease := []byte(check.ReadFile(t, "../../core/document/testdata/libreoffice.docx"))
	test(t, telegram(``), func(r *rig) {
		m := r.direct(owner, "what is the rent?")
		m.Files = []channel.Attachment{attachment("lease.docx", lease), attachment("cut.docx", lease[:500])}
		r.take(m)
		r.pass(time.Second)
		check.Contains(t, r.allRead(), "Rent is 840", "[Saved as inbox/", "cut.docx: it cannot be read: it is a damaged")
	})
}

func TestAReplyBringsTheFileThatItAnswers(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		for _, text := range []string{"what is that?", "/new"} {
			m := r.direct(owner, text)
			m.QuotedFiles = []channel.Attachment{attachment("plan.pdf", []byte("x"))}
			r.take(m)
			r.pass(time.Second)
		}
		if got := r.allRead(); len(r.requests()) != 1 || !strings.Contains(got, "that this one answers") || !strings.Contains(got, "plan.pdf: saved as") {
			t.Errorf("the model read %q", got)
		}
	})
}
