package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// terminal is chela on a pseudo-terminal, so that Ctrl-C and Ctrl-D are the kernel's. With no TERM,
// the chat on it goes line by line.
type terminal struct {
	*process
	keyboard *os.File
	seen     int // how much of the screen has been matched so far
}

func (h *home) openTerminal(args ...string) *terminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check.Must(h, err)
	h.Cleanup(func() { _ = master.Close() })
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	check.Must(h, err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	check.Must(h, err)
	defer slave.Close()
	p := h.command(args...)
	p.Stdin, p.Stdout, p.Stderr, p.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check.Must(h, p.Start())
	go func() { _, _ = io.Copy(&p.stdout, master) }() // ends with the process
	h.Cleanup(func() {
		if h.Failed() {
			h.Logf("the screen:\n%s", &p.stdout)
		}
	})
	return &terminal{process: p, keyboard: master}
}

// types presses keys, and then waits for each of sees to appear, in order.
func (t *terminal) types(keys string, sees ...string) {
	t.h.Helper()
	_, err := t.keyboard.WriteString(keys)
	check.Must(t.h, err)
	for _, want := range sees {
		check.Eventually(t.h, fmt.Sprintf("%q", want), func() bool {
			i := strings.Index(t.stdout.String()[t.seen:], want)
			if i >= 0 {
				t.seen += i + len(want)
			}
			return i >= 0
		})
	}
}

const prompt, ctrlC, ctrlD = "\n> ", "\x03", "\x04"

func TestChatStreamsAndRemembers(t *testing.T) {
	h := newHome(t)
	h.model.Play(execReply("echo 42"), fakemodel.Reply{Text: "It is[[reply_to_current]]\x1b[2J done."})
	term := h.openTerminal()
	term.types("", "chela, with openai/", "/help", prompt)
	term.types("My name is Ada\n", "Let me see.", "→ exec echo 42", "✓ 42", "It is[2J done.", prompt)
	term.types("/help\n", "/compact", prompt)
	term.types(ctrlD)
	screen, _ := term.exits(0)
	check.EqualText(h, strings.Count(screen, "done."), 1)

	term = h.openTerminal()
	term.types("", `Going on with "My name is Ada"`, prompt)
	term.types("Who am I?\n", "done.", prompt)
	check.Contains(h, h.model.LastRequest().Said(), "Ada")
	term.types(ctrlC)
	term.exits(130)
}

func TestChatGoesOnAfterAStopOrAnError(t *testing.T) {
	h := newHome(t)
	h.env = append(h.env, "TERM=dumb")
	h.model.Play(fakemodel.Reply{Text: strings.Repeat("streaming ", 40), Stall: true}, fakemodel.Reply{Status: 401, Error: "bad key"})
	term := h.openTerminal()
	term.types("", prompt)
	term.types("one\n", "streaming")
	term.types(ctrlC, "(stopped)", prompt)
	term.types("two\n", "error: ", "bad key", prompt)
	term.types("/exit\n")
	screen, _ := term.exits(0)
	check.EqualText(h, strings.Count(screen, "\x1b"), 0)
}

func TestChatOffersTheRepository(t *testing.T) {
	h := newHome(t)
	h.write("My Repo/.git/HEAD", "")
	h.write("My Repo/src/a.go", "")
	h.cwd = filepath.Join(h.dir, "My Repo", "src")
	root := filepath.Dir(h.cwd)
	for _, visit := range []struct{ answer, workspace string }{{"\n", filepath.Join(h.state, "workspace")}, {"Y\n", root}, {"", root}} {
		term := h.openTerminal()
		if visit.answer != "" {
			term.types("", root+"? [y/N]")
		}
		term.types(visit.answer, " in "+visit.workspace+"\r", prompt)
		term.types("hi\n"+ctrlD, "pong") // leaving waits for the reply
		term.exits(0)
		check.Contains(h, h.model.LastRequest().System, visit.workspace)
	}
	inRepository, _ := os.ReadDir(root)
	check.EqualText(h, len(inRepository), 2)
}

func TestChatFromAPipe(t *testing.T) {
	h := newHome(t)
	for _, piped := range []string{"\uFEFFa\r\n\r\né", "\xff\xfea\x00\n\x00\xe9\x00\n\x00", "a\né\n/exit\nb\n"} {
		stdout, stderr := h.start(strings.NewReader(piped)).exits(0)
		check.EqualText(h, stdout+stderr, "pong\npong\n")
		check.Contains(h, h.model.LastRequest().Fresh(), "] é")
	}
	_, stderr := h.start(strings.NewReader("\x7fELF\x00\x01\x02\x00")).exits(2)
	check.Contains(h, stderr, "binary")
	_, stderr = h.start(strings.NewReader("caf\xe9\n")).exits(2)
	check.Contains(h, stderr, "not in UTF-8")

	h.model.Play(fakemodel.Reply{Status: 401, Error: "bad key"}, fakemodel.Reply{Text: "fine"})
	_, stderr = h.start(strings.NewReader("a\n")).exits(1)
	check.Contains(h, stderr, "bad key")
}
