package skill

import (
	"fmt"
	"slices"
	"testing"

	"chela/internal/testkit/check"
)

func TestKeysWhoseHostsAreKnown(t *testing.T) {
	h := newHome(t)
	for name, variable := range map[string]string{"notes": "NOTION_API_KEY", "tide": "TIDE_KEY", "other": "OTHER_KEY", "plain": "GROQ_API_KEY", "relay": "OPENAI_API_KEY"} {
		h.skill("state/skills/"+name, fmt.Sprintf("primaryEnv: %q", variable))
	}
	h.configure(`{skills: {entries: {
		notes: {apiKey: "notes-key-1234"}, other: {apiKey: "other-key-1234"}, plain: {apiKey: "plain-key-1234", hosts: []},
		tide: {apiKey: "tide-key-1234", env: {TIDE_PORT: "saint-malo"}, hosts: ["Tide.example"]},
		relay: {apiKey: "relay-key-1234", env: {OPENAI_BASE_URL: "https://relay.example"}},
	}}}`)
	var got []string
	for _, key := range h.load().KeysWithHosts() {
		got = append(got, fmt.Sprint(key.Name, "=", key.Value, key.Hosts))
	}
	slices.Sort(got)
	check.EqualText(t, got, []string{"NOTION_API_KEY=notes-key-1234[api.notion.com]", "TIDE_KEY=tide-key-1234[tide.example]"})
}

func TestAStoredSecretMeetsARequirementInTheSandbox(t *testing.T) {
	h := newHome(t)
	h.skill("state/skills/tide", `requires: {env: ["TIDE_KEY"]}`)
	h.library.StoredSecrets = func() []string { return []string{"TIDE_KEY"} }
	check.Equal(t, slices.Contains(usable(h.load()), "tide"), true)
	h.configure(`{agents: {defaults: {sandbox: {mode: "off"}}}}`)
	check.Equal(t, slices.Contains(usable(h.load()), "tide"), false)
}
