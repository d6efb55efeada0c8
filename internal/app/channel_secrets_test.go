package app_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestChatAppsTokensReachNoCommandOrModelEvenWithNoSandbox(t *testing.T) {
	const written, inherited = "123456:written-in-the-config", "inherited-from-the-shell"
	const settings = `agents: {defaults: {sandbox: {mode: "off"}}}, channels: {telegram: {botToken: "` + written + `"}}`
	r := start(t, settings)
	r.Env["DISCORD_BOT_TOKEN"] = inherited
	r.Restart()
	file := r.App.Config().Paths.Config
	r.Model.Play(use("exec", fmt.Sprintf(`{"command":%q}`, "env >seen; cat seen "+file)), use("read", fmt.Sprintf(`{"path":%q}`, file)), reply{Text: "fine"})
	replied(t, r.Say("look"), "fine")
	check.Contains(t, r.Read("seen"), "PATH=")
	last := r.Model.Requests()[2]
	for _, result := range last.Results() {
		check.Contains(t, result, `botToken: "[secret hidden]"`)
	}
	log, err := json.Marshal(r.Entries(apptest.Main))
	r.Must(err)
	for _, token := range []string{written, inherited} {
		check.Omits(t, r.Read("seen")+string(last.Body)+string(log), token)
	}
}
