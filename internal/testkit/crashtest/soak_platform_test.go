//go:build linux

package crashtest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"chela/internal/chat/channeltest"
	"chela/internal/chat/discord/discordtest"
	"chela/internal/chat/link/linktest"
	"chela/internal/chat/slack/slacktest"
	"chela/internal/chat/telegram/telegramtest"
	"chela/internal/core/work"
)

const soakChannels = `
	telegram: {botToken: %[2]q, apiRoot: %[3]q, textChunkLimit: %[1]d, dmPolicy: "open", allowFrom: ["501", "*"]},
	discord: {token: %[4]q, apiRoot: %[5]q, textChunkLimit: %[1]d, allowFrom: ["200"], guilds: {"300": {}}},
	slack: {botToken: %[6]q, appToken: %[7]q, apiRoot: %[8]q, textChunkLimit: %[1]d, allowFrom: ["UADA"], channels: {C1: {}}},
`

// platform is a fake chat platform behind an unreliable network.
type platform struct {
	channeltest.Fake
	soak *soak
	name string
	// session, if set, numbers the connections that know nothing of what was written before them.
	session func() int
	down    atomic.Bool
	server  *httptest.Server
	breaks  atomic.Int64 // how often all connections have ended

	mu     sync.Mutex // held while the bot writes
	routes []work.Route
	// unconfirmed has the ids of the messages whose confirmation chela may not have got, or not recorded.
	unconfirmed map[string]bool
}

// openPlatforms starts the fakes, gives each its chats, and returns their config.
func (s *soak) openPlatforms() string {
	for _, name := range []string{"telegram", "discord", "slack"} {
		s.platforms = append(s.platforms, &platform{soak: s, name: name, unconfirmed: map[string]bool{}})
	}
	t, d, k := s.platforms[0], s.platforms[1], s.platforms[2]
	telegram, discord := telegramtest.New(s.T, 42, 1000), discordtest.New(rateLimitTolerant{s.T, s}, d.listen)
	t.listen(s.T, telegram)
	t.Fake, d.Fake, k.Fake = telegram, discord, slacktest.New(rateLimitTolerant{s.T, s}, k.listen)
	d.session = func() (n int) {
		discord.With(func(state *discordtest.State) { n, state.LoginsLeft, state.Requests = state.Identifies, 1000, nil })
		return n
	}

	add := func(p *platform, where channeltest.Where, route work.Route, gap time.Duration) *chat {
		c := &chat{platform: p, name: fmt.Sprint(p.name, len(p.routes)), where: where, route: route, gap: gap, post: p.Post,
			kinds: []string{talk, talk, long, long, act, act, actMore, ask, handOver}}
		s.chats = append(s.chats, c)
		p.watch(route)
		return c
	}
	// The owner's three direct chats share one session, so a reply could go to the wrong one.
	add(t, channeltest.InDirect, work.Route{To: "501"}, 12*time.Second)
	add(d, channeltest.InDirect, work.Route{To: discordtest.Direct}, 12*time.Second)
	add(k, channeltest.InDirect, work.Route{To: slacktest.Direct}, 12*time.Second)
	add(t, channeltest.InThread, work.Route{To: fmt.Sprint(int64(telegramtest.Group)), Thread: fmt.Sprint(telegramtest.Topic)}, 24*time.Second)
	add(d, channeltest.InGroup, work.Route{To: discordtest.Channel}, 8*time.Second)
	add(d, channeltest.InThread, work.Route{To: discordtest.Channel, Thread: discordtest.Thread}, 8*time.Second)
	add(k, channeltest.InThread, work.Route{To: slacktest.Channel, Thread: slacktest.Thread}, 8*time.Second)
	guest := add(t, channeltest.InDirect, work.Route{To: "502"}, 8*time.Second)
	guest.kinds, guest.post = []string{talk, long}, func(in channeltest.Incoming) channeltest.Posted { return telegram.PostAs(502, in) }

	return fmt.Sprintf(soakChannels, partLimit, t.Account().Credentials["botToken"], t.server.URL,
		d.Account().Credentials["token"], d.server.URL, k.Account().Credentials["botToken"], k.Account().Credentials["appToken"], k.server.URL)
}

