package migrate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/app/builtin"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/config/json5"
	"chela/internal/core/llm"
	"chela/internal/host/workspace"
	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/tools/cron"
)

func TestTheConfigComesWithItsCommentsKeysAndFiles(t *testing.T) {
	r := newRig(t, `// my own words
	{
		$include: "parts/models.json5", meta: {lastTouchedVersion: "1"}, canvasHost: {enabled: true}, auth: {order: {p: ["p:b", "p:a"]}},
		agents: {list: [{id: "main", workspace: "/home/gone/.openclaw/workspace"}, {id: "work"}, {id: "away", workspace: "~/elsewhere"}]},
		channels: {telegram: {tokenFile: "bot.txt"}, discord: {token: {source: "file", provider: "vault", id: "/discord"}}},
		secrets: {providers: {vault: {source: "file", path: "~/.openclaw/vault.json"}}}, // and these
		mcp: {servers: {s: {command: "node", args: ["${HOME}/.openclaw/tools/s.js", "/usr/bin:/x/.openclaw/bin"]}}},
		messages: {tts: {auto: "always", provider: "openai", providers: {openai: {baseUrl: "http://voice.invalid", apiKey: "voice-key-123456", voice: "nova"}}}},
		tools: {media: {audio: {models: [{provider: "p", model: "ears"}]}}},
	}`)
	r.theirs("parts/models.json5", `{models: {providers: {p: {baseUrl: "http://p.invalid", apiKey: "${P_KEY}"}}}}`)
	r.theirs(".env", "export P_KEY='key with \"quotes\" and $igns'\r\nOPENCLAW_GATEWAY_URL=ws://old.invalid\r\n")
	r.theirs("agents/main/agent/auth-profiles.json", `{"profiles": {"p:a": {"type": "api_key", "provider": "p", "key": "profile-key-123456"}}}`)
	for _, name := range []string{"bot.txt", "tools/s.js", "workspace/MEMORY.md", "workspace-work/SOUL.md", "skills/tide/SKILL.md", "identity/device.json"} {
		r.theirs(name, name)
	}
	r.theirs("vault.json", `{"discord": "discord-token-123456"}`)

	report := r.move()
	cfg := r.config()
	check.EqualText(r, cfg.Warnings, "[]", "warnings")
	check.Matches(r, r.read("chela.json"), "// my own words", "// and these", "${P_KEY}", "/usr/bin:/x/.openclaw/bin", "!canvasHost", "!$include")
	check.EqualText(r, cfg.Models.Providers["p"].APIKey, `key with "quotes" and $igns`, "the key")
	check.EqualText(r, cfg.ChannelKeys("discord").Credentials["token"], "discord-token-123456", "the token")
	check.EqualText(r, []string{cfg.ChannelKeys("telegram").TokenFile, cfg.MCP.Servers["s"].Args[0], cfg.Agents.List[0].Workspace, cfg.Agents.List[2].Workspace},
		[]string{filepath.Join(r.state, "bot.txt"), filepath.Join(r.state, "tools/s.js"), filepath.Join(r.state, "workspace"), filepath.Join(r.home, "elsewhere")}, "paths")
	check.EqualText(r, []any{cfg.Speech.Speak.APIKey, cfg.Speech.Voice, cfg.Speech.Auto, cfg.Speech.Transcribe.BaseURL, cfg.Speech.Transcribe.Model},
		"[voice-key-123456 nova always http://p.invalid ears]", "voice")
	check.EqualText(r, cfg.Agents.Defaults.MemoryInPrompt, true, "MEMORY.md in the prompt")
	check.EqualText(r, []any{report.Files.Added, report.Skills, r.read("workspace-work/SOUL.md"), r.read("identity/device.json")}, "[6 1 workspace-work/SOUL.md ]", "files")
	check.Matches(r, r.read("agents/main/agent/auth-profiles.json"), "profile-key-123456", `"p:b"`)
	check.Matches(r, r.read(".env"), "!GATEWAY_URL")
	check.Matches(r, report, "lacks: canvasHost", "The sandbox is on", "elsewhere lies outside", "port 18789", "!123456", "!quotes")
	check.Matches(r, counts(r.move()), fmt.Sprint(Count{Found: report.Settings.Found, Unchanged: report.Settings.Found}))
}

