package adapter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/notify"
)

type object = map[string]any

const (
	bot, ann, bob = "@bot:example.org:8448", "@ann:example.org", "@bob:other.example"
	password      = "correct horse"
	timelineLimit = 4 // a homeserver may give fewer events than a filter asks for
	pageLimit     = 3
)

// homeserver is a strict fake of the client-server API, for any number of users. Its tokens are positions in one log.
type homeserver struct {
	*httptest.Server
	t *testing.T

	sync.Mutex
	changed      notify.Signal
	log          []entry
	tokens       map[string]device
	logins       int
	transactions map[string]string
	media        map[string][]byte
	aliases      map[string]string
	keys         keyServer
	acknowledged int // the bot's highest since
	polls, drops int
	faults       map[string]refusal // the next request whose path contains the key fails
	holdKeys     bool               // messages to devices stay in heldKeys
	heldKeys     []entry
}

type device struct{ user, id string }

// entry is a room's event, a message to a device, or news that a user's devices have changed.
type entry struct {
	room       string
	to         device
	newDevices string
	event      object
}

func (e entry) get(path string) gjson.Result {
	data, _ := json.Marshal(e.event)
	return gjson.GetBytes(data, path)
}

type refusal struct {
	status int
	code   string
}

var (
	forbidden = refusal{http.StatusForbidden, "M_FORBIDDEN"}
	notFound  = refusal{http.StatusNotFound, "M_NOT_FOUND"}
	malformed = refusal{http.StatusBadRequest, "M_UNKNOWN"}
)

type request struct {
	*http.Request
	from device
	data []byte
}

func (r request) get(path string) gjson.Result { return gjson.GetBytes(r.data, path) }

func newHomeserver(t *testing.T) *homeserver {
	h := &homeserver{
		t: t, tokens: map[string]device{}, transactions: map[string]string{}, media: map[string][]byte{}, aliases: map[string]string{},
		faults: map[string]refusal{}, keys: keyServer{map[device]object{}, map[device]object{}, map[string]object{}, map[string][]byte{}},
	}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(request) any{
		"POST client/v3/login":                         h.login,
		"GET client/v3/account/whoami":                 func(r request) any { return object{"user_id": r.from.user, "device_id": r.from.id} },
		"GET client/v3/profile/{user}":                 h.profile,
		"GET client/v3/joined_rooms":                   func(r request) any { return object{"joined_rooms": h.roomsOf(r.from.user, "join")} },
		"GET client/v3/directory/room/{alias}":         h.alias,
		"POST client/v3/createRoom":                    h.create,
		"POST client/v3/join/{target}":                 h.join,
		"POST client/v3/rooms/{room}/leave":            func(r request) any { return object{"event_id": h.member(r.PathValue("room"), r.from.user, "leave")} },
		"GET client/v3/rooms/{room}/state":             func(r request) any { return slices.Collect(maps.Values(h.state(r.PathValue("room")))) },
		"GET client/v3/rooms/{room}/event/{event}":     h.event,
		"GET client/v3/rooms/{room}/messages":          h.messages,
		"PUT client/v3/rooms/{room}/send/{type}/{txn}": h.send,
		"PUT client/v3/rooms/{room}/redact/{event}/{txn}": func(r request) any {
			return object{"event_id": h.redact(r.PathValue("room"), r.from.user, r.PathValue("event"))}
		},
		"PUT client/v3/rooms/{room}/typing/{user}":      func(request) any { return object{} },
		"POST media/v3/upload":                          h.upload,
		"GET client/v1/media/download/{server}/{file}":  h.download,
		"GET client/v3/user/{user}/account_data/{type}": func(r request) any { return h.keys.secrets[r.URL.Path] },
		"PUT client/v3/user/{user}/account_data/{type}": func(r request) any { h.keys.secrets[r.URL.Path] = r.data; return object{} },
		"POST client/v3/keys/upload":                    h.uploadKeys,
		"POST client/v3/keys/query":                     h.queryKeys,
		"POST client/v3/keys/claim":                     h.claimKeys,
		"POST client/v3/keys/device_signing/upload":     h.uploadIdentity,
		"POST client/v3/keys/signatures/upload":         h.uploadSignatures,
		"PUT client/v3/sendToDevice/{type}/{txn}":       h.sendToDevice,
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /_matrix/", 1), func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, handle) })
	}
	mux.HandleFunc("GET /_matrix/client/v3/sync", h.sync)
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the fake has no %s %s", r.Method, r.URL.Path) })
	h.Server = httptest.NewServer(mux)
	t.Cleanup(h.Close)
	return h
}

