package plugin_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"chela/internal/app/builtin"
	"chela/internal/chat/access"
	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/engine/plugin"
	"chela/internal/testkit/check"
	"chela/internal/tools/skill"
)

const ircChannel = `{"id": "IRC", "credentials": [{"key": "serverPassword"}], "settings": [
	{"key": "host", "prompt": "The server"}, {"key": "port", "type": "number"}, {"key": "tls", "type": "boolean"},
	{"key": "join", "type": "list"}, {"key": "auth", "choices": [{"value": "sasl"}, {"value": "none"}]}]}`

func writeChannel(t *testing.T, dir, channel string) {
	check.WriteFile(t, filepath.Join(dir, "chela-plugin.json"), `{"name": "chat", "command": ["true"], "channel": `+channel+`}`)
}

func loadIn(t *testing.T, state, text string) (*config.Config, error) {
	check.WriteFile(t, filepath.Join(state, "chela.json"), text)
	env := config.EnvFrom(os.Environ())
	env["CHELA_STATE_DIR"], env["CHELA_CONFIG_PATH"] = state, filepath.Join(state, "chela.json")
	return config.Load(env, builtin.Registry())
}

func TestAManifestAddsItsChannelToTheConfig(t *testing.T) {
	state := t.TempDir()
	writeChannel(t, filepath.Join(state, "mine", "chat"), ircChannel)
	withChannel := func(keys string) string {
		return `{channels: {irc: {` + keys + `}}, plugins: {load: {paths: ["mine"]}}}`
	}
	cfg, err := loadIn(t, state, withChannel(`serverPassword: "hunter2-hunter2", HOST: "irc.example", port: 6697, tls: true, join: ["#a"],
		allowFrom: ["irc:ada"], groups: {"#a": {requireMention: false}}, accounts: {"../work": {tls: false, auth: "SASL"}}`))
	check.Must(t, err)
	check.Equal(t, len(cfg.Warnings), 0, cfg.Warnings)
	own, _ := cfg.ChannelAccount("irc", "")
	check.Equal(t, cfg.IsSecret("", own.Credentials["serverPassword"]), true)
	check.Equal(t, own.Platform.Credentials[0].Variable, "CHELA_CHANNEL_IRC_SERVER_PASSWORD")
	check.EqualText(t, cfg.Owners(own), "[ada]")
	check.Equal(t, *own.Places["#a"].RequireMention, false)

	work, _ := cfg.ChannelAccount("irc", "../work")
	options, err := json.Marshal(work.Options)
	check.Must(t, err)
	check.Equal(t, string(options), `{"host":"irc.example","port":6697,"tls":false,"join":["#a"],"auth":"sasl"}`)
	check.Equal(t, work.Credentials["serverPassword"], "")
	check.Equal(t, filepath.Dir(work.DataDir), filepath.Join(state, "channels", "irc"))

	for keys, want := range map[string]string{`port: "high"`: "channels.irc.port", `auth: "plain"`: "sasl", `alowFrom: []`: "allowFrom"} {
		_, err = loadIn(t, state, withChannel(keys))
		check.ErrorContains(t, err, want)
	}

	check.Must(t, os.RemoveAll(filepath.Join(state, "mine", "chat")))
	check.WriteFile(t, cfg.Paths.Config, "{}")
	again, err := config.Load(cfg.ProcessEnv, cfg.Registry)
	check.Must(t, err)
	check.Omits(t, fmt.Sprint(again.Platforms.IDs()), "irc")
}

func TestAChannelThatCannotBeUsedSaysWhy(t *testing.T) {
	for channel, want := range map[string]string{
		`{}`:                        "channel.id",
		`{"id": "a", "name": "\""}`: "no double quotes",
		`{"id": "a", "settings": [{"key": "b", "default": "c"}]}`: "needs a prompt",
		`{"id": "cli"}`: "has a meaning in chela already",
		`{"id": "a", "settings": [{"key": "allowfrom"}]}`:                        "has a key allowfrom already",
		`{"id": "a", "settings": [{"key": "b"}], "credentials": [{"key": "B"}]}`: "has a key b already",
		`{"id": "a", "settings": [{"key": "b\" secret:\"true"}]}`:                "must have 1 to 48",
		`{"id": "a", "settings": [{"key": "b", "type": "int"}]}`:                 "string, number, boolean or list",
	} {
		state := t.TempDir()
		writeChannel(t, filepath.Join(state, "plugins", "chat"), channel)
		cfg, err := loadIn(t, state, "{}")
		check.Must(t, err)
		check.Contains(t, plugin.Find(cfg, "")[0].Off, want)
	}
}

