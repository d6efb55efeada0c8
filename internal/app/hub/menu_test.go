package hub

import "testing"

func TestCommandsNativeGovernsTheMenuAndNotTypedCommands(t *testing.T) {
	for _, c := range []struct {
		everywhere, telegram string
		menu                 bool
	}{{`"auto"`, `null`, true}, {`false`, `null`, false}, {`true`, `false`, false}, {`false`, `true`, true}} {
		settings := `commands: {native: ` + c.everywhere + `, ownerAllowFrom: ["telegram:1"]},
			channels: {telegram: {botToken: "t", allowFrom: [1], commands: {native: ` + c.telegram + `}}}`
		test(t, settings, func(r *rig) {
			if menu := r.inboxes["telegram"].Commands(); (len(menu) > 0) != c.menu {
				t.Errorf("%+v: the menu is %v", c, menu)
			}
			r.write(owner, "/status")
			if r.screen(owner) == "" || len(r.requests()) > 0 {
				t.Errorf("%+v: /status gave %q after %d model calls", c, r.screen(owner), len(r.requests()))
			}
		})
	}
}
