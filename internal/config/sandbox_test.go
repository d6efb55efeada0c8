package config

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestExecRules(t *testing.T) {
	for written, want := range map[string]string{
		"":                                      "full off",
		"mode: 'ask'":                           "allowlist on-miss",
		"mode: 'allowlist', ask: 'on-miss'":     "allowlist off",
		"mode: 'full', security: 'deny'":        "deny off",
		"ask: 'on-miss'":                        "allowlist on-miss",
		"security: 'full', ask: 'always'":       "full always",
		"security: 'allowlist', ask: 'on-miss'": "allowlist on-miss",
	} {
		security, ask := newHome(t, "{tools: {exec: {"+written+"}}}").agent("").Tools.Exec.Rules()
		check.Equal(t, security+" "+ask, want)
	}
}

func TestAnAgentInheritsTheSandboxKeyByKey(t *testing.T) {
	h := newHome(t, `{agents: {defaults: {sandbox: {network: false}}, entries: {a: {sandbox: {mode: "all"}}, b: {}}}}`)
	a, b := h.agent("a").Sandbox, h.agent("b").Sandbox
	check.Equal(t, []string{a.Mode, b.Mode}, []string{"all", "native"})
	check.Equal(t, []bool{*a.Network, *b.Network}, []bool{false, false})
}
