package hub

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/chat/channel"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

func (r *rig) failAll(err error) {
	r.locked(func() { r.refuse = func(channel.Part) error { return err } })
}

func (r *rig) failFile(name string, err error) {
	r.locked(func() {
		r.refuse = func(part channel.Part) error {
			if filepath.Base(part.File) == name {
				return err
			}
			return nil
		}
	})
}

// uploads records the content of each file as it is sent, and lets everything through.
func (r *rig) uploads() *[]string {
	var contents []string
	r.locked(func() {
		r.refuse = func(part channel.Part) error {
			if data, err := os.ReadFile(part.File); err == nil {
				contents = append(contents, string(data))
			}
			return nil
		}
	})
	return &contents
}

func (r *rig) copies() int {
	entries, _ := os.ReadDir(filepath.Join(r.State, "outbox"))
	return len(entries)
}

// next has the owner write again, and returns that message as the model read it.
func (r *rig) next() string {
	r.script(false, says("NO_REPLY"))
	r.write(owner, "and now?")
	return r.lastRead()
}

func (r *rig) lastRead() string {
	asked := r.requests()
	return lastWordsOf(asked[len(asked)-1])
}

func TestAQueuedFileCannotBeSwapped(t *testing.T) {
	for _, byTool := range []bool{true, false} {
		test(t, telegram(``), func(r *rig) {
			r.failAll(errors.New("502"))
			r.write(owner, "a reply that holds the next one up")
			r.Write("r.txt", "the real report")
			if r.script(false, says("MEDIA:r.txt")); byTool {
				r.script(false, calling("", "message", `{"media":"r.txt"}`, "NO_REPLY"))
			}
			r.write(owner, "send it")
			r.pass(time.Hour)
			path := filepath.Join(r.Workspace, "r.txt")
			r.Must(errors.Join(os.Remove(path), os.Symlink(filepath.Join(r.State, "chela.json"), path)))
			sent := r.uploads()
			r.restart(time.Minute)
			r.shows(owner, "pong|file:r.txt")
			if len(*sent) != 1 || (*sent)[0] != "the real report" || r.copies() != 0 {
				t.Errorf("by tool %v: sent %q, and %d copies are left", byTool, *sent, r.copies())
			}
		})
	}
}

func TestDeletingASessionErasesWhatItHasNotSent(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		r.Write("r.txt", "report")
		r.script(false, says("private\nMEDIA:r.txt"))
		r.failAll(channel.Permanent("blocked"))
		r.write(owner, "one")
		r.failAll(errors.New("502"))
		r.write(owner, "two")
		r.script(false, says("theirs"))
		r.write(guest, "three")
		_, err := r.App.Sessions.Change(r.Context(), api.ChangeRequest{SessionKey: "agent:main:main", Action: api.Delete})
		r.Must(err)
		r.failAll(nil)
		r.pass(time.Minute)
		r.shows(owner, "")
		r.shows(guest, "theirs")
		if unsent := r.status().Unsent; len(unsent) > 0 || r.copies() > 0 {
			t.Errorf("%d copies are left, and %+v", r.copies(), unsent)
		}
	})
}

func TestTheToolSaysAtOnceThatAFileCannotBeSent(t *testing.T) {
	for name, why := range map[string]string{"big.bin": "larger than", "empty.txt": "empty", "none.txt": "does not exist", "bad.txt": "wrong type"} {
		test(t, telegram(`mediaMaxMb: 0.001`), func(r *rig) {
			r.Write("big.bin", strings.Repeat("x", 2000))
			r.Write("empty.txt", "")
			r.Write("bad.txt", "x")
			r.failFile("bad.txt", channel.Permanent("wrong type"))
			r.script(false, calling("", "message", `{"message":"here","media":"`+name+`"}`, "NO_REPLY"))
			r.write(owner, "send it")
			check.Contains(t, r.lastRead(), why, name)
			check.Omits(t, r.next(), name)
		})
	}
}

func TestTheModelAndThePersonLearnOfAFileThatWasNotSent(t *testing.T) {
	for _, c := range []struct {
		name    string
		refusal error
		why     string
	}{
		{"none.txt", nil, "does not exist"},
		{"bad.txt", channel.Permanent("wrong type"), "wrong type"},
		{"bad.txt", errors.New("the upload broke off"), "broke off"},
	} {
		test(t, telegram(``), func(r *rig) {
			r.Write("bad.txt", "x")
			r.Write("good.txt", "y")
			r.failFile("bad.txt", c.refusal)
			r.script(false, says("Here\nMEDIA:"+c.name+"\nMEDIA:good.txt"))
			r.write(owner, "send them")
			r.pass(10 * time.Minute)
			if got := r.screen(owner); !strings.HasPrefix(got, "Here|("+c.name+" could not be") || !strings.HasSuffix(got, ")|file:good.txt") {
				t.Errorf("the owner sees %q", got)
			}
			if note := r.next(); !strings.Contains(note, c.name) || !strings.Contains(note, c.why) || strings.Contains(note, "good.txt") {
				t.Errorf("the model read %q", note)
			}
		})
	}
}

func TestAFileThatWasRefusedCanBeSentAgainAndIsRemovedWithItsRow(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		r.Write("a.txt", "x")
		r.failFile("a.txt", channel.Permanent("no permission"))
		r.script(false, says("MEDIA:a.txt"))
		r.write(owner, "one")
		r.write(owner, "two")
		r.pass(24 * time.Hour)
		sent := r.uploads()
		_, err := r.App.Chats.RetryMessage(r.Context(), struct{ ID int64 }{r.status().Unsent[0].ID})
		r.Must(err)
		if r.pass(time.Second); len(*sent) != 1 || r.copies() != 1 {
			t.Errorf("sent %q, with %d copies left", *sent, r.copies())
		}
		r.Must(r.DB.Prune(r.Context(), time.Now()))
		if r.pass(2 * time.Hour); r.copies() != 0 {
			t.Error("a copy has outlived its delivery")
		}
	})
}

func TestSecretsAreMaskedInWhatIsSentAndInErrors(t *testing.T) {
	const key = "sk-planted-0123456789"
	test(t, telegram(``), func(r *rig) {
		r.App.Secrets.Add(key)
		r.Write("notes.txt", "key="+key+"\n")
		r.Write("dump.bin", strings.Repeat("\xff", scanChunk-5)+key)
		sent := r.uploads()
		r.script(false, calling("", "message", `{"message":"it is `+key+`","media":"notes.txt"}`, "MEDIA:dump.bin\nMEDIA:"+key))
		r.write(owner, "send it")
		r.failAll(channel.Permanent("refused %s", key))
		r.script(false, says("again"))
		r.write(owner, "again")
		all := r.screen(owner) + strings.Join(*sent, "") + r.status().Unsent[0].Error + r.next()
		if strings.Contains(all, key) || len(*sent) != 1 || !strings.HasPrefix((*sent)[0], "key=[") || !strings.Contains(all, "holds a secret") {
			t.Errorf("%.600q", all)
		}
	})
}

const scanChunk = 1 << 20

func TestASenderHearsAtOnceHowADeliveryWent(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		for _, refusal := range []error{nil, channel.Permanent("blocked"), errors.New("502")} {
			r.failAll(refusal)
			began := time.Now()
			d, err := r.App.Chats.SendMessage(r.Context(), work.Outgoing{Text: "hello"})
			if r.Must(err); time.Since(began) > 0 || (d.Error == "") != (refusal == nil) {
				t.Errorf("after %s on the fake clock: %+v", time.Since(began), d)
			}
		}
	})
}
