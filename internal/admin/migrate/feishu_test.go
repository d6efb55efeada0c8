package migrate

import (
	"testing"

	"chela/internal/testkit/check"
)

// OpenClaw keeps these senders apart by giving each an agent. Without that, they would all share the owner's conversation.
func TestAFeishuBotWithAnAgentForEachSenderIsSwitchedOff(t *testing.T) {
	r := newRig(t, `{session: {dmScope: "main"}, channels: {feishu: {
		appId: "cli_1", appSecret: "secret-0123456789", dmPolicy: "open", allowFrom: ["*"], dynamicAgentCreation: {enabled: true}}}}`)
	report := r.move()
	check.Equal(t, len(r.config().ChannelAccounts()), 0, "accounts that are on")
	check.Contains(t, report, "dynamicAgentCreation")
}