func (h *homeserver) locked(do func()) {
	h.Lock()
	defer h.Unlock()
	do()
}

// serve calls handle with the lock held, if the request is signed in and comes from a member of its room.
func (h *homeserver) serve(w http.ResponseWriter, r *http.Request, handle func(request) any) {
	data, _ := io.ReadAll(r.Body)
	h.Lock()
	defer h.Unlock()
	from, signedIn := h.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	var answer any
	for part, fault := range h.faults {
		if strings.Contains(r.URL.Path, part) {
			answer = fault
			delete(h.faults, part)
		}
	}
	switch room := r.PathValue("room"); {
	case answer != nil:
	case !signedIn && !strings.HasSuffix(r.URL.Path, "/login"):
		answer = refusal{http.StatusUnauthorized, "M_UNKNOWN_TOKEN"}
	case room != "" && h.membership(room, from.user) != "join":
		answer = forbidden
	default:
		answer = handle(request{r, from, data})
	}
	switch answer := answer.(type) {
	case nil:
	case []byte:
		_, _ = w.Write(answer)
	case refusal:
		w.WriteHeader(answer.status)
		_ = json.NewEncoder(w).Encode(object{"errcode": answer.code, "error": "refused", "retry_after_ms": 7000})
	default:
		_ = json.NewEncoder(w).Encode(answer)
	}
}

func (h *homeserver) login(r request) any {
	if r.get("password").Str != password || r.get("type").Str != "m.login.password" {
		return forbidden
	}
	h.logins++
	d, token := device{r.get("identifier.user").Str, cmp.Or(r.get("device_id").Str, fmt.Sprint("DEVICE", h.logins))}, fmt.Sprint("syt_token", h.logins)
	h.tokens[token] = d
	return object{"user_id": d.user, "device_id": d.id, "access_token": token}
}

func (h *homeserver) profile(r request) any {
	if !slices.Contains([]string{bot, ann, bob}, r.PathValue("user")) {
		return notFound
	}
	return object{}
}

func (h *homeserver) alias(r request) any {
	if room := h.aliases[r.PathValue("alias")]; room != "" {
		return object{"room_id": room}
	}
	return notFound
}

func (h *homeserver) upload(r request) any {
	if r.ContentLength < 0 {
		return malformed
	}
	return object{"content_uri": h.addFile(r.data)}
}

func (h *homeserver) addFile(data []byte) string {
	uri := fmt.Sprint("mxc://example.org/file", len(h.media))
	h.media[uri] = data
	return uri
}

func (h *homeserver) download(r request) any {
	if data, ok := h.media["mxc://"+r.PathValue("server")+"/"+r.PathValue("file")]; ok {
		return data
	}
	return notFound
}

func (h *homeserver) append(e entry) {
	h.log = append(h.log, e)
	h.changed.Notify()
}

// add puts an event in a room, and returns its id. Further fields come as pairs of a name and a value.
func (h *homeserver) add(room, sender, kind string, content any, more ...any) string {
	e := object{"event_id": fmt.Sprint("$Event", len(h.log)), "sender": sender, "type": kind, "content": content, "origin_server_ts": time.Now().UnixMilli()}
	for pair := range slices.Chunk(more, 2) {
		e[pair[0].(string)] = pair[1]
	}
	h.append(entry{room: room, event: e})
	return e["event_id"].(string)
}

func (h *homeserver) setState(room, sender, kind string, content object) {
	h.add(room, sender, kind, content, "state_key", "")
}