func TestWhatCannotBeEnforcedIsShutAndSaid(t *testing.T) {
	const bot = `botToken: "bot-token-123456"`
	denied := func(c *config.Config) any { return c.Tools.Deny }
	accounts := func(c *config.Config) any { return len(c.ChannelAccounts()) }
	for _, c := range []struct {
		settings, said string
		look           func(*config.Config) any
		want           any
	}{
		{`agents: {defaults: {sandbox: {mode: "all", backend: "ssh"}}}`, "commands are switched off", denied, "[group:runtime]"},
		{`tools: {exec: {host: "node"}, deny: ["write"]}`, "commands are switched off", denied, "[write group:runtime]"},
		{`tools: {allow: ["group:unheard-of"]}`, "all tools are switched off", denied, "[*]"},
		{`tools: {allow: ["group:unheard-of", "read"]}`, "unheard-of", func(c *config.Config) any { return c.Tools.ToolPolicy }, "{ [read] [] []}"},
		{`tools: {sandbox: {tools: {deny: ["exec"]}}}, agents: {defaults: {sandbox: {mode: "non-main"}}}`, "holds for all sessions", denied, "[exec]"},
		{`agents: {list: [{id: "a", tools: {exec: {host: "node"}}}]}`, "commands are", func(c *config.Config) any { return c.Agents.List[0].Tools.Deny }, "[group:runtime]"},
		{`gateway: {bind: "lan", tailscale: {mode: "serve"}, auth: {mode: "trusted-proxy"}}`, "this machine only",
			func(c *config.Config) any { return c.Gateway.Bind + " " + c.Gateway.Tailscale.Mode }, "loopback off"},
		{`gateway: {auth: {mode: "token", token: "${UNSET}"}}`, "UNSET is not set", func(c *config.Config) any { return c.Gateway.Auth.Mode }, "token"},
		{`channels: {telegram: {` + bot + `, direct: {"1": {enabled: false}}}}`, "the channel is switched off", accounts, 0},
		{`channels: {telegram: {` + bot + `}}, session: {sendPolicy: {default: "deny"}}`, "channels.telegram", accounts, 0},
		{`channels: {telegram: {` + bot + `}}, bindings: [{agentId: "gone", match: {channel: "telegram"}}]`, "channels.telegram", accounts, 0},
		{`channels: {telegram: {` + bot + `}}, plugins: {deny: ["telegram"]}`, "plugins", accounts, 0},
		{`channels: {telegram: {` + bot + `}, pigeon: {allowFrom: ["1"]}}`, "channels.pigeon", accounts, 1},
		{`channels: {telegram: {` + bot + `, groups: {"-1": {toolsBySender: {"*": {deny: ["exec"]}}}}}}`, "that group is switched off",
			func(c *config.Config) any { return *c.ChannelAccounts()[0].Places["-1"].Enabled }, false},
		{`channels: {defaults: {groupPolicy: "disabled"}, telegram: {` + bot + `}}`, "", func(c *config.Config) any { return c.ChannelAccounts()[0].GroupPolicy }, "disabled"},
		{`tools: {web: {search: {provider: "perplexity", apiKey: "for-another-service"}}}`, "web_search", func(c *config.Config) any { return c.Tools.Web.Search.APIKey }, ""},
	} {
		r := newRig(t, "{"+c.settings+"}")
		report, err := OpenClaw(t.Context(), Options{Env: r.env})
		check.Must(r, err)
		check.Matches(r, report, c.said, "!Failed")
		check.EqualText(r, c.look(r.config()), c.want, c.settings)
	}
}

