package link_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"chela/internal/chat/channeltest"
	"chela/internal/chat/discord/discordtest"
	"chela/internal/chat/link/linktest"
	"chela/internal/chat/slack/slacktest"
	"chela/internal/chat/telegram/telegramtest"
	"chela/internal/testkit/check"
)

type object = map[string]any

// BenchmarkThreeChannels compares the resident memory of a real gateway with no channel to that of one
// with three, each of which has received a message and sent a pairing code.
func BenchmarkThreeChannels(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "chela")
	if out, err := exec.Command("go", "build", "-o", binary, "chela/cmd/chela").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for b.Loop() {
		without := residentMB(b, binary, nil)
		with := residentMB(b, binary, map[string]channeltest.Fake{
			"telegram": telegramtest.New(b, 1234, 1), "discord": discordtest.New(b, linktest.Loopback), "slack": slacktest.New(b, linktest.Loopback),
		})
		b.ReportMetric(without, "MB-without")
		b.ReportMetric(with-without, "MB-added")
	}
}

func residentMB(b *testing.B, binary string, fakes map[string]channeltest.Fake) float64 {
	must := func(err error) {
		check.Must(b, err)
	}
	until := func(what string, done func() bool) {
		for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(200 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("waited in vain for %s", what)
			}
		}
	}
	channels := object{}
	for name, fake := range fakes {
		account := fake.Account()
		settings := object{}
		for key, value := range account.Credentials {
			settings[key] = value
		}
		settings["apiRoot"], channels[name] = account.APIRoot, settings
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	must(free.Close())
	settings, err := json.Marshal(object{"channels": channels, "gateway": object{"port": free.Addr().(*net.TCPAddr).Port}})
	must(err)
	home := b.TempDir()
	must(os.WriteFile(filepath.Join(home, "chela.json"), settings, 0o600))

	gateway := exec.Command(binary, "gateway", "run")
	gateway.Env = []string{"HOME=" + home, "CHELA_STATE_DIR=" + home}
	must(gateway.Start())
	defer func() {
		must(gateway.Process.Signal(syscall.SIGTERM))
		must(gateway.Wait())
	}()
	until("the gateway", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	for name, fake := range fakes {
		until(name+" to connect", func() bool { return fake.Connections() > 0 })
	}
	time.Sleep(2 * time.Second) // for the handshakes, and the work that follows a start
	for name, fake := range fakes {
		posted := fake.Post(channeltest.Incoming{Text: "hello"})
		until("an answer on "+name, func() bool { return len(fake.Screen(posted.Route)) > 0 })
	}
	pages, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", gateway.Process.Pid))
	must(err)
	resident, err := strconv.Atoi(strings.Fields(string(pages))[1])
	must(err)
	return float64(resident*os.Getpagesize()) / 1e6
}