func (h *homeserver) member(room, user, membership string) string {
	return h.add(room, user, "m.room.member", object{"membership": membership, "displayname": "Name of " + user[1:4]}, "state_key", user,
		"unsigned", object{"prev_content": object{"membership": h.membership(room, user)}})
}

func (h *homeserver) invite(room, inviter, user string, direct bool) {
	h.add(room, inviter, "m.room.member", object{"membership": "invite", "is_direct": direct}, "state_key", user)
}

func (h *homeserver) redact(room, sender, target string) string {
	return h.add(room, sender, "m.room.redaction", object{"redacts": target})
}

// newRoom makes a room that its members have joined. The first is its creator.
func (h *homeserver) newRoom(create object, members ...string) string {
	room := fmt.Sprintf("!Room%d:example.org", len(h.log))
	h.setState(room, members[0], "m.room.create", create)
	h.setState(room, members[0], "m.room.join_rules", object{"join_rule": "invite"})
	for _, user := range members {
		h.member(room, user, "join")
	}
	return room
}

func (h *homeserver) state(room string) map[string]object {
	state := map[string]object{}
	for _, e := range h.log {
		if key, ok := e.event["state_key"]; ok && e.room == room {
			state[fmt.Sprint(e.event["type"], " ", key)] = e.event
		}
	}
	return state
}

func (h *homeserver) membership(room, user string) string {
	return entry{event: h.state(room)["m.room.member "+user]}.get("content.membership").Str
}

func (h *homeserver) roomsOf(user, membership string) []string {
	rooms := []string{}
	for _, e := range h.log {
		if e.event["type"] == "m.room.create" && h.membership(e.room, user) == membership {
			rooms = append(rooms, e.room)
		}
	}
	return rooms
}

func (h *homeserver) find(room, eventID string) (entry, bool) {
	i := slices.IndexFunc(h.log, func(e entry) bool { return e.room == room && e.event["event_id"] == eventID })
	return h.log[max(i, 0)], i >= 0
}

func (h *homeserver) create(r request) any {
	room := h.newRoom(object{}, r.from.user)
	for _, e := range r.get("initial_state").Array() {
		h.setState(room, r.from.user, e.Get("type").Str, e.Get("content").Value().(object))
	}
	for _, user := range r.get("invite").Array() {
		h.invite(room, r.from.user, user.Str, r.get("is_direct").Bool())
	}
	return object{"room_id": room}
}

func (h *homeserver) join(r request) any {
	room := r.PathValue("target")
	if now := h.membership(room, r.from.user); now == "invite" {
		h.member(room, r.from.user, "join")
	} else if now != "join" {
		return forbidden
	}
	return object{"room_id": room}
}

func (h *homeserver) event(r request) any {
	e, ok := h.find(r.PathValue("room"), r.PathValue("event"))
	if !ok {
		return notFound
	}
	answer := maps.Clone(e.event)
	for _, later := range h.log {
		if relation := later.get(`content.m\.relates_to`); relation.Get("rel_type").Str == "m.replace" && relation.Get("event_id").Str == r.PathValue("event") {
			answer["unsigned"] = object{"m.relations": object{"m.replace": later.event}}
		}
	}
	return answer
}

func (h *homeserver) send(r request) any {
	room, kind, transaction := r.PathValue("room"), r.PathValue("type"), r.from.id+r.URL.Path
	if h.state(room)["m.room.encryption "] != nil && kind != "m.room.encrypted" {
		h.t.Errorf("sent in the clear to an encrypted room: %s", r.data)
	}
	if kind == "m.room.message" && r.get(`m\.mentions`).Raw != "{}" {
		h.t.Errorf("it may notify people: %s", r.data)
	}
	_, related := h.find(room, r.get(`m\.relates_to.event_id`).Str)
	switch {
	case len(r.data) > 65536-1000: // the homeserver adds hashes and signatures
		return refusal{http.StatusRequestEntityTooLarge, "M_TOO_LARGE"}
	case kind == "m.room.message" && (r.get("msgtype").Str == "" || r.get("body").Type != gjson.String), r.get(`m\.relates_to.rel_type`).Exists() && !related:
		return malformed
	case h.transactions[transaction] == "":
		h.transactions[transaction] = h.add(room, r.from.user, kind, json.RawMessage(r.data))
	}
	return object{"event_id": h.transactions[transaction]}
}