func TestOnlyTheUserIsTheOwner(t *testing.T) {
	for _, c := range []struct{ settings, paired, want string }{
		{`channels: {telegram: {}}`, `"tg:7", 8`, "[telegram:7]"},
		{`channels: {telegram: {allowFrom: ["@name", 5, 6]}}`, `"7"`, "[telegram:5]"},
		{`channels: {telegram: {allowFrom: [5]}}, commands: {ownerAllowFrom: ["telegram:8"]}`, `"7", "8"`, "[telegram:8]"},
		{`channels: {telegram: {allowFrom: [5, 6]}}, commands: {allowFrom: {telegram: ["9"]}}`, ``, "[]"},
		{`channels: {telegram: {dmPolicy: "open", allowFrom: ["*"]}}`, `"7"`, "[]"},
	} {
		r := newRig(t, "{"+strings.Replace(c.settings, "telegram: {", `telegram: {botToken: "bot-token-123456", `, 1)+"}")
		r.theirs("credentials/telegram-default-allowFrom.json", `{"allowFrom": [`+c.paired+`]}`)
		report, err := OpenClaw(t.Context(), Options{Env: r.env})
		check.Must(r, err)
		cfg := r.config()
		check.EqualText(r, report.Owners, c.want, c.settings)
		check.EqualText(r, cfg.Owners(cfg.ChannelAccounts()[0]), strings.ReplaceAll(c.want, "telegram:", ""), c.settings)
	}

	r := newRig(t, `{channels: {telegram: {botToken: "bot-token-123456"}}}`)
	r.theirs("credentials/telegram-allowFrom.json", `{"allowFrom": ["7", "8"]}`)
	r.move()
	r.using(func(a *app.App, _ *store.Store) {
		pairings, err := a.Pairings.List(t.Context(), api.PairingQuery{})
		check.Must(r, err)
		for _, p := range pairings {
			check.EqualText(r, p.Owner, p.Sender == "7", "whether "+p.Sender+" is the owner")
		}
		check.EqualText(r, len(pairings), 2, "pairings")
	})
	r.theirs("credentials/telegram-allowFrom.json", `{"allowFrom": ["8"]}`)
	check.EqualText(r, r.move().Owners, "[]", "owners once the first has gone")
}

func TestApprovalsOnlyTighten(t *testing.T) {
	r := newRig(t, `{agents: {list: [{id: "main"}, {id: "b", tools: {exec: {security: "deny"}}}]}}`)
	r.theirs("exec-approvals.json", `{"defaults": {"security": "allowlist"}, "agents": {"b": {"security": "full"}, "main": {"ask": "always", "allowlist": [
		{"pattern": "/usr/bin/date"}, "/bin/ls", {"pattern": "/usr/bin/python3", "argPattern": "^safe$"}]}}}`)
	check.Matches(r, r.move().NotCarried, "python3")
	policy := func(agent string) (said string) {
		r.using(func(a *app.App, _ *store.Store) {
			p, err := a.Approvals.ExecPolicy(t.Context(), agent)
			check.Must(r, err)
			said = fmt.Sprint(p.Security, " ", p.Ask, " ", len(p.Allowlist))
		})
		return said
	}
	check.EqualText(r, policy("main"), "allowlist always 2", "main")
	check.EqualText(r, policy("b"), "deny off 0", "b")
	r.theirs("exec-approvals.json", `{"agents": `)
	r.try()
	check.EqualText(r, policy("main"), "allowlist on-miss 2", "main, with the file damaged")
	r.theirs("exec-approvals.json", `{"agents": {"main": {"allowlist": ["/bin/ls"]}}}`)
	r.move()
	check.EqualText(r, policy("main"), "full off 1", "main, with the file mended")
}

const daily = `{"id": "daily", "enabled": true, "schedule": {"kind": "cron", "expr": "0 7 * * *"}, "payload": {"kind": "agentTurn", "message": "brief", "model": "x/y"},
	"state": {"nextRunAtMs": 1}}`

