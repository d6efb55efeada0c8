package apptest

import "testing"

func TestConversationOutlivesARestart(t *testing.T) {
	r := New(t, Setup{Config: `agents: {defaults: {model: {primary: "claude/b"}}}`})
	if o := r.Say("first"); o.Reply != "pong" || o.Provider != "claude" || o.Model != "b" {
		t.Fatalf("outcome: %+v", o)
	}
	r.Restart()
	r.Say("second")
	if got := r.Model.Requests()[1].Messages; len(got) != 3 || len(r.Entries(Main)) != 4 {
		t.Errorf("the second request holds %+v", got)
	}
}
