package hub

import (
	"strings"
	"testing"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/core/approval"
	"chela/internal/testkit/check"
)

func TestACommandIsShownLineByLineWithNothingHidden(t *testing.T) {
	got := approval.Request{Summary: "run a command", Command: "ls\nrm x\r", Cwd: "/a\nb"}.Markdown()
	check.Contains(t, got, "```\n# run a command\nls\n"+`rm x\r`+"\n"+`# in /a\nb`+"\n```")
}

func TestOnlyTheOwnersPressAnswersARequest(t *testing.T) {
	test(t, telegram(``)+`, tools: {exec: {mode: "ask"}}`, func(r *rig) {
		r.script(false, calling("", "exec", `{"command":"touch a"}`, "never mind"))
		inGroup := func(from, text string) {
			m := r.direct(from, text)
			m.Chat, m.Addressed = channel.Chat{ID: "-5", Kind: channel.Group}, true
			r.take(m)
			r.pass(time.Second)
		}
		waiting := func() int {
			requests, err := r.App.Waits.Approvals(r.Context(), "")
			r.Must(err)
			return len(requests)
		}
		inGroup(owner, "go")
		r.restart(time.Second)
		if len(r.posts) != 1 || len(r.posts[0].part.Buttons) != 3 || !strings.Contains(r.screen("-5"), "touch a") {
			t.Fatalf("the group sees %q", r.screen("-5"))
		}
		buttons := r.posts[0].part.Buttons
		for _, button := range buttons {
			if len(button.Command) > 64 { // the most that Telegram takes
				t.Errorf("%q is too long", button.Command)
			}
		}
		if inGroup(guest, buttons[2].Command); waiting() != 1 {
			t.Fatal("a guest's press counted")
		}
		if inGroup(owner, buttons[2].Command); waiting() != 0 || !strings.Contains(r.screen("-5"), "never mind") {
			t.Errorf("the group sees %q", r.screen("-5"))
		}
	})
}
