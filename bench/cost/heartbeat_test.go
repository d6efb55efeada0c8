//go:build unix

package cost

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/app"
	"chela/internal/app/schedule"
	"chela/internal/core/llm"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/bill"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const beatsPerDay = 48

// The size of a heartbeat's request at commit 41862a6, which asked for the five-minute cache and sent no history.
// TestTheRecordedHeartbeatIsWhatThatBinarySends checks both numbers.
const formerFixedTokens, formerMessageTokens = 3160, 96

func workspaceFiles() map[string]string {
	return map[string]string{
		"AGENTS.md": text(400), "SOUL.md": text(200), "USER.md": text(200), "status.txt": text(400),
		"HEARTBEAT.md": `# Checks

- Between 08:00 and 09:00 on a Tuesday, remind me of the bins.
- On the last day of a month, remind me to send the invoices.
- After 23:00, tell me once to go to bed.
- If status.txt says that the last backup failed, tell me.
`,
	}
}

// beatReply is a model that finds nothing to report. If it looks, it first reads a file.
func beatReply(req llm.Request, looks bool) llm.Message {
	if looks && len(req.Messages) == 1 {
		return apptest.Call("read", `{"path":"status.txt"}`)
	}
	return apptest.Text("HEARTBEAT_OK")
}

// heartbeatDay returns what a day of half-hourly heartbeats costs beside a chat of about 50,000 tokens. Without
// CHELA_TEST_DAYS it replays three, and counts the rest as the third.
func heartbeatDay(t *testing.T, looks bool) (dollars float64, model llm.Model) {
	synctest.Test(t, func(t *testing.T) {
		var beats bill.Bill
		count, replayed := 0, 3
		if os.Getenv("CHELA_TEST_DAYS") != "" {
			replayed = beatsPerDay
		}
		config := fmt.Sprintf(`%s, agents: {defaults: {model: {primary: %q}}}`, bill.Config, bill.Model)
		r := apptest.New(t, apptest.Setup{Config: config, App: app.Options{Provider: apptest.Provider(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if !strings.Contains(req.Messages[0].Text(), "HEARTBEAT_OK") {
				return apptest.Text(text(10_000)), nil
			} else if len(req.Messages) == 1 {
				count, model = count+1, req.Model
			}
			return beats.Charge(req, beatReply(req, looks)), nil
		})}})
		for name, content := range workspaceFiles() {
			r.Write(name, content)
		}
		for range 10 {
			r.Say(text(10_000))
		}
		ctx, stop := context.WithCancel(t.Context())
		var scheduler sync.WaitGroup
		scheduler.Go(func() { schedule.Run(ctx, r.App.Services, r.DB, slog.New(slog.DiscardHandler)) })
		time.Sleep(time.Duration(replayed)*30*time.Minute - time.Minute)
		beforeLast := beats.Dollars()
		time.Sleep(2 * time.Minute)
		stop()
		scheduler.Wait()
		check.Equal(t, count, replayed)
		dollars = beats.Dollars() + float64(beatsPerDay-replayed)*(beats.Dollars()-beforeLast)
	})
	return dollars, model
}

// formerDay prices the same day with requests of the recorded size.
func formerDay(t *testing.T, model llm.Model, looks bool) (dollars float64) {
	synctest.Test(t, func(*testing.T) {
		var b bill.Bill
		sized := func(tokens int) string { return strings.Repeat("x", tokens*llm.BytesPerToken) }
		for range beatsPerDay {
			req := llm.Request{Model: model, System: sized(formerFixedTokens), Messages: []llm.Message{llm.UserText(sized(formerMessageTokens))}}
			if reply := b.Charge(req, beatReply(req, looks)); looks {
				req.Messages = append(req.Messages, reply, llm.UserText(workspaceFiles()["status.txt"]))
				b.Charge(req, beatReply(req, looks))
			}
			time.Sleep(30 * time.Minute)
		}
		dollars = b.Dollars()
	})
	return dollars
}

func TestADayOfHeartbeatsCostsAFractionOfWhatItDid(t *testing.T) {
	for looks, most := range map[bool]float64{false: 0.1, true: 0.2} {
		now, model := heartbeatDay(t, looks)
		former := formerDay(t, model, looks)
		if t.Logf("reading a file each time: %v; $%.4f, and formerly $%.4f: %.3f", looks, now, former, now/former); now > most*former {
			t.Errorf("that is over %v", most)
		}
	}
}

func TestTheRecordedHeartbeatIsWhatThatBinarySends(t *testing.T) {
	binary := os.Getenv("CHELA_TEST_FORMER")
	if binary == "" {
		t.Skip("CHELA_TEST_FORMER names no binary of commit 41862a6")
	}
	home, model := t.TempDir(), fakemodel.New(t)
	for name, content := range workspaceFiles() {
		check.WriteFile(t, filepath.Join(home, "workspace", name), content)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	check.Must(t, free.Close())
	check.WriteFile(t, filepath.Join(home, ".chela", "chela.json"), fmt.Sprintf(`{gateway: {port: %d, auth: {token: "a-token-0123456789"}},
		models: {mode: "replace", providers: {priced: {baseUrl: %q, api: "anthropic-messages", apiKey: %q, models: [{id: "m", contextWindow: 1000000}]}}},
		agents: {defaults: {model: {primary: %q}, workspace: %q, userTimezone: "UTC", heartbeat: {every: "1s"}}}}`,
		free.Addr().(*net.TCPAddr).Port, model.URL, apptest.Key, bill.Model, filepath.Join(home, "workspace")))
	gateway := exec.Command(binary, "gateway", "run")
	gateway.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	check.Must(t, gateway.Start())
	defer func() { _, _ = gateway.Process.Signal(syscall.SIGTERM), gateway.Wait() }()
	check.Eventually(t, "a heartbeat", func() bool { return len(model.Requests()) > 0 })

	sent := model.Requests()[0]
	req := llm.Request{System: sent.System}
	for _, tool := range sent.Tools {
		req.Tools = append(req.Tools, llm.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: []byte(tool.Schema)})
	}
	fixed, message, body := req.FixedTokens(), len(sent.Said())/llm.BytesPerToken, string(sent.Body)
	const pathTokens = 40 // the prompt holds the names of folders, whose lengths vary
	if max(fixed-formerFixedTokens, formerFixedTokens-fixed) > pathTokens || message != formerMessageTokens || !strings.Contains(body, `{"type":"ephemeral"}`) {
		t.Errorf("%d tokens of prompt and tools, and %d of message", fixed, message)
	}
}
