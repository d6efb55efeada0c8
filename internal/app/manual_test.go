package app_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/fakemodel"
)

// toolResult has the scripted model make one call for the owner, who approves what is asked, and
// returns what the model is sent for it.
func toolResult(r *apptest.Rig, name, args string) string {
	r.Helper()
	r.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: name, Args: args}}}, fakemodel.Reply{Text: "done"})
	in := apptest.Input("go")
	in.CanAsk = true
	outcome, err := r.App.Turns.Run(r.Context(), api.TurnRequest{Input: in, OnEvent: func(e event.Event) {
		if request, ok := e.Approval(); ok {
			r.Must(r.App.Waits.Approve(r.Context(), request.ID, approval.AllowOnce, in.From))
		}
	}})
	if err != nil || outcome.Status != work.OK {
		r.Fatalf("%s %s: %+v, %v", name, args, outcome, err)
	}
	results := r.Model.LastRequest().Results()
	return results[len(results)-1]
}

func TestEveryCallThatTheManualSkillPrescribesWorksInTheSandbox(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Say("hello")
	location := regexp.MustCompile(`<location>([^<]*chela-manual[^<]*)</location>`).FindStringSubmatch(r.Model.Requests()[0].Get("messages.0.content").String())
	if location == nil {
		t.Fatal("the prompt does not list the skill")
	}
	instructions := toolResult(r, "read", fmt.Sprintf(`{"path": %q}`, location[1]))
	calls := regexp.MustCompile("`(\\w+) (\\{\".*?\\})`").FindAllStringSubmatch(instructions, -1)
	wants := []string{"security.md", "configuration.md", "agents.defaults", "chela.json", `"fake/a"`, "Saved"}
	if len(calls) != len(wants) {
		t.Fatalf("the skill prescribes %d calls, and %d are checked:\n%s", len(calls), len(wants), instructions)
	}
	for i, call := range calls {
		dir, _ := json.Marshal(filepath.Dir(location[1]))
		args := strings.ReplaceAll(call[2], "{baseDir}", strings.Trim(string(dir), `"`))
		if result := toolResult(r, call[1], args); !strings.Contains(result, wants[i]) {
			t.Errorf("%s %s: no %s in %.300s", call[1], args, wants[i], result)
		}
	}
	if zone, err := config.Get(r.Env, builtin.Registry(), "agents.defaults.userTimezone"); zone != "Europe/Paris" {
		t.Errorf("the patch left %v, %v", zone, err)
	}
}