func position(token string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(token, "s"))
	return n
}

func token(position int) string { return fmt.Sprint("s", position) }

// positions lists where a room's events are in a part of the log.
func (h *homeserver) positions(room string, from, to int) (found []int) {
	for i := from; i < to; i++ {
		if h.log[i].room == room {
			found = append(found, i)
		}
	}
	return found
}

func (h *homeserver) eventsAt(positions []int) []object {
	events := []object{}
	for _, i := range positions {
		events = append(events, h.log[i].event)
	}
	return events
}

func (h *homeserver) messages(r request) any {
	from, to, step := position(r.FormValue("from")), position(r.FormValue("to")), 1
	found := h.positions(r.PathValue("room"), from, to)
	if r.FormValue("dir") == "b" {
		found, step = h.positions(r.PathValue("room"), to, from), 0
		slices.Reverse(found)
	}
	page := object{"chunk": h.eventsAt(found[:min(len(found), pageLimit)])}
	if len(found) > pageLimit {
		page["end"] = token(found[pageLimit-1] + step)
	}
	return page
}

func (h *homeserver) sync(w http.ResponseWriter, r *http.Request) {
	var from device
	var drops int
	since := position(r.FormValue("since"))
	h.serve(w, r, func(r request) any {
		if since > len(h.log) || !gjson.Valid(r.FormValue("filter")) {
			return malformed
		}
		if from, drops = r.from, h.drops; from.user == bot {
			h.acknowledged = max(h.acknowledged, since)
		}
		return nil
	})
	if from.user == "" {
		return
	}
	w.(http.Flusher).Flush() // a client would repeat a request that is cut off before its headers
	h.Lock()
	defer h.Unlock()
	if r.FormValue("timeout") != "0" {
		h.polls++
		defer func() { h.polls-- }()
	}
	for r.FormValue("timeout") != "0" && since == len(h.log) && drops == h.drops && r.Context().Err() == nil {
		next := h.changed.Next()
		h.Unlock()
		notify.Await(r.Context(), next)
		h.Lock()
	}
	if drops != h.drops {
		panic(http.ErrAbortHandler)
	}
	_ = json.NewEncoder(w).Encode(h.batch(from, since))
}

func (h *homeserver) batch(to device, since int) object {
	rooms, toDevice, changed := object{}, []object{}, []string{}
	for _, membership := range []string{"join", "invite", "leave"} {
		section := object{}
		for _, room := range h.roomsOf(to.user, membership) {
			news := h.positions(room, since, len(h.log))
			own := h.state(room)["m.room.member "+to.user]
			isNew := slices.ContainsFunc(h.eventsAt(news), func(e object) bool { return e["event_id"] == own["event_id"] })
			if isNew && (entry{event: own}).get("unsigned.prev_content.membership").Str != "join" { // a room that is new to the user comes with its history
				news = h.positions(room, 0, len(h.log))
			}
			if cut := max(len(news)-timelineLimit, 0); membership == "join" && len(news) > 0 {
				state := slices.DeleteFunc(h.eventsAt(news[:cut]), func(e object) bool { return e["state_key"] == nil })
				section[room] = object{"state": object{"events": state}, "timeline": object{"events": h.eventsAt(news[cut:]), "limited": cut > 0, "prev_batch": token(news[cut])}}
			} else if isNew {
				section[room] = object{"invite_state": object{"events": []object{own}}}
			}
		}
		rooms[membership] = section
	}
	for _, e := range h.log[since:] {
		if e.to == to {
			toDevice = append(toDevice, e.event)
		} else if e.newDevices != "" && since > 0 {
			changed = append(changed, e.newDevices)
		}
	}
	return object{
		"next_batch": token(len(h.log)), "rooms": rooms, "to_device": object{"events": toDevice}, "device_lists": object{"changed": changed},
		"device_one_time_keys_count": object{"signed_curve25519": len(h.keys.oneTime[to])},
	}
}
