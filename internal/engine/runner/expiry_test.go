package runner

import (
	"path/filepath"
	"testing"
	"time"
	_ "time/tzdata" // the zones below, on any machine

	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/check"
)

func TestResetPolicies(t *testing.T) {
	const ny, havana, berlin = "America/New_York", "America/Havana", "Europe/Berlin"
	for _, c := range []struct {
		name, zone, session, last, now string
		want                           bool
	}{
		{"never by default", ny, ``, "2020-01-01T00:00-05:00", "2026-01-01T00:00-05:00", false},
		{"before the hour", ny, `reset: {mode: "daily"}`, "2026-01-01T04:00-05:00", "2026-01-02T03:59-05:00", false},
		{"at the hour", ny, `reset: {mode: "daily"}`, "2026-01-02T03:59-05:00", "2026-01-02T04:00-05:00", true},
		{"a day of 23 hours", ny, `reset: {mode: "daily"}`, "2026-03-07T04:30-05:00", "2026-03-08T04:00-04:00", true},
		{"a day of 25 hours", ny, `reset: {mode: "daily"}`, "2026-10-31T04:00-04:00", "2026-11-01T03:30-05:00", false},
		{"not early for a skipped hour", ny, `reset: {atHour: 2}`, "2026-03-08T00:30-05:00", "2026-03-08T01:30-05:00", false},
		{"across a skipped hour", ny, `reset: {atHour: 2}`, "2026-03-08T01:30-05:00", "2026-03-08T03:00-04:00", true},
		{"across a skipped hour in the east", berlin, `reset: {atHour: 2}`, "2026-03-29T01:30+01:00", "2026-03-29T03:00+02:00", true},
		{"across a skipped midnight", havana, `reset: {atHour: 0}`, "2026-03-07T23:30-05:00", "2026-03-08T01:00-04:00", true},
		{"once for a repeated hour", ny, `reset: {atHour: 1}`, "2026-11-01T01:30-04:00", "2026-11-01T01:30-05:00", false},
		{"idle counts real minutes", ny, `reset: {mode: "idle"}`, "2026-03-08T01:30-05:00", "2026-03-08T03:15-04:00", false},
		{"idle before the daily hour", ny, `reset: {mode: "daily", idleMinutes: 10}`, "2026-01-01T10:00-05:00", "2026-01-01T10:10-05:00", true},
		{"type over general", ny, `resetByType: {group: {mode: "idle"}}`, "2026-01-01T10:00-05:00", "2026-01-01T11:00-05:00", true},
		{"channel over type", ny, `resetByType: {group: {mode: "idle"}}, resetByChannel: {cli: {mode: "none"}}`, "2026-01-01T10:00-05:00", "2026-01-03T11:00-05:00", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			text := `{agents: {defaults: {userTimezone: "` + c.zone + `"}}, session: {` + c.session + `}}`
			check.WriteFile(t, filepath.Join(dir, "chela.json"), text)
			cfg, err := config.Load(config.Env{"CHELA_STATE_DIR": dir}, config.Registry{})
			check.Must(t, err)
			at := func(text string) time.Time {
				parsed, err := time.Parse("2006-01-02T15:04Z07:00", text)
				check.Must(t, err)
				return parsed.UTC()
			}
			session := store.Session{Key: "agent:main:chat:group:1", UpdatedAt: at(c.last)}
			check.Equal(t, expired(cfg, session, work.Input{From: work.Sender{Channel: "cli"}}, at(c.now)), c.want, "expired")
		})
	}
}
