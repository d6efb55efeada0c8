package config

import (
	"fmt"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// withBots is a config with a bot on each platform, and one more setting at a dotted key.
func withBots(t *testing.T, key, value string) home {
	parts := strings.Split(key, ".")
	h := newHome(t, `{$include: "bots.json", `+strings.Join(parts, ": {")+": "+value+strings.Repeat("}", len(parts)))
	h.write("bots.json", `{channels: {telegram: {botToken: "t"}, discord: {token: "d"}, slack: {botToken: "s", appToken: "a"}}}`)
	return h
}

func TestHarmlessKeysLeaveEveryChannelOn(t *testing.T) {
	for key, value := range map[string]string{
		"commands.ownerDisplay": `"raw"`, "commands.useAccessGroups": "true", "commands.modelsWrite": "true", "commands.native": `"sometimes"`,
		"commands.colour": `"red"`, "messages.queue.mode": `"odd"`, "messages.groupChat.historyLimit": "5000", "messages.inbound": "5",
		"channels.telegram.blockStreaming": "true", "channels.telegram.retry.attempts": "3", "channels.telegram.timeoutSeconds": "60",
		"channels.telegram._comment": `"mine"`, "channels.telegram.textChunkLimit": "50", "channels.telegram.streaming": `"odd"`,
		"channels.telegram.direct.me.systemPrompt": `"Be brief"`, "channels.telegram.groups.g.title": `"Family"`,
		"channels.discord.allowBots": `"mentions"`, "channels.discord.eventQueue.maxQueueSize": "9", "channels.discord.replyToMode": "true",
		"channels.slack.mode": `"http"`, "channels.slack.dm.replyToMode": `"all"`, "channels.slack.nativeStreaming": "true",
		"channels.wecom": `{dmPolicy: "open", allowFrom: ["*"]}`, "session.sendPolicy": `{default: "allow", rules: []}`,
	} {
		cfg, err := Load(withBots(t, key, value).env, BuiltIn)
		if err != nil || len(cfg.ChannelAccounts()) != 3 || len(cfg.Warnings) != 1 {
			t.Errorf("%s: %v, %+v", key, err, cfg)
		}
	}
}

func TestStreamingCanBeTrueOrFalse(t *testing.T) {
	for value, mode := range map[string]string{"false": "off", "true": "partial"} {
		cfg := withBots(t, "channels.telegram.streaming", value).load()
		check.Equal(t, []any{cfg.ChannelKeys("telegram").Streaming.Mode, len(cfg.Warnings)}, []any{mode, 0})
	}
}

func TestIgnoredValuesFallBackToTheCautiousOnes(t *testing.T) {
	check.Equal(t, withBots(t, "messages.groupChat.historyLimit", "5000").load().Messages.GroupChat.HistoryLimit, 50)
	check.Equal(t, withBots(t, "messages.groupChat.mentionPatterns", `["(?<=a)b", "bot"]`).load().Messages.GroupChat.MentionPatterns, []string{"bot"})
	check.Equal(t, *withBots(t, "channels.discord.allowBots", `"mentions"`).load().ChannelKeys("discord").AllowBots, false)
	_, err := Set(newHome(t, "{}").env, BuiltIn, "messages.queue.mode", "odd")
	wantError(t, err, "cannot be")
}

func TestKeysThatCouldWidenAccessStopTheLoad(t *testing.T) {
	for key, value := range map[string]string{
		"channels.telegram.allowFrm": `["1"]`, "channels.telegram.allowedUsers": `["1"]`, "channels.telegram.dm_policy": `"disabled"`,
		"channels.telegram.dmPolicy": `"nobody"`, "channels.telegram.enabeld": "false", "channels.discord.guildPolicy": `"disabled"`,
		"channels.telegram.groups.g.tools.level": `"low"`, "channels.telegram.direct.me.enabled": "false", "channels.allowFrom": `["1"]`,
		"channels.telegram.extra.allowFrom": `["1"]`, "commands.owners": `["telegram:1"]`, "session.sendPolicy.default": `"deny"`,
		"session.sendPolicy.rules": `[{action: "deny"}]`,
	} {
		if _, err := Load(withBots(t, key, value).env, BuiltIn); err == nil {
			t.Errorf("%s: %s loads", key, value)
		}
	}
}

// Each key of OpenClaw's in these sections is read, ignored with a warning, or a listed restriction.
func TestEveryChatKeyOfOpenClawIsClassified(t *testing.T) {
	table := openclawKeys
	for _, p := range BuiltIn.Platforms {
		table += p.OpenClawKeys
	}
	for line := range strings.Lines(table) {
		holder, keys, _ := strings.Cut(line, ":")
		section, _, _ := strings.Cut(holder, ".")
		if section != "channels" && section != "commands" && section != "messages" || strings.Contains(holder, "customCommands") {
			continue
		}
		members := strings.ReplaceAll(strings.Join(strings.Fields(keys), `": null, "`), "*", "x")
		cfg, err := Load(withBots(t, strings.ReplaceAll(holder, "*", "x"), fmt.Sprintf(`{"%s": null}`, members)).env, BuiltIn)
		if err != nil && !strings.Contains(err.Error(), "chela lacks this restriction") {
			t.Errorf("%s: %v", holder, err)
		} else if err == nil && strings.Contains(warnings(cfg), "unknown key") && holder != "messages.queue.byChannel" {
			t.Errorf("%s: %s", holder, warnings(cfg))
		}
	}
}

func TestTopLevelMCPServersGetAHint(t *testing.T) {
	cfg := newHome(t, `{mcpServers: {a: {command: "a", auth: "x", env: {A_TOKEN: "private-value"}}}}`).load()
	check.Contains(t, warnings(cfg), "mcpServers", "mcp.servers")
	check.Equal(t, cfg.Secrets, []string{"private-value"})
}
