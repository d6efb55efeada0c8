package discord

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Discord's JSON error codes.
const (
	unknownChannel    = 10003
	unknownMessage    = 10008
	openingTooFast    = 40003
	tooLarge          = 40005
	missingAccess     = 50001
	cannotMessageUser = 50007
	missingPermission = 50013
	invalidForm       = 50035
	cannotReply       = 160002
)

// refusal is an answer other than success.
type refusal struct {
	status     int
	Code       int         `json:"code"`
	Message    string      `json:"message"`
	RetryAfter json.Number `json:"retry_after"`
	Global     bool        `json:"global"`
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("Discord answered %d (%s)", r.status, cmp.Or(r.Message, http.StatusText(r.status)))
	switch {
	case r.status == http.StatusUnauthorized:
		return text + ": the token is refused; " + tokenAdvice
	case r.Code == missingAccess || r.Code == missingPermission:
		return text + "; let the bot view that channel, send messages and attach files there"
	case r.Code == cannotMessageUser:
		return text + "; they must share a server with the bot, and allow direct messages from it"
	case r.Code == unknownChannel:
		return text + "; a target is a channel's id, or user:ID for a person"
	case r.Code == tooLarge || r.status == http.StatusRequestEntityTooLarge:
		return text + "; the file is over Discord's limit for that chat"
	}
	return text
}

func codeOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.Code
	}
	return 0
}

// isFinal reports whether the same request would always be refused.
func (r *refusal) isFinal() bool {
	switch {
	case r.status >= http.StatusInternalServerError:
		return false
	case r.status == http.StatusUnauthorized || r.status == http.StatusRequestEntityTooLarge:
		return true
	}
	// A refusal with no code is a proxy's or a firewall's, and may pass.
	return r.Code != 0 && r.Code != openingTooFast
}
