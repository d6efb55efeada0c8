package toolcatalog

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"chela/internal/core/tool"
	"chela/internal/testkit/check"
	"chela/internal/tools/toolpool"
)

func TestDeclarationsAreComplete(t *testing.T) {
	seen := map[string]bool{}
	for _, set := range toolsets(Services{}) {
		for _, d := range set.declared {
			if seen[d.Name] || d.Name != strings.ToLower(d.Name) || d.Description == "" || !json.Valid(d.Schema) {
				t.Errorf("%s needs a unique lower-case name, a description and a valid schema", d.Name)
			}
			seen[d.Name] = true
			// A tool with no group would escape a policy that denies group:openclaw.
			if d.Group == "" && d.Source == tool.BuiltIn && toolpool.Declared.Find(d.Name).Name == "" {
				t.Errorf("%s needs a group; use tool.GroupOpenClaw if no other fits", d.Name)
			}
			if d.MainArgument != "" && !strings.Contains(string(d.Schema), `"`+d.MainArgument+`":{`) {
				t.Errorf("%s has no argument %q", d.Name, d.MainArgument)
			}
			if icons, err := os.ReadFile("../../../web/static/vendor/icons.js"); err != nil || d.Icon != "" && !strings.Contains(string(icons), "\n\""+d.Icon+`":`) {
				t.Errorf("the web page has no icon %q for %s (%v)", d.Icon, d.Name, err)
			}
		}
	}
}

// The manual describes these sets, and users' policies rely on them. A new tool may join a set.
func TestToolsKeepTheirGroupsProfilesAndRisk(t *testing.T) {
	const original = "cron edit exec gateway glob grep lsp memory_get memory_search message process read session_status " +
		"sessions_history sessions_list sessions_send sessions_spawn skill_search tool_call tool_search web_fetch web_search write"
	check := func(set, want string, has func(tool.Tool) bool) {
		names := slices.DeleteFunc(strings.Fields(original), func(name string) bool { return !has(All().Find(name)) })
		check.Equal(t, strings.Join(names, " "), want, set)
	}
	for group, want := range map[string]string{
		"fs": "edit glob grep read write", "runtime": "exec process", "web": "web_fetch web_search", "memory": "memory_get memory_search",
		"sessions": "session_status sessions_history sessions_list sessions_send sessions_spawn", "messaging": "message", "automation": "cron gateway",
		"openclaw": strings.NewReplacer("lsp ", "", "tool_call tool_search ", "").Replace(original),
	} {
		check(group, want, func(d tool.Tool) bool { return toolpool.Matches([]string{"group:" + group}, d) })
	}
	for profile, want := range map[tool.Profiles]string{
		tool.Coding:    strings.NewReplacer("gateway ", "", "message ", "", "tool_call tool_search ", "").Replace(original),
		tool.Messaging: "message session_status sessions_history sessions_list sessions_send",
		tool.Minimal:   "session_status",
		tool.Simple:    "edit exec read",
	} {
		check("profile", want, func(d tool.Tool) bool { return d.Profiles&profile != 0 })
	}
	check("high risk", "cron exec gateway process sessions_send sessions_spawn", func(d tool.Tool) bool { return d.Risk == tool.HighRisk })
	check("medium risk", "edit lsp message tool_call write", func(d tool.Tool) bool { return d.Risk == tool.MediumRisk })
	check("owner only", "gateway", func(d tool.Tool) bool { return d.OwnerOnly })
}