func TestAPluginTakesNeitherABuiltInChannelNorOneFromAWorkspace(t *testing.T) {
	state, workspace := t.TempDir(), t.TempDir()
	writeChannel(t, filepath.Join(workspace, "chat"), ircChannel)
	cfg, err := loadIn(t, state, "{}")
	check.Must(t, err)
	check.Contains(t, plugin.Find(cfg, workspace)[0].Off, "a workspace's plugin cannot be a channel")

	writeChannel(t, filepath.Join(state, "plugins", "chat"), `{"id": "telegram"}`)
	cfg, err = loadIn(t, state, "{}")
	check.Must(t, err)
	telegram, _ := cfg.Platforms.Find("telegram")
	check.Equal(t, telegram.Plugin, "")
	check.Equal(t, len(cfg.Platforms), len(builtin.Registry().Platforms))
}

func TestInstallCompilesAPluginFromItsGoSource(t *testing.T) {
	source := t.TempDir()
	check.WriteFile(t, filepath.Join(source, "chela-plugin.json"), `{"name": "built", "command": ["./program"], "goTags": ["wanted"]}`)
	check.WriteFile(t, filepath.Join(source, "go.mod"), "module built\n")
	check.WriteFile(t, filepath.Join(source, "main.go"), "//go:build wanted\n\npackage main\n\nfunc main() { mistake }\n")
	cfg, err := loadIn(t, t.TempDir(), "{}")
	check.Must(t, err)
	var said string
	install := func() (plugin.Plugin, error) {
		return plugin.Install(t.Context(), cfg, skill.Installation{From: source}, func(step string) { said = step })
	}
	_, err = install()
	check.Contains(t, err, "could not be compiled", "mistake")
	check.Equal(t, len(plugin.Find(cfg, "")), 0)

	check.WriteFile(t, filepath.Join(source, "main.go"), "//go:build wanted\n\npackage main\n\nfunc main() {}\n")
	installed, err := install()
	check.Must(t, err)
	check.Contains(t, said, "Building the plugin built")
	info, err := os.Stat(filepath.Join(installed.Dir, "program"))
	check.Must(t, err)
	check.Equal(t, info.Mode()&0o100 != 0, true, "the program is executable")
	check.Equal(t, check.ReadIfAny(filepath.Join(source, "program")), "", "the source folder")
}

func TestAPluginsOwnerIsKnownByTheExactID(t *testing.T) {
	state := t.TempDir()
	writeChannel(t, filepath.Join(state, "plugins", "chat"), `{"id": "chat"}`)
	cfg, err := loadIn(t, state, `{channels: {chat: {allowFrom: ["Sam"]}}}`)
	check.Must(t, err)
	for sender, want := range map[string]access.Verdict{"Sam": access.Answer, "sam": access.Pair, "\u017fam": access.Pair} {
		m := channel.Message{From: channel.Person{ID: sender}, Chat: channel.Chat{Kind: channel.Direct}}
		d := access.Decide(cfg, cfg.ChannelAccounts()[0], m, access.Paired{})
		check.Equal(t, []any{d.Verdict, d.Owner}, []any{want, want == access.Answer}, sender)
	}
}

func TestAPluginThatIsLinkedToAPhoneSendsItsContactsNoPairingCode(t *testing.T) {
	state := t.TempDir()
	writeChannel(t, filepath.Join(state, "plugins", "chat"), `{"id": "chat", "linkHelp": "Open the app."}`)
	for keys, want := range map[string]bool{`enabled: true`: false, `dmPolicy: "pairing"`: true} {
		cfg, err := loadIn(t, state, `{channels: {chat: {`+keys+`}}}`)
		check.Must(t, err)
		check.Equal(t, cfg.ChannelAccounts()[0].OffersPairing(), want, keys)
	}
}

func TestADefaultIsWrittenInItsSettingsType(t *testing.T) {
	state := t.TempDir()
	writeChannel(t, filepath.Join(state, "plugins", "chat"), `{"id": "chat", "settings": [{"key": "a", "prompt": "A", "default": "x"},
		{"key": "b", "prompt": "B", "type": "number", "default": 1000000}, {"key": "c", "prompt": "C", "type": "boolean", "default": true},
		{"key": "d", "prompt": "D", "type": "list", "default": ["#a", "#b"]}, {"key": "e", "prompt": "E"}]}`)
	cfg, err := loadIn(t, state, "{}")
	check.Must(t, err)
	platform, _ := cfg.Platforms.Find("chat")
	var defaults []string
	for _, q := range platform.Questions {
		defaults = append(defaults, q.Default)
	}
	check.Equal(t, defaults, []string{"x", "1000000", "true", "#a,#b", ""})
}
