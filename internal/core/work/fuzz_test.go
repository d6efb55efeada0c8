package work

import (
	"strings"
	"testing"
)

func FuzzSessionKey(f *testing.F) {
	f.Add(" Agent:B:telegram:group:1")
	f.Add("agent::")
	f.Fuzz(func(t *testing.T, name string) {
		if strings.TrimSpace(name) == "" {
			return
		}
		if key := SessionKey("main", name); SessionKey("other", key) != key || key != "agent:"+AgentOf(key)+":"+NameOf(key) {
			t.Errorf("%q is not a whole address", key)
		}
	})
}
