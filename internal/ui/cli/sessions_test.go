package cli

import (
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestAnEarlierConversationIsListedSearchedAndDeleted(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	run := func(status int, args string) string {
		t.Helper()
		return exits(t, status, rig.Env, strings.Fields(args)...)
	}
	old := "id:" + rig.Say("Which café in 北京 is open?").SessionID
	run(0, "sessions reset main")
	rig.Say("Water the fern")
	check.Omits(t, run(0, "sessions list --all"), "café")
	check.Contains(t, run(0, "sessions list --earlier"), old, "(earlier in main) Which café", "Water the fern")
	check.Contains(t, run(0, "sessions search CAFE 北京"), old)
	check.Contains(t, run(0, "sessions search cafe --json"), `"earlier": true`)
	check.Contains(t, run(0, "sessions export "+old), "Which café")
	check.Contains(t, run(exitUsage, "sessions archive "+old), "earlier conversation")
	run(0, "sessions delete "+old)
	check.Contains(t, run(0, "sessions search cafe"), "No name or message")
	check.Contains(t, run(exitFailed, "sessions show "+old), "may have been deleted")
	check.Contains(t, run(0, "sessions show main"), "Water the fern")
}