func jobsFile(jobs ...string) string { return `{"jobs": [` + strings.Join(jobs, ",") + `]}` }

func (r *rig) jobs() (all []string) {
	r.using(func(a *app.App, _ *store.Store) {
		listing, err := a.Jobs.List(r.Context(), cron.Query{IncludeDisabled: true})
		check.Must(r, err)
		for _, j := range listing.Jobs {
			all = append(all, j.ID+map[bool]string{true: " on", false: " off"}[j.Enabled])
			check.EqualText(r, j.Enabled && j.State.NextRunAtMs < j.CreatedAtMs, false, "whether "+j.ID+" is due for the past")
		}
	})
	return all
}

func TestJobsNeverFireForThePastAndFollowOpenClaw(t *testing.T) {
	r := newRig(t, `{}`)
	once := func(id, at string) string {
		return fmt.Sprintf(`{"id": %q, "schedule": {"kind": "at", "at": %q}, "payload": {"kind": "systemEvent", "text": "tea"}}`, id, at)
	}
	r.theirs("cron/jobs.json", jobsFile(daily, once("past", "2020-01-01T00:00:00Z"), once("sent", "2999-01-01T00:00:00Z"), once("mine", "2999-01-01T00:00:00Z"),
		`{"id": "shell", "schedule": {"kind": "every", "everyMs": 60000}, "payload": {"kind": "command"}}`))
	check.Matches(r, r.move(), "its time has passed", "the job shell: chela has no payload", "run twice")
	check.Matches(r, r.jobs(), "daily on", "past off", "sent on")
	r.using(func(a *app.App, _ *store.Store) {
		_, err := a.Jobs.UpdateAs(t.Context(), "mine", cron.Fields{"enabled": false}, nil)
		check.Must(r, err)
	})
	r.theirs("cron/jobs.json", jobsFile(strings.Replace(daily, `"brief", "model": "x/y"`, `"longer"`, 1), once("past", "2020-01-01T00:00:00Z"), once("mine", "2998-01-01T00:00:00Z")))
	check.EqualText(r, r.move().Jobs, Count{Found: 3, Updated: 1, Unchanged: 1, Kept: 1, Removed: 1}, "jobs")
	check.Matches(r, r.jobs(), "mine off", "!sent")
	r.using(func(a *app.App, _ *store.Store) {
		job, err := a.Jobs.Get(t.Context(), cron.Query{ID: "daily"})
		check.Must(r, err)
		check.EqualText(r, job.Payload.Message+job.Payload.Model, "longer", "the payload")
	})
}

func TestTheStateDatabaseGivesJobsSendersApprovalsAndKeys(t *testing.T) {
	r := newRig(t, `{channels: {telegram: {botToken: {source: "store", provider: "default", id: "BOT"}}}}`)
	exec := r.database(stateDatabase, `
		CREATE TABLE cron_jobs (store_key, job_id, declaration_key, job_json, sort_order);
		CREATE TABLE cron_job_scratch (store_key, job_id, content);
		CREATE TABLE channel_pairing_allow_entries (channel_key, account_id, entry, sort_order, updated_at);
		CREATE TABLE exec_approvals_config (config_key, raw_json);
		CREATE TABLE config_machine_state (state_key, value_json);
		CREATE TABLE secret_store_entries (scope_kind, name, value, deleted_at_ms);
		INSERT INTO cron_job_scratch VALUES ('s', 'beat', '- water the plants');
		INSERT INTO channel_pairing_allow_entries VALUES ('telegram', 'default', '2', 1, 1), ('telegram', 'default', '9', 0, 1), ('signal', 'default', '+1', 0, 1);
		INSERT INTO exec_approvals_config VALUES ('current', '{"agents": {"*": {"allowlist": [{"pattern": "/bin/ls"}]}}}');
		INSERT INTO config_machine_state VALUES ('authProfiles.store', '{"profiles": {"p:a": {"type": "token", "provider": "p", "token": "shared-123456"}}}');
		INSERT INTO secret_store_entries VALUES ('team', 'BOT', 'stored-123456', NULL), ('team', 'OTHER', 'unused-123456', NULL)`)
	exec(`INSERT INTO cron_jobs VALUES ('s', 'daily', NULL, ?, 0), ('s', 'beat', 'heartbeat:main', '{}', 1), ('s', 'guest', NULL, ?, 2)`,
		daily, strings.Replace(daily, `"daily"`, `"guest", "scheduledToolPolicy": {"mode": "account"}`, 1))
	r.theirs("cron/jobs.json", jobsFile(strings.Replace(daily, "daily", "left-over", 1)))

	report := r.move()
	check.Matches(r, r.jobs(), "daily on", "guest off", "!left-over", "!beat")
	check.EqualText(r, []any{report.Senders.Added, report.Approvals.Added, report.Profiles.Added, report.Owners}, "[2 1 1 [telegram:9]]", "counts")
	check.EqualText(r, r.read("workspace/HEARTBEAT.md"), "- water the plants", "the checklist")
	check.EqualText(r, r.config().ChannelKeys("telegram").Credentials["botToken"], "stored-123456", "the token")
	check.Matches(r, r.read(".env"), "!unused")
	check.Matches(r, report, "paired on signal", "!123456")
}

