package discord

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"time"

	"github.com/coder/websocket"

	"chela/internal/base/clock"
	"chela/internal/chat/channel"
)

const (
	// Guilds, guild messages, direct messages and message content.
	intents = 1<<0 | 1<<9 | 1<<12 | 1<<15

	// After this many failed resumes, the main address is tried in place of the session's own. After twice as many, the
	// session is given up. During an outage the look-up of the main address fails, so the count stops there and the
	// session is kept.
	resumeTries = 2

	identifyGap = 5 * time.Second
	// Discord resets the token of a bot that uses up its identify requests for the day, so this many are never used.
	identifyReserve = 10
)

var errSessionLost = errors.New("the Discord session has ended, so a new one is started")

// session is what a resume needs, and who the bot is.
type session struct {
	id, address  string
	lastSequence int64 // the sequence number of the last event that has been dealt with
	failures     int   // how many resumes have failed in a row

	needsCatchUp   bool // set until catchUp has succeeded
	failedCatchUps int
	fetched        map[string]bool // the messages that catchUp accepted; the newest of them may also arrive as events

	self, application string
}

// gatewayAddress returns where to connect. It leaves a.session empty if the connection has to start a new session.
func (a *adapter) gatewayAddress(ctx context.Context) (string, error) {
	if s := a.session; s.id != "" && s.address != "" && s.failures < resumeTries {
		return withVersion(s.address)
	} else if s.failures >= 2*resumeTries {
		a.session = session{}
	}
	var gateway struct {
		URL   string
		Limit struct {
			Total, Remaining int64
			ResetAfter       int64 `json:"reset_after"`
		} `json:"session_start_limit"`
	}
	if err := a.rest.call(ctx, http.MethodGet, "/gateway/bot", nil, &gateway); err != nil {
		return "", err
	}
	if a.session.id != "" {
		return withVersion(gateway.URL)
	}
	if limit := gateway.Limit; limit.Remaining < limit.Total/2 {
		// Half of the day's logins are used, so something has been failing for hours. The rest are spread out until the
		// count resets.
		wait := time.Duration(limit.ResetAfter) * time.Millisecond
		if spare := limit.Remaining - identifyReserve; spare > 0 {
			wait = time.Until(a.identifiedAt.Add(wait / time.Duration(spare)))
		}
		if wait > 0 {
			return "", &channel.Error{RetryAfter: wait, Err: fmt.Errorf(
				"only %d of the day's %d logins to Discord are left, so the next one waits; check that no other program uses this token", limit.Remaining, limit.Total)}
		}
	}
	if !clock.Sleep(ctx, time.Until(a.identifiedAt.Add(identifyGap))) {
		return "", ctx.Err()
	}
	return withVersion(gateway.URL)
}

func withVersion(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return "", errors.New("no gateway was named in Discord's answer; check apiRoot")
	}
	query := parsed.Query()
	query.Set("v", "10")
	query.Set("encoding", "json")
	parsed.RawQuery = query.Encode()
	return parsed.String(), nil
}

// identifyOrResume returns the answer to Discord's hello.
func (a *adapter) identifyOrResume() object {
	if s := a.session; s.id != "" {
		return object{"op": opResume, "d": object{"token": a.rest.token, "session_id": s.id, "seq": s.lastSequence}}
	}
	a.identifiedAt = time.Now()
	return object{"op": opIdentify, "d": object{
		"token": a.rest.token, "intents": intents, "properties": object{"os": runtime.GOOS, "browser": "chela", "device": "chela"},
	}}
}

// explainClose says what the end of a connection means.
func explainClose(err error) error {
	switch code := int(websocket.CloseStatus(err)); code {
	case -1:
		return fmt.Errorf("the connection to Discord was lost: %w", err)
	case 4003, 4007, 4009:
		return fmt.Errorf("%w (close code %d)", errSessionLost, code)
	case 4004:
		return channel.Permanent("Discord refuses the token (close code 4004); %s", tokenAdvice)
	case 4010, 4011:
		return channel.Permanent("Discord wants this bot split into shards (close code %d), which chela does not do; use a bot that is in fewer than 2,500 servers", code)
	case 4012, 4013:
		return channel.Permanent("Discord no longer takes this version of its protocol (close code %d); update chela", code)
	case 4014:
		return channel.Permanent("Discord does not let the bot read messages (close code 4014); switch on Message Content Intent, on the Bot page of the developer portal")
	default:
		return fmt.Errorf("the connection was closed by Discord (close code %d)", code)
	}
}
