package skill

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// TestAgreesWithOpenClaw needs the folder of the openclaw npm package, and a file with the output
// of `openclaw skills list --json` from an empty home folder and the same PATH.
func TestAgreesWithOpenClaw(t *testing.T) {
	pkg, list := os.Getenv("CHELA_TEST_OPENCLAW"), os.Getenv("CHELA_TEST_OPENCLAW_SKILLS")
	if pkg == "" || list == "" {
		t.Skip("set CHELA_TEST_OPENCLAW and CHELA_TEST_OPENCLAW_SKILLS")
	}
	h := newHome(t)
	h.env["PATH"] = os.Getenv("PATH")
	h.configure(fmt.Sprintf(`{skills: {limits: {maxCandidatesPerRoot: 100000}, load: {extraDirs: [%q, %q]}}}`, filepath.Join(pkg, "skills"), pkg))
	set := h.load()
	check.EqualText(t, set.Problems(), "[]")

	var theirs struct {
		Skills []struct {
			Name, Description, Emoji, Homepage string
			Eligible, UserInvocable            bool
			Missing                            map[string][]string
		}
	}
	data, err := os.ReadFile(list)
	check.Must(h, err)
	check.Must(h, json.Unmarshal(data, &theirs))
	if len(theirs.Skills) == 0 {
		t.Fatal("OpenClaw listed no skills")
	}
	for _, want := range theirs.Skills {
		got := find(t, set, want.Name)
		check.EqualText(t, []any{got.Name, got.Eligible, got.UserInvocable, got.Emoji, got.Homepage, got.Description},
			[]any{want.Name, want.Eligible, want.UserInvocable, want.Emoji, want.Homepage, oneLine(want.Description)})
		for kind, missing := range want.Missing {
			if named := strings.Contains(fmt.Sprint(got.Reasons), "{"+kind+" "); named != (len(missing) > 0) {
				t.Errorf("%s: OpenClaw misses %s %v; chela says %v", want.Name, kind, missing, got.Reasons)
			}
		}
	}
	t.Logf("%d skills loaded, %d compared, %d eligible", len(set.All()), len(theirs.Skills), len(usable(set)))
}
