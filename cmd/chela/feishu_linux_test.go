package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"chela/internal/chat/channeltest"
	"chela/internal/chat/feishu/feishutest"
	"chela/internal/chat/link/linktest"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// awaitCard returns the first message of the bot in a chat that holds want.
func awaitCard(h *home, service *feishutest.Fake, chat, want string) (card channeltest.Shown) {
	h.Helper()
	check.Eventually(h, fmt.Sprintf("a card with %q", want), func() bool {
		shown := service.Screen(work.Route{To: chat})
		i := slices.IndexFunc(shown, func(s channeltest.Shown) bool { return strings.Contains(s.Text, want) })
		if i >= 0 {
			card = shown[i]
		}
		return i >= 0
	})
	return card
}

func TestFeishuFromSetUpToARestart(t *testing.T) {
	h, service := newHome(t), feishutest.New(t, linktest.Loopback)
	nobody, local := check.Serve(t, http.NotFoundHandler()), ""
	for _, name := range []string{"lmstudio", "vllm", "sglang", "litellm", "copilot-proxy"} { // no variable moves these from their default ports
		local += fmt.Sprintf("%q: {baseUrl: %q},", name, nobody.URL)
	}
	h.write(".chela/chela.json", fmt.Sprintf(`{tools: {exec: {ask: "always"}}, messages: {queue: {debounceMs: 0}},
		models: {providers: {%s}}, agents: {defaults: {model: "openai/gpt-5"}}, channels: {feishu: {apiRoot: %q}}}`, local, service.URL))
	onboard := []string{"onboard", "--auth-choice", "skip", "--skip-search", "--channel", "feishu", "--channel-set", "appId=" + feishutest.AppID, "--channel-token"}
	check.Contains(h, h.fails(1, append(onboard, "wrong")...), "Credentials & Basic Info")
	check.Contains(h, h.ok(append(onboard, feishutest.AppSecret)...), "feishu 小助手", "chela pairing approve feishu")
	check.Omits(h, h.read(".chela/chela.json"), feishutest.AppSecret)
	doctor := h.start(nil, "doctor", "--live")
	_ = doctor.Wait() // its status depends on the machine
	check.Contains(h, doctor.stdout.String(), "feishu has no owner")
	checks := len(h.model.Requests())

	kill := h.startGateway()
	service.Post(channeltest.Incoming{Where: channeltest.InDirect, Text: "let me in"})
	code := regexp.MustCompile(`approve feishu (\w+)`).FindStringSubmatch(awaitCard(h, service, feishutest.Direct, "chela pairing approve").Text)[1]
	h.ok("pairing", "approve", "feishu", code, "--owner")
	h.model.Play(execReply("echo ran >> ledger"), fakemodel.Reply{Text: "I **ran** it."}, fakemodel.Reply{Text: "你好。"})
	service.Post(channeltest.Incoming{Where: channeltest.InDirect, Text: "run it"})
	request := awaitCard(h, service, feishutest.Direct, "Approval needed")

	kill()
	kill = h.startGateway()
	service.Post(channeltest.Incoming{Where: channeltest.InDirect, Press: request.Buttons[0]})
	awaitCard(h, service, feishutest.Direct, "I ran it.")
	check.Equal(h, h.read(".chela/workspace/ledger"), "ran\n")

	kill()
	service.Store(feishutest.Message{Chat: feishutest.Direct, From: feishutest.Person, Type: "text", Content: feishutest.Object{"text": "在吗"}})
	h.startGateway()
	awaitCard(h, service, feishutest.Direct, "你好。")
	h.ok("message", "send", "--message", "The backup failed.")
	awaitCard(h, service, feishutest.Direct, "The backup failed.")
	check.Equal(h, len(service.Screen(work.Route{To: feishutest.Direct})), 7, "messages of the bot")
	check.Equal(h, len(h.model.Requests())-checks, 3)
	check.Contains(h, h.model.LastRequest().Said(), "在吗")
	check.Omits(h, h.model.LastRequest().Said(), "let me in")
}

func TestFeishuComesOverFromOpenClaw(t *testing.T) {
	h, service := newHome(t), feishutest.New(t, linktest.Loopback)
	h.write(".openclaw/openclaw.json", fmt.Sprintf(`{plugins: {entries: {feishu: {enabled: true}}}, channels: {feishu: {
		enabled: true, domain: "lark", connectionMode: "websocket", renderMode: "card", streaming: false, groupAllowFrom: [%q],
		accounts: {main: {appId: %q, appSecret: %q, botName: "Claw"}}}}}`, feishutest.Group, feishutest.AppID, feishutest.AppSecret))
	h.write(".openclaw/credentials/feishu-main-allowFrom.json", `{"allowFrom": ["`+feishutest.Person+`"]}`)
	check.Omits(h, h.ok("migrate", "openclaw"), "streaming")
	h.ok("config", "set", "channels.feishu.apiRoot", service.URL)
	check.Contains(h, h.ok("channels", "status"), "owner: "+feishutest.Person)

	h.model.Play(fakemodel.Reply{Text: "Hello, Mei."}, fakemodel.Reply{Text: "Hello, all."})
	h.startGateway()
	service.Post(channeltest.Incoming{Where: channeltest.InDirect, Text: "hello"})
	awaitCard(h, service, feishutest.Direct, "Hello, Mei.")
	service.Post(channeltest.Incoming{Where: channeltest.InGroup, Text: "hello", Mention: true})
	awaitCard(h, service, feishutest.Group, "Hello, all.")
}
