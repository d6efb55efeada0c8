package migrate

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"chela/internal/app"
	"chela/internal/base/texts"
	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/tools/cron"
)

func TestHarmlessKeysSwitchNothingOff(t *testing.T) {
	for _, settings := range []string{
		`commands: {native: "auto", nativeSkills: "auto", restart: true, ownerDisplay: "raw", useAccessGroups: true}`,
		`commands: {native: 3, restart: "perhaps", adminOnly: true, ownerAllowFrom: "telegram:1"}`,
		`messages: {queue: {mode: "odd"}, groupChat: {mentionPatterns: ["(?<=a)b"]}}`,
		`channels: {telegram: {note: "mine", streamMode: "off", historyLimit: -1, allowFrom: 5, requireMention: "often", blockStreaming: true}}`,
		`channels: {telegram: {allowFrom: ["5", {}], direct: {"5": {systemPrompt: "x"}}}, wecom: {allowFrom: ["*"]}}`,
		`channels: {telegram: {groups: {"*": {toolsBySender: {"*": {deny: ["exec"]}}}}}}`,
		`session: {dmScope: "odd", sendPolicy: {default: "allow", rules: [{action: "deny", match: {channel: "signal"}}]}}`,
		`bindings: [{agentId: "Night Owl", note: "x", match: {channel: "telegram"}}], agents: {list: [{id: "main"}, {id: "Night Owl"}]}`,
		`tools: {colour: "red", web: {search: {braveApiKey: "x"}}}, mcpServers: {a: {command: "a", auth: "x"}}`,
	} {
		r := newRig(t, `{$include: "bot.json", `+settings+`}`)
		r.theirs("bot.json", `{channels: {telegram: {botToken: "bot-token-123456"}}}`)
		report, err := OpenClaw(t.Context(), Options{Env: r.env})
		check.Must(r, err)
		check.Matches(r, report, "!switched off", "!Failed")
		cfg := r.config()
		check.EqualText(r, fmt.Sprint(len(cfg.ChannelAccounts()), cfg.Tools.Deny, cfg.Warnings), "1 [] []", settings)
	}
}

func TestALimitOnGroupsThatCannotBeKeptClosesOnlyGroups(t *testing.T) {
	r := newRig(t, `{channels: {discord: {token: "bot-token-123456", guildPolicy: "disabled", guilds: {"1": {groupPolicy: "open"}}}}}`)
	check.Matches(r, r.move(), "groups are not answered")
	account := r.config().ChannelAccounts()[0]
	check.EqualText(r, []string{account.DMPolicy, account.GroupPolicy, account.Places["1"].GroupPolicy}, "[pairing disabled disabled]", "policies")
}

func TestOneOddValueCostsOnlyItsField(t *testing.T) {
	r := newRig(t, `{models: {providers: {p: {baseUrl: "http://127.0.0.1:1", auth: "odd", models: ["a", {id: "b", contextWindow: "big", input: "text"}]}}},
		agents: {list: [{id: "main", name: {}, thinkingDefault: "odd"}]},
		hooks: {mappings: [{match: {path: "a"}, messageTemplate: "x", timeoutSeconds: "soon"}]}}`)
	job := func(id, more, schedule, payload string) string {
		return fmt.Sprintf(`{"id": %q, %s "schedule": {"kind": "cron", "expr": "0 7 * * *", %s}, "payload": {"kind": "agentTurn", "message": "m", %s}}`, id, more, schedule, payload)
	}
	r.theirs("cron/jobs.json", jobsFile(
		job("numbers", `"enabled": "true", "createdAtMs": "yesterday",`, `"staggerMs": 1.5`, `"timeoutSeconds": "90"`),
		job("words", `"wakeMode": "soon", "sessionTarget": "any",`, `"tz": "Mars/Olympus"`, `"thinking": "hard", "fallbacks": ["p/b"]`),
		job("delivery", `"delivery": {"mode": "pigeon"},`, ``, ``),
		job("older", ``, ``, `"deliver": true, "channel": "signal", "to": 1555`),
		job("agent", `"agentId": "gone",`, ``, ``),
		job("tools", ``, ``, `"toolsAllow": {"read": true}`),
		`{"id": "once", "schedule": {"kind": "at", "atMs": 32472144000000}, "payload": {"kind": "systemEvent", "text": "tea"}}`))
	check.Matches(r, r.move().WillNotWork, "words does without its tz", "its thinking", "its wakeMode", "own fallbacks", "delivery reports nowhere", "older reports to signal", "lacks its agent")
	check.Matches(r, r.jobs(), "numbers on", "words on", "delivery on", "older on", "agent off", "tools off", "once on")
	r.using(func(a *app.App, _ *store.Store) {
		job, err := a.Jobs.Get(t.Context(), cron.Query{ID: "numbers"})
		check.Must(r, err)
		check.EqualText(r, job.Payload.TimeoutSeconds, 90, "the time limit")
	})
	cfg := r.config()
	models := cfg.Models.Providers["p"].Models
	check.EqualText(r, fmt.Sprintln(models[0].ID, models[1].ID, models[1].Input, len(cfg.Agents.List), len(cfg.Hooks.Mappings)), "a b [text] 1 1\n", "what is left")
	check.EqualText(r, r.move().Jobs.Updated, 0, "jobs that a second move changes")
}

