package migrate

import (
	"testing"

	"chela/internal/chat/matrix"
	"chela/internal/testkit/check"
)

func TestMatrixSettingsKeepTheirMeaning(t *testing.T) {
	r := newRig(t, `{channels: {matrix: {
		accessToken: "syt_0123456789", encryption: true, initialSyncLimit: 20, dm: {policy: "pairing", allowFrom: ["@ann:example.org"]},
		rooms: {"!Open:example.org": {autoReply: true}, "!Few:example.org": {users: ["@bo:example.org"]}, "!Other:example.org": {account: "ops-bot"}, "*": {}},
		accounts: {"ops-bot": {userId: "@ops:example.org", allowlistOnly: true, groupPolicy: "open"}},
	}}}`)
	r.theirs(".env", "MATRIX_HOMESERVER=https://matrix.example.org\nMATRIX_OPS_X2D_BOT_PASSWORD=pass-0123456789\n")
	r.theirs("credentials/matrix-allowFrom.json", `{"allowFrom": ["@cy:example.org:8448"]}`)
	report := r.move()
	check.Contains(t, report, "the access token's encryption keys stay with OpenClaw", "set recoveryKey")
	check.Equal(t, report.Senders.Added, 1)

	cfg := r.config()
	own, _ := cfg.ChannelAccount("matrix", "default")
	check.Equal(t, cfg.Owners(own), []string{"@ann:example.org"})
	check.Equal(t, []any{own.DMPolicy, own.Options.(matrix.Options).Homeserver}, []any{"pairing", "https://matrix.example.org"})
	check.Equal(t, [][]string{own.Places["!Open:example.org"].AllowFrom, own.Places["!Few:example.org"].AllowFrom, own.Places["*"].AllowFrom},
		[][]string{{"*"}, {"@bo:example.org"}, nil})
	check.Equal(t, []bool{*own.Places["!Open:example.org"].RequireMention, *own.Places["!Other:example.org"].Enabled}, []bool{false, false})
	ops, _ := cfg.ChannelAccount("matrix", "ops-bot")
	check.Equal(t, []string{ops.DMPolicy, ops.GroupPolicy, ops.Credentials[matrix.Password]}, []string{"allowlist", "allowlist", "pass-0123456789"})
}