func TestWhatIsTheUsersInChelaStays(t *testing.T) {
	settings := `{models: {providers: {p: {baseUrl: "http://theirs.invalid", apiKey: "their-key-123456"}}}, tools: {deny: ["exec"]},
		agents: {defaults: {timeoutSeconds: %[1]d, maxConcurrent: %[1]d, bootstrapMaxChars: %[1]d}, entries: {main: {}%[2]s}}}`
	r := newRig(t, fmt.Sprintf(settings, 1, `, locked: {tools: {deny: ["*"]}}`))
	r.ours("chela.json", "{ // mine\n"+`models: {providers: {p: {baseUrl: "http://ours.invalid"}}}, tools: {deny: ["write"]}}`)
	r.ours(".env", "SHARED=ours")
	check.Must(r, workspace.Prepare(filepath.Join(r.state, "workspace"), true))
	r.ours("workspace/USER.md", "mine")
	fill := func(content string) {
		r.theirs(".env", "SHARED=theirs\nFOLLOWS="+content)
		for _, name := range []string{"USER.md", "IDENTITY.md", "edited", "deleted", "follows"} {
			r.theirs("workspace/"+name, content)
		}
	}
	fill("first")
	check.Matches(r, r.move().Kept, "models.providers.p", "USER.md", "SHARED")
	check.EqualText(r, []string{r.read("workspace/IDENTITY.md"), r.read("workspace/BOOTSTRAP.md")}, "[first ]", "the starter files")

	r.ours("workspace/edited", "mine")
	check.Must(r, os.Remove(filepath.Join(r.state, "workspace/deleted")))
	_, err := config.Set(r.env, builtin.Registry(), "agents.defaults.timeoutSeconds", "50")
	check.Must(r, err)
	_, err = config.Unset(r.env, builtin.Registry(), "agents.defaults.maxConcurrent")
	check.Must(r, err)
	fill("second")
	r.theirs("openclaw.json", fmt.Sprintf(settings, 2, ""))
	r.move()

	cfg := r.config()
	d := cfg.Agents.Defaults
	check.EqualText(r, []any{d.TimeoutSeconds, d.MaxConcurrent, d.BootstrapMaxChars, cfg.Tools.Deny, cfg.AgentIDs()}, "[50 4 2 [write exec] [main]]", "settings")
	check.Matches(r, r.read("chela.json"), "// mine", "ours.invalid", "!their-key")
	check.EqualText(r, r.read(".env"), "SHARED=ours\nFOLLOWS=second\n", ".env")
	check.EqualText(r, []string{r.read("workspace/USER.md"), r.read("workspace/edited"), r.read("workspace/deleted"), r.read("workspace/follows")}, "[mine mine  second]", "files")
}

