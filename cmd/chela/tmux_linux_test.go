package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"chela/internal/testkit/check"
)

// pane is chela in a tmux of the test's own, which keeps a screen and a scrollback as any terminal does.
type pane struct {
	*home
	socket string
}

const idle = "Write a message"

// inPane runs chela in a shell that then says how it ended, and whether the terminal is as it was.
const inPane = `was=$(stty -g); sh -c 'echo $$ > pid; exec "$0" "$@"' "$0" "$@"; status=$?
[ "$was" = "$(stty -g)" ] && echo "restored, status $status"; read line`

func (h *home) openPane(width, height int, args ...string) *pane {
	h.Helper()
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CHELA_TEST_TERMINAL") == "1" {
		h.Fatal(err)
	} else if err != nil {
		h.Skip("the terminal chat is tested in tmux, which is not installed")
	}
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	check.Must(h, err)
	p := &pane{home: h, socket: filepath.Join(dir, "s")}
	p.tmux(append([]string{"new-session", "-d", "-x", fmt.Sprint(width), "-y", fmt.Sprint(height), "-c", h.cwd, "sh", "-c", inPane, h.program}, args...)...)
	h.Cleanup(func() {
		if h.Failed() {
			h.Logf("the terminal:\n%s", p.text())
		}
		p.tmux("kill-server")
		check.Must(h, os.RemoveAll(dir))
	})
	return p
}

func (p *pane) tmux(args ...string) string {
	p.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", p.socket}, args...)...)
	cmd.Env = append([]string{"LANG=C.UTF-8"}, p.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

// text is the scrollback and the screen.
func (p *pane) text() string {
	return strings.TrimRight(p.tmux("capture-pane", "-p", "-S", "-"), "\n")
}

// sees waits until the terminal holds each of wants, in that order.
func (p *pane) sees(wants ...string) {
	p.Helper()
	check.Eventually(p, fmt.Sprintf("%q", wants), func() (found bool) {
		rest := p.text()
		for _, want := range wants {
			if _, rest, found = strings.Cut(rest, want); !found {
				break
			}
		}
		return found
	})
}

func (p *pane) shows(text string, times int) {
	p.Helper()
	if got := strings.Count(p.text(), text); got != times {
		p.Errorf("%q is there %d times, want %d", text, got, times)
	}
}

func (p *pane) press(keys ...string) { p.tmux(append([]string{"send-keys"}, keys...)...) }
func (p *pane) types(text string)    { p.press("-l", "--", text) }

func (p *pane) say(text string) {
	p.types(text)
	p.press("Enter")
}

func (p *pane) paste(text string) {
	p.write("clipboard", text)
	p.tmux("load-buffer", filepath.Join(p.dir, "clipboard"), ";", "paste-buffer", "-p")
}

func (p *pane) cursorAt(column int) {
	p.Helper()
	check.Eventually(p, fmt.Sprint("the cursor in column ", column), func() bool { return p.tmux("display", "-p", "#{cursor_x}") == fmt.Sprintln(column) })
}

// ends waits for chela to leave the terminal as it found it.
func (p *pane) ends(status int) {
	p.Helper()
	p.sees(fmt.Sprint("restored, status ", status))
	check.EqualText(p, p.tmux("display", "-p", "#{cursor_flag}"), "1\n")
	p.shows(idle, 0)
}
