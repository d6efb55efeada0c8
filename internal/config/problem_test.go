package config

import "testing"

func TestProblemsHaveAKind(t *testing.T) {
	for text, want := range map[string]ProblemKind{
		`{browser: {attachOnly: true}}`:                       Unsupported,
		`{channels: {signal: {}}}`:                            Unsupported,
		`{gateway: {roles: {default: "guest"}}}`:              UnsupportedRestriction,
		`{gateway: {port: "${NONE}"}}`:                        UnsetVariable,
		`{cron: {webhookToken: "${NONE}"}}`:                   UnsetVariable,
		`{cron: {webhookToken: {source: "env", id: "NONE"}}}`: UnsetVariable,
		`{cron: {webhookToken: {source: "file", id: "/a"}}}`:  MissingSecret,
		`{gateway: {port: "so it is ignored"}}`:               0,
	} {
		_, findings := NewValidator(Env{"HOME": t.TempDir()}, BuiltIn, nil).Load(text)
		if len(findings) != 1 || findings[0].Kind != want {
			t.Errorf("%s: got %+v, want one problem of kind %d", text, findings, want)
		}
	}
}