func TestTheReportNamesWhatWillNotWork(t *testing.T) {
	r := newRig(t, `{agents: {defaults: {
			model: {primary: "openai-codex/gpt-5.2", fallbacks: ["anthropic/claude-opus-4-6", "groq/unpaid"]},
			heartbeat: {model: "nowhere/tick"}, imageModel: {primary: "google/eyes"}}},
		skills: {entries: {weather: {enabled: true}, unwanted: {enabled: false}}}}`)
	r.theirs("agents/main/agent/auth-profiles.json", `{"profiles": {"anthropic:default": {"type": "api_key", "provider": "anthropic", "key": "private-profile-key"}}}`)
	r.theirs(".env", "TIDE_KEY=private-tide-key\nSHOP_TOKEN=private-shop-token\n")
	skill := func(dir, requires, body string) {
		r.theirs(dir+"/SKILL.md", "---\ndescription: d\nmetadata: {openclaw: {requires: {"+requires+"}}}\n---\n"+body)
	}
	skill("workspace/skills/fine", `env: ["TIDE_KEY"]`, "Use $TIDE_KEY.")
	skill("workspace/skills/surfer", `config: ["canvasHost.enabled"]`, "")
	skill("workspace/skills/shopper", ``, "Send $SHOP_TOKEN.")
	skill("skills/homesick", ``, "Run ~/.openclaw/skills/homesick/go.sh, then openclaw message send.")
	skill("skills/latin", ``, "Gr\xfc\xdfe")
	r.theirs("cron/jobs.json", jobsFile(daily))
	for _, dry := range []bool{true, false} {
		report, err := OpenClaw(t.Context(), Options{Env: r.env, DryRun: dry})
		check.Must(r, err)
		check.Matches(r, report.WillNotWork, "model openai-codex/gpt-5.2", "model groq/unpaid", "model nowhere/tick", "model google/eyes", "!claude-opus",
			"skill weather", "skill surfer", "shopper mentions SHOP_TOKEN", "homesick names a path", "`openclaw message`", "not in UTF-8", "!skill fine", "!unwanted",
			"job daily its model x/y")
		check.Matches(r, report, "Will not work as before", "!private-", "!chela-migrate-")
	}
}

func TestSourcesThatAreNotUTF8AreNamed(t *testing.T) {
	for _, name := range []string{"openclaw.json", ".env", "cron/jobs.json", "agents/main/agent/auth-profiles.json"} {
		r := newRig(t, `{}`)
		r.theirs(name, "{\"a\": \"Gr\xfc\xdfe\"}")
		check.Matches(r, r.try().Failed, filepath.Base(name), "not in UTF-8")
	}
	r := newRig(t, `{}`)
	r.session("s1", `"type":"message","message":{"role":"user","content":"Gr`+"\xfc"+`n"}`, reply("yes"))
	check.Matches(r, r.move(), "s1.jsonl: is not all in UTF-8")
}

func TestAMoveKeepsTheEncodingOfChelasFiles(t *testing.T) {
	wide := func(text string) string { return string(texts.EncodeLike([]byte("\xff\xfe"), text)) }
	r := newRig(t, `{}`)
	check.Must(r, os.Rename(filepath.Join(r.source, "openclaw.json"), filepath.Join(r.source, "moltbot.json")))
	r.theirs(".env", "B=你好\n")
	r.ours(".env", wide("A=Grüße\r\n"))
	r.ours("chela.json", wide("{} // Grüße\r\n"))
	r.move()
	check.EqualText(r, r.read(".env"), wide("A=Grüße\r\nB=你好\r\n"), ".env")
	check.Matches(r, r.read("chela.json"), wide("{"), wide("// Grüße\r\n")[2:], wide("memoryInPrompt")[2:])
}