// rateLimitTolerant lets a fake refuse what comes too fast without failing the test: a new process cannot know what the last one sent.
type rateLimitTolerant struct {
	testing.TB
	soak *soak
}

func (f rateLimitTolerant) Errorf(format string, args ...any) {
	if strings.Contains(format, "rate limit") || strings.Contains(format, "too soon") {
		f.soak.count("requests too soon after the last gateway's")
	} else {
		f.TB.Errorf(format, args...)
	}
}

// breaksBefore is the key of platform.breaks as it was when a connection was made.
type breaksBefore struct{}

// listen is a linktest.Network.
func (p *platform) listen(t testing.TB, fake http.Handler) linktest.Server {
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, fake) }))
	p.server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, breaksBefore{}, p.breaks.Load())
	}
	p.server.Start()
	t.Cleanup(func() {
		_ = p.server.Config.Close() // or a poll would be waited for
		p.server.Close()
	})
	return linktest.Server{URL: p.server.URL, Client: p.server.Client(), Stop: p.server.Close}
}

func (p *platform) serve(w http.ResponseWriter, r *http.Request, fake http.Handler) {
	switch {
	case p.down.Load():
		http.Error(w, "Bad Gateway", http.StatusBadGateway)
		return
	case !strings.HasSuffix(r.URL.Path, "Message") && !strings.HasSuffix(r.URL.Path, "/messages"):
		fake.ServeHTTP(w, r)
		return
	case r.Method == http.MethodGet && p.name == "discord":
		p.serveHistory(w, r, fake)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.soak.roll() {
	case 0:
		p.soak.count("chat faults: confirmation lost")
		fake.ServeHTTP(httptest.NewRecorder(), r)
		p.markUnconfirmed()
		panic(http.ErrAbortHandler)
	case 1:
		p.soak.count("chat faults: 429")
		p.FailSend(channeltest.RateLimited)
	case 2:
		p.soak.count("chat faults: 5xx")
		p.FailSend(channeltest.Outage)
	}
	fake.ServeHTTP(w, r)
	if r.Context().Value(breaksBefore{}) != p.breaks.Load() { // it outlived its connection, so nobody hears the answer
		p.markUnconfirmed()
	}
	p.soak.signal(requestArrives)
}

// serveHistory fails some of the requests of a catch-up, and triggers a waiting kill on the others.
func (p *platform) serveHistory(w http.ResponseWriter, r *http.Request, fake http.Handler) {
	if p.soak.count("reads of a chat's history"); p.soak.roll() < 5 {
		p.soak.count("chat faults: 5xx")
		http.Error(w, "Bad Gateway", http.StatusBadGateway)
		return
	}
	fake.ServeHTTP(w, r)
	p.soak.signal(requestArrives)
}

func (p *platform) watch(route work.Route) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.routes = append(p.routes, route)
}

// dropConnections breaks every connection.
func (p *platform) dropConnections() {
	p.soak.count("chat outages")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Drop()
	p.server.CloseClientConnections()
	p.breaks.Add(1)
	p.markUnconfirmed()
}

func (p *platform) afterCrash() {
	time.Sleep(50 * time.Millisecond) // for a request that was on its way
	p.mu.Lock()
	defer p.mu.Unlock()
	p.breaks.Add(1)
	p.markUnconfirmed()
}

// markUnconfirmed marks the last message of each chat as possibly unconfirmed. The caller holds p.mu.
func (p *platform) markUnconfirmed() {
	for _, route := range p.routes {
		if screen := p.Screen(route); len(screen) > 0 {
			p.unconfirmed[screen[len(screen)-1].ID] = true
		}
	}
}

// mayRepeat reports whether the documented guarantees allow again to be a second copy of first.
func (p *platform) mayRepeat(first, again channeltest.Shown) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return first.Text == again.Text && p.unconfirmed[first.ID] && p.name != "discord"
}

// withoutRepeats returns what a chat shows, less the repeats that are admitted. Errors stay, since two may read the same.
func (p *platform) withoutRepeats(route work.Route) (kept []channeltest.Shown) {
	screen := p.Screen(route)
	for i, m := range screen {
		if i > 0 && p.mayRepeat(screen[i-1], m) && !strings.HasPrefix(m.Text, failureSign) {
			p.soak.count("repeated parts, as admitted")
		} else {
			kept = append(kept, m)
		}
	}
	return kept
}