func TestLinksAreCopiedAndNotFollowed(t *testing.T) {
	r := newRig(t, `{}`)
	check.WriteFile(r, filepath.Join(r.home, "private", "key"), chain("outside", user("private")))
	r.theirs("skills/tide/SKILL.md", "tide")
	r.theirs("workspace/real", "real")
	r.theirs("workspace-b/file", "b")
	r.theirs("agents/main/sessions/sessions.json", "{}")
	r.ours("other", "")
	for link, target := range map[string]string{
		".openclaw/workspace/out": "../../private", ".openclaw/workspace/tide": filepath.Join(r.source, "skills/tide"),
		".openclaw/agents/main/sessions/s.jsonl": filepath.Join(r.home, "private/key"), ".chela/workspace-b": filepath.Join(r.source, "workspace"),
	} {
		if err := os.Symlink(target, filepath.Join(r.home, link)); err != nil {
			t.Skip(err)
		}
	}
	report := r.try()
	check.Matches(r, report.Failed, "s.jsonl it is reached by a link")
	check.EqualText(r, report.Kept, "[workspace-b]", "kept")
	for name, want := range map[string]string{"out": filepath.Join(r.home, "private"), "tide": filepath.FromSlash("../skills/tide")} {
		target, err := os.Readlink(filepath.Join(r.state, "workspace", name))
		check.Must(r, err)
		check.EqualText(r, target, want, name)
	}
}

func TestAMoveThatCannotBeginWritesNothing(t *testing.T) {
	r := newRig(t, `{}`)
	before := survey(r.home)
	for said, opts := range map[string]Options{
		"cannot be read as a folder": {Env: r.env, Dir: filepath.Join(r.home, "none")},
		"is not OpenClaw's":          {Env: r.env, Dir: r.home},
		"must lie apart":             {Env: config.Env{"HOME": r.home, "CHELA_STATE_DIR": filepath.Join(r.source, "chela")}},
	} {
		_, err := OpenClaw(t.Context(), opts)
		check.EqualText(r, errors.Is(err, ErrNotStarted), true, said)
		check.Matches(r, err, said)
	}
	check.EqualText(r, survey(r.home), before, "the home folder")
}

func FuzzRewordSaysWhatIsWanted(f *testing.F) {
	f.Add("// c\n{a: 1, b: [1, {c: 2}], a: 3, /* d */ e: {}}", `{"b": [1, {}], "e": {"f": null}, "a": "x"}`)
	f.Add("0", "\"\xde\"")
	f.Fuzz(func(t *testing.T, document, wanted string) {
		document, wanted = texts.DecodeLossy([]byte(document)), texts.DecodeLossy([]byte(wanted)) // as files are read
		want, err := json5.Parse(wanted)
		if err != nil || want == nil {
			return
		}
		repeats := false
		walk(nodePath{want}, func(at nodePath) {
			keys := map[string]bool{}
			for _, child := range at.last().Children {
				repeats, keys[child.Key] = repeats || keys[child.Key] && at.last().Kind == json5.Object, true
			}
		})
		if got, err := json5.Parse(editToMatch(document, want)); !repeats && (err != nil || fingerprint(got) != fingerprint(want)) {
			t.Errorf("got %s: %v", editToMatch(document, want), err)
		}
	})
}

func FuzzUnwrapLosesNothing(f *testing.F) {
	f.Add("System: [now] x\n\nSender (untrusted metadata):\n```json\n{}\n```\n\n[Sun 2026-03-01 10:00 UTC] hi")
	f.Fuzz(func(t *testing.T, written string) {
		m := llm.UserText(written)
		splitPreamble(&m)
		if got := m.Preamble + m.Content[0].Text; !strings.HasPrefix(written, "[Bootstrap") && strings.ReplaceAll(got, " ", "") != strings.ReplaceAll(written, " ", "") {
			t.Errorf("got %q", got)
		}
	})
}
