package skill

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func (h *home) standing(name string) string {
	h.Helper()
	cfg, agent := h.config("")
	for _, s := range h.library.Report(cfg, agent, h.path("work")).Skills {
		if s.Name == name {
			return fmt.Sprint(s.Status, s.Reasons, s.Warnings)
		}
	}
	return "absent"
}

func TestASkillIsReadyOnlyIfItCanRun(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the programs are scripts")
	}
	const ready = "ready[] []"
	for _, c := range []struct{ gates, config, want string }{
		{`requires: {env: ["TIDE_KEY"], bins: ["tide"]}`, ``, ready},
		{`requires: {env: ["OPENAI_API_KEY"]}`, ``, "a key that chela itself uses"},
		{`requires: {env: ["TELEGRAM_BOT_TOKEN"]}`, ``, "a key that chela itself uses"},
		{`requires: {env: ["OPENAI_API_KEY"]}`, `skills: {entries: {s: {env: {OPENAI_API_KEY: "${OPENAI_API_KEY}"}}}}`, ready},
		{`requires: {env: ["NODE_OPTIONS"]}`, ``, "tools.exec.passEnv"},
		{`requires: {env: ["NODE_OPTIONS"]}`, `tools: {exec: {passEnv: ["NODE_OPTIONS"]}}`, ready},
		{`requires: {env: ["TIDE_KEY"]}`, `agents: {defaults: {sandbox: {mode: "all"}}}`, "docker.env"},
		{`requires: {bins: ["tide"]}`, `agents: {defaults: {sandbox: {mode: "all"}}}`, "may fail"},
		{`requires: {bins: ["stowed"]}`, ``, "the sandbox hides"},
		{`requires: {anyBins: ["stowed"]}`, ``, "not eligible"},
		{`requires: {bins: ["stowed"]}`, `agents: {defaults: {sandbox: {readable: ["~/state/bin"]}}}`, ready},
		{`requires: {bins: ["tide"]}`, `tools: {profile: "messaging"}`, "may not run commands"},
		{`requires: {bins: ["tide"]}`, `tools: {exec: {security: "deny"}}`, "may not run commands"},
		{`requires: {tools: ["canvas"]}`, ``, "tool canvas, which chela lacks"},
		{`requires: {config: ["canvasHost.enabled"]}`, ``, "that chela lacks"},
		{`requires: {config: ["browser.enabled"], tools: ["browser"]}`, ``, ""},
		{`requires: {config: ["browser.enabled"]}`, `browser: {enabled: false}`, "off or absent"},
		{`requires: {config: ["channels.signal"]}`, ``, "that chela lacks"},
		{`requires: {config: ["channels.slack"]}`, ``, "off or absent"},
		{`always: true, requires: {bins: ["absent"]}`, ``, "may fail"},
	} {
		h := newHome(t)
		h.env["OPENAI_API_KEY"] = "provider-key-value"
		h.write("state/.env", "TIDE_KEY=tide-key-value\nTELEGRAM_BOT_TOKEN=bot-token-value\nNODE_OPTIONS=--trace\n")
		h.program("bin/tide", "")
		h.program("state/bin/stowed", "")
		h.link("bin/stowed", "state/bin/stowed")
		h.skill("state/skills/s", c.gates)
		h.configure("{" + c.config + "}")
		if got := h.standing("s"); !strings.Contains(got, c.want) {
			t.Errorf("%s with {%s}: %s", c.gates, c.config, got)
		}
	}
}

func TestTheAgentCannotGetAKeyByWritingASkill(t *testing.T) {
	h := newHome(t)
	h.write("state/.env", "A_KEY=a-key-value\nB_KEY=b-key-value\nC_KEY=c-key-value\n")
	h.skill("work/skills/early", `requires: {env: ["A_KEY"]}`)
	check.EqualText(t, h.load().grants().List(), "[]") // the folder is not the agent's own workspace

	h.configure(`{agents: {defaults: {workspace: "~/work"}}}`)
	check.Must(h, h.load().BeginRun())
	h.skill("work/skills/late", `requires: {env: ["B_KEY"]}`)
	check.Must(h, h.load().BeginRun())
	check.EqualText(t, h.load().grants().List(), "[A_KEY=a-key-value]")
	check.EqualText(t, strings.Contains(h.standing("late"), "chela config set skills.entries.late.env.B_KEY '${B_KEY}'"), true)

	h.skill("downloads/installed", `primaryEnv: "C_KEY"`)
	cfg, _ := h.config("")
	_, err := h.library.Install(t.Context(), cfg, Installation{From: h.path("downloads/installed"), Into: h.path("work/skills")})
	check.Must(h, err)
	check.EqualText(t, h.load().grants().List(), "[A_KEY=a-key-value C_KEY=c-key-value]")
}
